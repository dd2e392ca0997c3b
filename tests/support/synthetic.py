"""Synthetic inputs from closed-form expressions, independent of NumPy's random generators.

`seed` selects the frame, and `error` is the amplitude of a prediction's deviation from that frame.
"""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

Shape = tuple[int, int]
SMALL_SHAPE = (48, 64)
RIG_TRANSLATION_MM = (-25, 6, -4)


def make_surface(seed: float, shape: Shape) -> Any:
    """Returns a smooth surface with values in [-1, 1]."""
    y, x = np.linspace(0, 1, shape[0])[:, None], np.linspace(0, 1, shape[1])
    return 0.6 * np.sin(5 * x + 2 * y + seed) + 0.4 * np.cos(9 * y - 4 * x + 3 * seed)


def make_depth(seed: float, shape: Shape = SMALL_SHAPE, error: float = 0) -> Any:
    """Returns a float32 depth map in mm."""
    depth = 70 + 30 * make_surface(seed, shape)
    return (depth * np.exp(error * make_surface(seed + 2, shape))).astype("f4")


def add_holes(values: Any, threshold: float = 0.6) -> Any:
    """Zeroes a fixed region of `values`. A lower `threshold`, in [-1, 1], enlarges it."""
    return np.where(make_surface(7, values.shape) > threshold, 0, values).astype(values.dtype)


def make_image(seed: float, shape: Shape = SMALL_SHAPE, error: float = 0) -> Any:
    """Returns 8-bit RGB. The noise makes its PNG about as large as that of a real frame."""
    brightness = 0.6 + 0.3 * make_surface(seed, shape) + error * make_surface(seed + 2, shape)
    indices = np.arange(shape[0] * shape[1] * 3, dtype="u4").reshape(*shape, 3)
    hashed = (indices + np.uint32(99 * error)) * np.uint32(2654435761)
    noise = ((hashed ^ (hashed >> 15)) * np.uint32(2246822519) >> 16) % 5
    return (brightness[..., None] * [230, 130, 110] + noise).clip(0, 255).astype("u1")


def make_trajectory(row_count: int, error: float = 0) -> Any:
    """Returns rows of frame tx ty tz qx qy qz qw."""
    t = np.arange(row_count) / 9
    half_angle = 0.1 * t + error * np.sin(5 * t) / 20
    position = [9 * np.cos(t) + error * np.sin(3 * t), 7 * np.sin(t), t + error * np.cos(7 * t)]
    quaternion = [0.6 * np.sin(half_angle), 0 * t, 0.8 * np.sin(half_angle), np.cos(half_angle)]
    return np.column_stack([2 + 3 * np.arange(row_count), *position, *quaternion])


def make_matches(match_count: int, degrees: float, shape: Shape) -> Any:
    """Returns exact matches, as rows of x1 y1 x2 y2, for write_rig() with the same `degrees`."""
    i = np.arange(match_count)
    points1 = np.stack([30 * np.sin(i), 25 * np.cos(2.3 * i), 80 + 25 * np.sin(0.7 * i)])
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    rotation = np.array([[cosine, 0, sine], [0, 1, 0], [-sine, 0, cosine]])
    points2 = rotation @ points1 + np.reshape(RIG_TRANSLATION_MM, (3, 1))
    pixels = [(make_intrinsics(shape) @ points / points[2])[:2] for points in (points1, points2)]
    return np.vstack(pixels).T


def make_intrinsics(shape: Shape) -> Any:
    height, width = shape
    return np.array([[0.8 * width, 0, 0.48 * width], [0, 0.8 * width, 0.51 * height], [0, 0, 1]])


def make_rig_pose(degrees: float) -> Any:
    """Returns the transform from Endoscope 1 to Endoscope 2 as tx ty tz qx qy qz qw, in mm."""
    half_angle = np.radians(degrees) / 2
    return np.array([*RIG_TRANSLATION_MM, 0, np.sin(half_angle), 0, np.cos(half_angle)])


def write_rig(directory: Path, shape: Shape, degrees: float = 10) -> None:
    """Writes K.txt and pose.txt for two cameras that are rotated by `degrees` about y."""
    rows = "".join(" ".join(map(str, row)) + "\n" for row in make_intrinsics(shape))
    save_file(
        directory / "K.txt", "".join(f"# {name}\n{rows}" for name in ("K1_L", "K2_L")).encode()
    )
    camera1_pose = [1, *make_rig_pose(degrees)]
    save_file(directory / "pose.txt", np.array([[0, 0, 0, 0, 0, 0, 0, 1], camera1_pose]))


def save_file(path: Path, value: Any) -> Path:
    """Writes bytes verbatim, and an array in the format that the suffix of `path` names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(value, bytes):
        path.write_bytes(value)
    elif path.suffix == ".npy":
        np.save(path, value)
    elif path.suffix == ".npz":
        np.savez_compressed(path, value)
    elif path.suffix == ".txt":
        np.savetxt(path, value)
    else:
        Image.fromarray(value).save(path)
    return path


def encode_png_chunk(content: bytes) -> bytes:
    """Adds the length and the CRC to `content`, which is the chunk's type followed by its data."""
    return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))


def encode_grey_png(
    width: int, height: int, filtered_rows: bytes, compression_level: int = 6
) -> bytes:
    """The length of `filtered_rows` need not match `width` and `height`."""
    header = encode_png_chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    data = encode_png_chunk(b"IDAT" + zlib.compress(filtered_rows, compression_level))
    return b"\x89PNG\r\n\x1a\n" + header + data + encode_png_chunk(b"IEND")


def write_depth_set(
    directory: Path, error: float = 0, sequence_count: int = 2, shape: Shape = SMALL_SHAPE
) -> Path:
    """Writes three frames per sequence: a reference if `error` is 0, and otherwise predictions."""
    for i in range(3 * sequence_count):
        save_file(directory / f"s{i // 3}/frame_{i % 3}.npy", make_depth(i, shape, error))
    return directory


def write_marked_depth_set(directory: Path, marker: bytes) -> Path:
    """Writes predictions, one of which is a PNG that stores `marker` uncompressed for faults.cc."""
    (write_depth_set(directory, 0.2) / "s1/frame_0.npy").unlink()
    save_file(
        directory / "s1/frame_0.png",
        encode_grey_png(len(marker), 1, b"\0" + marker, compression_level=0),
    )
    return directory
