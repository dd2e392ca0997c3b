"""Each command of docs/recipes.md gives the scores of the same data in the plain layout.

Each function in WRITERS writes the files of one section, and returns the expected metrics of each
of that section's commands.
"""

import json
import os
import re
import shlex

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.support import imed_release as release
from tests.support.imed_release import convert_to_matrices, convert_to_rows
from tests.support.programs import SOURCE_DIRECTORY, run_program, run_scorer
from tests.support.synthetic import (
    SMALL_SHAPE,
    add_holes,
    make_depth,
    make_image,
    make_matches,
    make_surface,
    make_trajectory,
    save_file,
    write_rig,
)

os.environ["OPENCV_IO_ENABLE_OPENEXR"] = "1"
SECTIONS = re.split(
    r"^## ", (SOURCE_DIRECTORY / "docs/recipes.md").read_text(), flags=re.MULTILINE
)[1:]
COMMANDS = {
    section.splitlines()[0]: re.findall(r"^endoeval-score (.*)", section, re.MULTILINE)
    for section in SECTIONS
}
DEPTHS = [make_depth(i).round() for i in range(3)]
PREDICTED_DEPTHS = [make_depth(i, error=0.2) for i in range(3)]
IMAGES, RENDERS = ([make_image(i, error=error) for i in range(3)] for error in (0, 0.1))
TRAJECTORY, DRIFTED = (make_trajectory(30, error) for error in (0, 0.3))
TRAJECTORY[:, 0] = DRIFTED[:, 0] = range(30)


def save_frames(root, pattern, values):
    for index, value in enumerate(values):
        save_file(root / pattern.format(index), value)


def score_plain_layout(root, protocol, references, predictions, *flags):
    directory = root / f"plain{len(list(root.glob('plain*')))}"
    paths = (
        save_file(directory / "gt.npy", references),
        save_file(directory / "out.npy", predictions),
    )
    return run_scorer(protocol, *paths, *flags)["metrics"]


def score_plain_poses(root):
    return score_plain_layout(root, "pose", TRAJECTORY, DRIFTED)


def write_imed_release(root):
    release.write_release(root / "imed")
    frames = list(release.VALID_FRAMES)
    transforms = release.make_rig_transforms(release.DYNAMIC_DEGREES[frames])
    reference = convert_to_rows(frames, np.linalg.inv(transforms[0]) @ transforms)
    prediction = reference + np.outer(np.sin(frames), [0, 1, 0.5, 0, 0.01, 0, 0, 0])
    save_file(root / "poses/session_003_liver_zoom/pose.txt", prediction)

    for name, degrees in [("zoom", release.DYNAMIC_DEGREES), ("tool_1", [10] * 6)]:
        for frame in frames if name == "zoom" else range(6):
            pairs = make_matches(60, degrees[frame] + 3, SMALL_SHAPE)
            save_file(root / "matches" / release.SCENE / name / f"frame_{frame:06d}.npy", pairs)

    challenge = root / "challenge"
    write_rig(challenge, SMALL_SHAPE)
    save_file(challenge / "endoscope2/depthL/0.npy", make_depth(2))
    save_frames(challenge, "endoscope1/L/{}.png", [make_image(i) for i in range(6)])
    tool_mask = (release.make_tool_mask() > 127).astype("u1")
    save_frames(challenge, "endoscope1/toolL/{}.png", [tool_mask] * 6)
    save_frames(root, "renders/{}.png", [make_image(i, error=0.1) for i in range(6)])

    save_file(root / "depth/frame_000000.npy", PREDICTED_DEPTHS[1])
    return [
        score_plain_layout(root, "imed-pose", reference, prediction),
        {"rot_err": pytest.approx(3, abs=0.2)},
        run_scorer("imed-nvs", challenge, root / "renders")["metrics"],
        score_plain_layout(root, "imed-depth", make_depth(1) / 1000, PREDICTED_DEPTHS[1]),
    ]


