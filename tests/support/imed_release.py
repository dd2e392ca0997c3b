"""A small synthetic data set in the layout of the iMED release, version 2."""

import json
import subprocess
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from tests.support.synthetic import (
    SMALL_SHAPE,
    make_depth,
    make_image,
    make_intrinsics,
    save_file,
)

SCENE = "session_003/liver"
FRAME_COUNT = 6
VALID_FRAMES = range(1, 5)
STATIC_DEGREES = 10


def convert_to_matrices(rows: Any) -> Any:
    """Converts rows of frame tx ty tz qx qy qz qw to 4x4 matrices."""
    matrices = np.tile(np.eye(4), (len(rows), 1, 1))
    matrices[:, :3, :3] = Rotation.from_quat(rows[:, 4:]).as_matrix()
    matrices[:, :3, 3] = rows[:, 1:4]
    return matrices


def convert_to_rows(frames: Any, matrices: Any) -> Any:
    quaternions = Rotation.from_matrix(matrices[:, :3, :3]).as_quat()
    return np.column_stack([frames, matrices[:, :3, 3], quaternions])


def make_rig_transforms(degrees: Any) -> Any:
    """Translations are in mm. The rotations are those of make_matches()."""
    degrees = np.asarray(degrees, float)
    transforms = np.tile(np.eye(4), (len(degrees), 1, 1))
    transforms[:, :3, :3] = Rotation.from_euler("y", degrees[:, None], degrees=True).as_matrix()
    offsets = degrees - STATIC_DEGREES
    transforms[:, :3, 3] = np.column_stack([offsets - 25, offsets**2 + 6, 0 * offsets - 4])
    return transforms


DYNAMIC_DEGREES = 8 + np.arange(FRAME_COUNT)


def write_video(path: Path, left_views: list[Any]) -> None:
    """Writes lossless, vertically stacked stereo. Each right view is the inverted left view."""
    frames = np.stack([np.vstack([view, 255 - view]) for view in left_views])
    path.parent.mkdir(parents=True, exist_ok=True)
    size = f"{frames.shape[2]}x{frames.shape[1]}"
    input_flags = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", size, "-i", "-"]
    command = ["ffmpeg", "-v", "error", *input_flags, "-c:v", "libx264rgb", "-qp", "0", str(path)]
    subprocess.run(command, input=frames.tobytes(), check=True)


def write_poses(directory: Path, degrees: Any, **metadata: Any) -> None:
    transforms = make_rig_transforms(degrees)
    transforms[:, :3, 3] /= 1000
    pose_count = len(transforms)
    column_names = [
        "frame_idx",
        *(f"T{i // 4}{i % 4}" for i in range(16)),
        "sigma_t",
        "sigma_r",
        "sigma",
    ]
    rows = np.column_stack(
        [range(pose_count), transforms.reshape(-1, 16), np.ones((pose_count, 3))]
    )
    np.savetxt(directory / "trajectory_poses.txt", rows, header=" ".join(column_names), comments="")
    save_file(directory / "relative_poses.json", json.dumps(metadata).encode())


def write_release(root: Path) -> Path:
    """Writes `zoom`, with dynamic poses, and `tool_1`, with a static pose, depth and tool masks."""
    descriptions = []
    for name, movement in [("zoom", "zoom_camera_motion"), ("tool_1", "tool_manipulation")]:
        for endoscope in (1, 2):
            views = [make_image(i) for i in range(FRAME_COUNT)]
            write_video(root / SCENE / name / f"endoscope{endoscope}.mp4", views)
        has_tools = name == "tool_1"
        descriptions.append(
            {"sequence_name": name, "movement_type": movement, "tools_present": has_tools}
        )
    valid_range = [VALID_FRAMES[0], VALID_FRAMES[-1]]
    write_poses(
        root / SCENE / "zoom", DYNAMIC_DEGREES, pose_type="dynamic", valid_frame_range=valid_range
    )
    static_sequence = root / SCENE / "tool_1"
    write_poses(static_sequence, [STATIC_DEGREES], pose_type="static")
    write_video(static_sequence / "endoscope1_tools.mp4", [make_tool_mask()] * FRAME_COUNT)
    for endoscope in (1, 2):
        path = static_sequence / f"endoscope{endoscope}_depth/frame_000000_depth.npy"
        save_file(path, make_depth(endoscope) / 1000)

    regions = [{"region_name": "liver", "sequences": descriptions}]
    metadata = {"tissue_type": "ex_vivo", "anatomical_regions": regions}
    save_file(root / "session_003/session_metadata.json", json.dumps(metadata).encode())
    calibration = root / "calibrations/session_003"
    calibration.mkdir(parents=True)
    for view in ("L", "SL"):
        path = calibration / f"{view}_calibration_chessboard.yaml"
        storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
        storage.write("K", make_intrinsics(SMALL_SHAPE))
        storage.write("D", np.array([[-0.3, 0.1, 0, 0, 0]]))
        storage.release()
    return root


def make_tool_mask() -> Any:
    """Uses the levels on either side of the threshold: 127 is background, and 128 is tool."""
    mask = np.full((*SMALL_SHAPE, 3), 127, "u1")
    mask[:20] = 128
    return mask
