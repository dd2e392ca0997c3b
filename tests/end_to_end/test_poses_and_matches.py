"""File formats of trajectories and matches, offline and through a server."""

import numpy as np
import pytest

from tests.support.imed_release import convert_to_matrices, convert_to_rows
from tests.support.programs import Server, run_expecting_error, run_scorer
from tests.support.synthetic import make_matches, make_trajectory, save_file, write_rig

TRAJECTORY, DRIFTED = make_trajectory(30), make_trajectory(30, 0.05)
INVERTED = convert_to_rows(DRIFTED[:, 0], np.linalg.inv(convert_to_matrices(DRIFTED)))
SCALAR_FIRST = [0, 1, 2, 3, 7, 4, 5, 6]
FULL_SHAPE = (1024, 1280)


@pytest.fixture
def reference(tmp_path):
    return save_file(tmp_path / "gt/pose.txt", TRAJECTORY).parent


@pytest.fixture
def rig(tmp_path):
    write_rig(tmp_path / "rig", FULL_SHAPE)
    save_file(tmp_path / "rig/endoscope1/L/0.png", np.zeros(FULL_SHAPE, "u1"))
    return tmp_path / "rig"


def write_in_random_format(rng, path, rows):
    """Returns the path of the file and the flags that describe its format."""
    cameras = convert_to_matrices(rows)
    convention = rng.choice(["camera-to-world", "world-to-camera", "relative"])
    inverses = np.linalg.inv(cameras)
    matrices = {"world-to-camera": inverses, "relative": inverses[1:] @ cameras[:-1]}.get(
        convention, cameras
    )
    quaternion_rows = convert_to_rows(rows[: len(matrices), 0], matrices)
    order, values = [
        ("xyzw", quaternion_rows[:, 1:]),
        ("wxyz", quaternion_rows[:, SCALAR_FIRST[1:]]),
        ("xyzw", matrices[:, :3]),
        ("xyzw", matrices),
        ("xyzw", matrices.transpose(0, 2, 1)),
    ][rng.integers(5)]
    path = path.with_suffix(rng.choice([".txt", ".npy", ".npz"]))
    if path.suffix == ".txt":
        values = values.reshape(len(values), -1)
        if rng.random() < 0.5:
            values = rng.permutation(np.hstack([quaternion_rows[:, :1], values]))
    flags = {"pose-convention": convention, "quaternion-order": order}
    return save_file(path, np.asfortranarray(values) if rng.random() < 0.5 else values), flags


def test_trajectory_score_is_independent_of_file_format(tmp_path):
    trajectories = [np.column_stack([range(30), rows[:, 1:]]) for rows in (TRAJECTORY, DRIFTED)]
    paths = [save_file(tmp_path / f"plain{i}.txt", rows) for i, rows in enumerate(trajectories)]
    expected, rng = run_scorer("pose", *paths)["metrics"], np.random.default_rng(14)
    for _ in range(40):
        arguments = []
        for rows, name, prefix in zip(trajectories, "ab", ["--reference-", "--"], strict=True):
            path, flags = write_in_random_format(rng, tmp_path / name, rows)
            arguments += [path, *(f"{prefix}{flag}={value}" for flag, value in flags.items())]
        result = run_scorer("pose", *arguments)
        assert result["metrics"] == pytest.approx(expected, rel=1e-7), arguments
        assert result["warnings"] == []


def test_npz_frames_array_numbers_poses(reference, tmp_path):
    expected = run_scorer("pose", reference, save_file(tmp_path / "plain.txt", DRIFTED))["metrics"]
    np.savez(tmp_path / "out.npz", poses=DRIFTED[::-1, 1:], frames=DRIFTED[::-1, 0])
    assert run_scorer("pose", reference, tmp_path / "out.npz")["metrics"] == expected


@pytest.mark.parametrize(
    ("header", "order"),
    [("x_cam1,x_cam2,y_cam1,y_cam2", [0, 2, 1, 3]), ("r1,c1,r2,c2", [1, 0, 3, 2])],
)
def test_header_orders_match_columns(header, order, rig, tmp_path):
    pairs = make_matches(60, 10, FULL_SHAPE)[:, order]
    np.savetxt(tmp_path / "out.csv", pairs, delimiter=",", header=header, comments="")
    assert run_scorer("imed-matching", rig, tmp_path / "out.csv")["metrics"]["rot_err"] < 0.001