def write_imed_challenge(root):
    for name, rows in [
        ("session_002_pig_gut_zoom_in", DRIFTED),
        ("session_004_a_circular", TRAJECTORY),
    ]:
        save_file(root / "imed-pe/test" / name / "pose.txt", TRAJECTORY)
        save_file(root / "output" / name / "pose_predictions.txt", rows)
    return [score_plain_poses(root)]


def write_scared(root):
    save_file(root / "gt_depths.npz", np.stack(DEPTHS))
    save_file(root / "disps.npy", 1 / np.stack(PREDICTED_DEPTHS))
    left_depth = add_holes(make_depth(1, (1024, 1280)))
    z = np.vstack([left_depth, left_depth + 9])
    y, x = np.indices(z.shape, "f4")
    directory = root / "keyframe_1/data/scene_points"
    directory.mkdir(parents=True)
    # In the order ZYX, because cv2.imwrite reverses the channels.
    points = np.dstack([z, (y % 1024 - 512) * z / 1000, (x - 640) * z / 1000])
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 1]
    cv2.imwrite(str(directory / "scene_points000000.tiff"), points, options)
    save_file(root / "depth/000000.npy", PREDICTED_DEPTHS[1])
    return [
        score_plain_layout(root, "scared-depth", DEPTHS, PREDICTED_DEPTHS),
        score_plain_layout(root, "scared-depth", left_depth, PREDICTED_DEPTHS[1]),
    ]


def write_c3vd(root):
    stored = [np.minimum(depth * 800, 65535).astype("u2") for depth in DEPTHS]
    save_frames(root, "cecum_t1_a/{:04d}_depth.tiff", stored)
    save_frames(root, "cecum_t1_a/{}_color.png", IMAGES)
    save_frames(root, "depth/{}_color.npy", PREDICTED_DEPTHS)
    column_major = convert_to_matrices(TRAJECTORY).transpose(0, 2, 1).reshape(-1, 16)
    np.savetxt(root / "cecum_t1_a/pose.txt", column_major, delimiter=",")
    save_file(root / "est_w2c.txt", np.linalg.inv(convert_to_matrices(DRIFTED)).reshape(-1, 16))
    depths_mm = [np.where(levels < 65535, levels * (100 / 65535), 0) for levels in stored]
    expected_depth = score_plain_layout(
        root, "scared-depth", depths_mm, PREDICTED_DEPTHS, "--max-depth", 100
    )
    return [expected_depth, score_plain_poses(root)]


def write_hamlyn(root):
    reference = make_depth(1, (288, 720)).astype("u2")
    save_file(root / "rectified14/depth01/0000000000.png", reference)
    save_file(root / "depth/0000000000.npy", PREDICTED_DEPTHS[1])
    return [score_plain_layout(root, "scared-depth", reference[:, 180:590], PREDICTED_DEPTHS[1])]


def write_endodac(root):
    for name, rows in [("gt_poses.npz", TRAJECTORY), ("pred_poses.npz", DRIFTED)]:
        cameras = convert_to_matrices(rows)
        np.savez_compressed(root / name, data=np.linalg.inv(cameras[1:]) @ cameras[:-1])
    return [score_plain_poses(root)]


def write_stereomis(root):
    seconds = 1.6e9 + TRAJECTORY[:, :1] / 30
    reference = np.hstack([seconds, TRAJECTORY[:, 1:4] / 1000, TRAJECTORY[:, 4:]])
    save_file(root / "P2_0/groundtruth.txt", reference)
    np.savetxt(root / "trajectory.freiburg", np.hstack([seconds + 0.004, DRIFTED[:, 1:]]))
    masks = [255 * (make_surface(i, SMALL_SHAPE) > 0).astype("u1") for i in range(6)]
    save_frames(root, "P2_0/masks/{:06d}l.png", masks)
    for index in range(3):
        save_file(root / f"P2_0/images/{index + 2:06d}l.png", IMAGES[index])
    save_frames(root, "renders/{:05d}.png", RENDERS)
    mask_stack = save_file(root / "masks.npy", np.stack(masks[2:5]))
    expected_views = score_plain_layout(root, "nvs", IMAGES, RENDERS, "--masks", mask_stack)
    return [score_plain_poses(root), expected_views]


