"""Renders marker cubes for four cameras on a known trajectory, with blur, noise and distortion."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from tests.support.synthetic import Shape, make_intrinsics

DICTIONARY_NAME = "DICT_6X6_250"
VIEW_DIRECTORIES = {
    "L": "endoscope1/L",
    "R": "endoscope1/R",
    "SL": "endoscope2/L",
    "SR": "endoscope2/R",
}
DISTORTION = np.array([-0.15, 0.05, 0.001, -0.001, 0])
CUBE_CENTRES_MM = [(-13, -9, 52), (12, -10, 55), (-11, 10, 56), (13, 9, 51), (0, 0, 57)]


def make_transform(rotation_vector: Any, translation: Any) -> Any:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(rotation_vector).as_matrix(), translation
    return matrix


def compute_rig_transform(frame: int) -> Any:
    """Returns the transform from Endoscope 1 to Endoscope 2, which orbits at about 8 mm/s.

    Endoscope 2 faces the cubes in every frame.
    """
    x, y = 16 + 5 * np.cos(frame / 40), 5 * np.sin(frame / 40)
    return np.linalg.inv(make_transform([y / 52, -x / 52, 0.1], [x, y, 2]))


class MarkerRenderer:
    def __init__(self, shape: Shape) -> None:
        self.shape, self.intrinsics = shape, make_intrinsics(shape)
        pixels = np.dstack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0]))).astype("f4")
        # Views are rasterised at twice `shape`, and then remapped to apply DISTORTION.
        self.supersampled_intrinsics = (
            np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]) @ self.intrinsics
        )
        undistorted = cv2.undistortPoints(
            pixels.reshape(-1, 1, 2), self.intrinsics, DISTORTION, P=self.supersampled_intrinsics
        )
        self.distortion_map = undistorted.reshape(*shape, 2)
        dictionary, self.faces = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_6X6_250), []
        face_rotations = [
            (0, 0, 0),
            (0, np.pi / 2, 0),
            (0, -np.pi / 2, 0),
            (np.pi / 2, 0, 0),
            (-np.pi / 2, 0, 0),
        ]
        for cube_index, centre in enumerate(CUBE_CENTRES_MM):
            cube_to_world = make_transform(
                [0.45 * np.cos(2 * cube_index), 0.45 * np.sin(2 * cube_index), 0.5 * cube_index],
                centre,
            )
            for face_index, face_rotation in enumerate(face_rotations):
                # At 40 pixels per mm, a face (8 mm) has 320 pixels and its marker (5.7 mm) 228.
                marker = cv2.resize(
                    cv2.aruco.drawMarker(dictionary, 5 * cube_index + face_index, 912),
                    (228, 228),
                    interpolation=cv2.INTER_AREA,
                )
                face = np.pad(marker, 46, constant_values=255)
                face_to_cube = make_transform(face_rotation, [0, 0, 0]) @ make_transform(
                    [0, 0, 0], [-4 + 1 / 80, -4 + 1 / 80, -4]
                )
                self.faces.append(
                    (cv2.GaussianBlur(25 + face // 4 * 3, (0, 0), 1), cube_to_world @ face_to_cube)
                )

    def render_view(
        self,
        world_to_camera: Any,
        blur_sigma: float,
        noise_sigma: float,
        occluded_fraction: float,
        seed: int,
    ) -> Any:
        canvas = np.full((2 * self.shape[0], 2 * self.shape[1]), 110, "u1")
        posed_faces = [(face, world_to_camera @ pose) for face, pose in self.faces]
        for face, pose in sorted(
            posed_faces, key=lambda pair: -np.linalg.norm(pair[1] @ [4, 4, 0, 1])
        ):
            if pose[:3, 2] @ pose[:3, 3] > 0:  # Back-face culling.
                homography = (
                    self.supersampled_intrinsics
                    @ pose[:3, [0, 1, 3]]
                    @ np.diag([1 / 40, 1 / 40, 1])
                )
                corners = cv2.perspectiveTransform(
                    np.array([[[0.0, 0], [320, 0], [0, 320], [320, 320]]]), homography
                )
                x, y, width, height = cv2.boundingRect(corners.astype("f4").clip(0))
                region = canvas[y : y + height, x : x + width]
                homography = np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]]) @ homography
                if region.size:
                    region[:] = cv2.warpPerspective(
                        face,
                        homography,
                        region.shape[::-1],
                        region.copy(),
                        borderMode=cv2.BORDER_TRANSPARENT,
                    )
        image = cv2.GaussianBlur(
            cv2.remap(canvas, self.distortion_map, None, cv2.INTER_LINEAR), (0, 0), blur_sigma
        )
        image[:, : int(occluded_fraction * self.shape[1])] = 60
        noise = np.random.default_rng(seed).standard_normal(self.shape, "f4")
        return (image + noise_sigma * noise).clip(0, 255).astype("u1")


def write_recording(
    directory: Path,
    shape: Shape,
    frame_count: int,
    outlier_frames: Any = (),
    occluded_frames: Any = (),
    degraded_frames: Any = (),
) -> None:
    """Writes the calibration and the frames of the four views.

    Endoscope 2 is displaced by 12 mm in `outlier_frames` and fully occluded in `occluded_frames`.
    All views have more blur, noise and occlusion in `degraded_frames`.
    """
    renderer = MarkerRenderer(shape)
    (directory / "calibration").mkdir(parents=True)
    for view in VIEW_DIRECTORIES:
        storage = cv2.FileStorage(
            str(directory / f"calibration/{view}_calibration_chessboard.yaml"),
            cv2.FILE_STORAGE_WRITE,
        )
        storage.write("K", renderer.intrinsics)
        storage.write("D", DISTORTION[None])
        storage.release()
    for frame in range(frame_count):
        displacement = make_transform([0, 0, 0], [0, 0, 12 * (frame in outlier_frames)])
        rig_transform = displacement @ compute_rig_transform(frame)
        for i, path in enumerate(VIEW_DIRECTORIES.values()):
            stereo_offset = make_transform([0, 0, 0], [-4.1 * (i % 2), 0, 0])
            world_to_camera = stereo_offset @ (rig_transform if i > 1 else np.eye(4))
            blur_sigma, noise_sigma, occluded_fraction = (
                (1.6, 9, 0.42) if frame in degraded_frames else (0.8, 3, 0.2)
            )
            occluded_fraction = 1 if frame in occluded_frames and i > 1 else occluded_fraction
            image = renderer.render_view(
                world_to_camera,
                blur_sigma * shape[1] / 640,
                noise_sigma,
                occluded_fraction,
                4 * frame + i,
            )
            (directory / path).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(directory / path / f"frame_{frame:06d}.png"), image)


def compute_position_errors(rig_pose_path: Path) -> dict[int, float]:
    """Maps each frame to the distance in mm between Endoscope 2's tracked and true positions."""
    errors = {}
    for frame, *row in np.loadtxt(rig_pose_path):
        tracked = make_transform(Rotation.from_quat(row[3:]).as_rotvec(), row[:3])
        difference = np.linalg.inv(tracked) - np.linalg.inv(compute_rig_transform(int(frame)))
        errors[int(frame)] = float(np.linalg.norm(difference[:3, 3]))
    return errors