def test_groundtruth_file_is_never_preferred_as_prediction(reference, tmp_path):
    expected = run_scorer("pose", reference, save_file(tmp_path / "plain.txt", DRIFTED))["metrics"]
    (
        save_file(tmp_path / "out/groundtruth.txt", TRAJECTORY),
        save_file(tmp_path / "out/ours.txt", DRIFTED),
    )
    assert "--prediction-glob" in run_expecting_error("pose", reference, tmp_path / "out")
    (tmp_path / "out/ours.txt").rename(tmp_path / "out/trajectory.txt")
    assert run_scorer("pose", reference, tmp_path / "out")["metrics"] == expected


def test_pose_flags_apply_on_server_and_only_offline_scorer_suggests_them(reference, tmp_path):
    expected = run_scorer("imed-pose", reference, save_file(tmp_path / "plain.txt", DRIFTED))
    prediction = save_file(tmp_path / "out.txt", INVERTED[:, SCALAR_FIRST])
    flags = "--pose-convention world-to-camera --quaternion-order wxyz"
    assert flags in run_scorer("imed-pose", reference, prediction)["warnings"][0]
    with Server(tmp_path) as server:
        server.import_benchmark("b", "imed-pose", reference, "--feedback", "frames")
        token = server.start().create_token("t")
        assert server.submit_predictions(token, "b", prediction)["warnings"] == []
        result = server.submit_predictions(token, "b", prediction, *flags.split())
    assert result["metrics"] == pytest.approx(expected["metrics"])
    assert result["rank_by"] == expected["rank_by"] == "ate_rmse"


def test_image_size_applies_on_server_and_offline_scorer_suggests_it(rig, tmp_path):
    pairs = make_matches(60, 10, FULL_SHAPE)
    halved = save_file(tmp_path / "halved.npy", (pairs + 0.5) / 2 - 0.5)
    assert "--image-size 640x512" in run_scorer("imed-matching", rig, halved)["warnings"][0]
    assert "--image-size" in run_expecting_error(
        "imed-matching", rig, save_file(tmp_path / "big.npy", 2 * pairs)
    )
    assert "WIDTHxHEIGHT" in run_expecting_error(
        "imed-matching", rig, halved, "--image-size", "640"
    )
    with Server(tmp_path) as server:
        server.import_benchmark("b", "imed-matching", rig, "--feedback", "frames")
        result = server.submit_predictions(
            server.start().create_token("t"), "b", halved, "--image-size", "640x512"
        )
    assert result["metrics"]["rot_err"] < 0.001


def test_superglue_matches_within_default_size_require_image_size(rig, tmp_path):
    pairs = make_matches(60, 10, FULL_SHAPE).clip(0, 1000) * 0.4
    np.savez(
        tmp_path / "m.npz", keypoints0=pairs[:, :2], keypoints1=pairs[:, 2:], matches=range(60)
    )
    assert "--image-size 640x480 or 1280x1024" in run_expecting_error(
        "imed-matching", rig, tmp_path / "m.npz"
    )


def test_inliers_of_dense_matches_are_counted_over_all_rows(rig, tmp_path):
    pairs = make_matches(100_000, 12, FULL_SHAPE)
    pairs[::4, 3] += 60
    metrics = run_scorer("imed-matching", rig, save_file(tmp_path / "dense.npy", pairs))["metrics"]
    assert metrics["rot_err"] == pytest.approx(2, abs=0.01) and metrics["inliers"] == 75_000


def test_options_of_another_task_are_rejected(reference, rig):
    assert "only to matching" in run_expecting_error(
        "pose", reference, reference, "--image-size", "9x9"
    )
    assert "only to pose" in run_expecting_error(
        "imed-matching", rig, rig, "--quaternion-order", "wxyz"
    )
    assert "only to pose" in run_expecting_error(
        "imed-matching", rig, rig, "--reference-quaternion-order=wxyz"
    )
    assert "not a setting of pose" in run_expecting_error(
        "pose", reference, reference, "--crop", "0,0,1,1"
    )