def write_colmap(root):
    save_file(root / "pose.txt", TRAJECTORY)
    lines = ["# Image list with two lines of data per image:"]
    for frame, matrix in enumerate(np.linalg.inv(convert_to_matrices(DRIFTED))):
        quaternion = np.roll(Rotation.from_matrix(matrix[:3, :3]).as_quat(), 1)
        values = " ".join(map(str, [*quaternion, *matrix[:3, 3]]))
        lines += [f"{99 - frame} {values} 1 {frame:04d}.png", "10.5 20.5 -1 " * (frame % 30)]
    save_file(root / "sparse/images.txt", "\n".join(lines).encode())
    return [score_plain_poses(root)]


def write_gaussian_splatting(root):
    for iteration, renders in [(1000, RENDERS[::-1]), (3000, RENDERS)]:
        save_frames(root / f"output/test/ours_{iteration}", "gt/{:05d}.png", IMAGES)
        save_frames(root / f"output/test/ours_{iteration}", "renders/{:05d}.png", renders)
    return [score_plain_layout(root, "nvs", IMAGES, RENDERS)]


def write_moge(root):
    save_frames(root, "gt/image{}.npy", DEPTHS)
    save_frames(root, "moge/image{}/mask.png", IMAGES)
    for index, prediction in enumerate(PREDICTED_DEPTHS):
        cv2.imwrite(str(root / f"moge/image{index}/depth.exr"), prediction)
    return [score_plain_layout(root, "depth", DEPTHS, PREDICTED_DEPTHS)]


def write_depth_anything(root):
    save_frames(root, "gt/{}_1.npy", DEPTHS)
    save_frames(root, "vis_depth/{}_1.png", IMAGES)
    save_frames(root, "vis_depth/{}_1_raw_depth_meter.npy", PREDICTED_DEPTHS)
    return [score_plain_layout(root, "depth", DEPTHS, PREDICTED_DEPTHS)]


def write_superglue(root):
    write_rig(root / "sequence", (1024, 1280))
    save_file(root / "sequence/endoscope1/L/frame_000002.png", np.zeros((1024, 1280), "u1"))
    pairs = (make_matches(60, 12, (1024, 1280)) + 0.5) * ([0.5, 480 / 1024] * 2) - 0.5
    (root / "dump_match_pairs").mkdir()
    np.savez(
        root / "dump_match_pairs/frame_000002_frame_000002_matches.npz",
        keypoints0=pairs[:, :2],
        keypoints1=pairs[::-1, 2:],
        matches=np.where(np.arange(60) % 6 == 0, -1, np.arange(60)[::-1]),
    )
    return [{"rot_err": pytest.approx(2, abs=0.01), "inliers": 50}]


WRITERS = {
    "iMED release": write_imed_release,
    "iMED challenge": write_imed_challenge,
    "SCARED": write_scared,
    "C3VD": write_c3vd,
    "Hamlyn": write_hamlyn,
    "EndoDAC and AF-SfMLearner poses": write_endodac,
    "StereoMIS and TUM": write_stereomis,
    "COLMAP": write_colmap,
    "Gaussian splatting": write_gaussian_splatting,
    "MoGe": write_moge,
    "Depth Anything V2": write_depth_anything,
    "SuperGlue": write_superglue,
}


@pytest.mark.parametrize("title", COMMANDS)
def test_recipe_scores_like_plain_layout(title, tmp_path):
    for command, expected in zip(COMMANDS[title], WRITERS[title](tmp_path), strict=True):
        output = run_program("endoeval-score", "--json", *shlex.split(command), cwd=tmp_path).stdout
        metrics = json.loads(output)["metrics"]
        for name, value in expected.items():
            is_number = isinstance(value, int | float)
            assert metrics[name] == (pytest.approx(value, rel=1e-5) if is_number else value), (
                command
            )
