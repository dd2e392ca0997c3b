"""The iMED release layout: sequence selection, and warnings about skipped sequences."""

import numpy as np
import pytest

from tests.support.imed_release import FRAME_COUNT, SCENE, make_tool_mask, write_release
from tests.support.programs import Server, run_expecting_error, run_scorer
from tests.support.synthetic import (
    SMALL_SHAPE,
    make_depth,
    make_image,
    make_matches,
    make_trajectory,
    save_file,
)


@pytest.fixture
def release(tmp_path):
    return write_release(tmp_path / "imed")


@pytest.fixture
def renders(tmp_path):
    """Renders that equal the reference, except inside the tool mask of `tool_1`."""
    for i in range(FRAME_COUNT):
        render = np.where(make_tool_mask() > 127, 0, make_image(i)).astype("u1")
        save_file(tmp_path / "out" / SCENE / f"tool_1/frame_{i:06d}.png", render)
        save_file(tmp_path / "out" / SCENE / f"zoom/frame_{i:06d}.png", make_image(i))
    return tmp_path / "out"


def test_videos_are_scored_outside_tool_masks_and_selected_by_metadata(release, renders):
    result = run_scorer("nvs", release, renders)
    assert result["metrics"]["psnr"] == 80
    assert result["warnings"] == [f"found no tool masks for 1 sequence: {SCENE}/zoom"]
    for labels, name in [
        (["session_type=ex_vivo", "movement_type=zoom_camera_motion"], "zoom"),
        (["task=rigid_nvs"], "zoom"),
        (["task=deformable_nvs"], "tool_1"),
        (["sequence=session_003_liver_tool_1"], "tool_1"),
    ]:
        result = run_scorer("nvs", release, renders, *(f"--select={label}" for label in labels))
        assert [sequence["name"] for sequence in result["sequences"]] == [f"{SCENE}/{name}"]
    assert "task=pe" in run_expecting_error("nvs", "--select", "task=x", release, renders)


def test_views_are_rejected_without_overlap_inputs_or_declared_tool_masks(release, renders):
    assert "--overlap none" in run_expecting_error("imed-nvs", release, renders)
    (release / SCENE / "tool_1/endoscope1_tools.mp4").unlink()
    assert "tool_1 has tools_present" in run_expecting_error("nvs", release, renders)


def test_skipped_sequences_are_reported_except_to_teams_of_held_out_benchmark(release, tmp_path):
    poses = make_trajectory(FRAME_COUNT)[:, 1:]
    prediction = save_file(tmp_path / "poses.txt", poses)
    result = run_scorer("imed-pose", release, prediction)
    warning = f"found no dynamic poses and left out 1 sequence: {SCENE}/tool_1"
    assert warning in result["warnings"]
    within_range = save_file(tmp_path / "valid.txt", poses[1:5])
    assert run_scorer("imed-pose", release, within_range)["metrics"] == result["metrics"]
    depth = save_file(tmp_path / "depth.npy", make_depth(1))
    assert (
        f"left out 1 sequence: {SCENE}/zoom"
        in run_scorer("imed-depth", release, depth)["warnings"][0]
    )
    with Server(tmp_path) as server:
        assert warning in server.import_benchmark("b", "imed-pose", release).stderr
        assert (
            server.submit_predictions(server.start().create_token("t"), "b", prediction)["warnings"]
            == []
        )


def test_tracked_rig_poses_take_precedence_over_release_poses(release, tmp_path):
    save_file(release / SCENE / "zoom/rig_pose.txt", np.array([[4, 0, 0, 0, 0, 0, 0, 1]]))
    matches = save_file(
        tmp_path / "matches/frame_000004.npy", make_matches(50, 7, SMALL_SHAPE)
    ).parent
    metrics = run_scorer("imed-matching", release / SCENE / "zoom", matches)["metrics"]
    assert metrics["rot_err"] == pytest.approx(7, abs=0.2) and "drift" not in metrics
