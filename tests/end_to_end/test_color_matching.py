"""endoeval-server match-colors, on a textured plane that both endoscopes see in part."""

import csv

import numpy as np
import pytest
from PIL import Image

from tests.support.programs import run_program, run_scorer
from tests.support.synthetic import make_image, make_intrinsics, save_file

SHAPE, DISPARITY = (96, 128), 40
GAINS, OFFSETS = np.array([0.8, 1.1, 0.9]), np.array([20, -6, 11])


@pytest.fixture
def reference(tmp_path):
    """Endoscope 1 has a planted colour shift and a white tool. `unshifted` has neither."""
    directory, k = tmp_path / "imed/s", make_intrinsics(SHAPE)
    rows = "".join(" ".join(map(str, row)) + "\n" for row in k)
    save_file(directory / "K.txt", f"# K1_L\n{rows}# K2_L\n{rows}".encode())
    save_file(
        directory / "pose.txt",
        np.array([[0, 0, 0, 0, 0, 0, 0, 1], [1, DISPARITY * 64 / k[0, 0], 0, 0, 0, 0, 0, 1]]),
    )
    save_file(directory / "endoscope2/depthL/frame_000000.npy", np.full((48, 64), 64, "f4"))
    tool_mask = np.zeros(SHAPE, "u1")
    tool_mask[::7, ::3] = 255
    for i in range(3):
        name, texture = f"frame_{i:06}.png", make_image(i, (SHAPE[0], SHAPE[1] + DISPARITY))
        shifted = np.round(texture[:, DISPARITY:] * GAINS + OFFSETS).astype("u1")
        save_file(directory / "endoscope1/L" / name, shifted | tool_mask[..., None])
        save_file(directory / "endoscope1/toolL" / name, tool_mask)
        save_file(directory / "endoscope2/L" / name, texture[:, : SHAPE[1]])
        save_file(tmp_path / "unshifted/s" / name, texture[:, DISPARITY:])
    return directory.parent


def test_recovers_planted_shift_within_one_level(reference, tmp_path):
    output = tmp_path / "matched"
    completed = run_program("endoeval-server", "match-colors", reference, output)
    rows = list(csv.DictReader((output / "colors.csv").read_text().splitlines()))
    assert all(row["gain"] in completed.stdout for row in rows)
    assert [float(row["gain"]) for row in rows] == pytest.approx(1 / GAINS, abs=0.01)
    assert [float(row["offset"]) for row in rows] == pytest.approx(-OFFSETS / GAINS, abs=1)
    for path in (tmp_path / "unshifted/s").iterdir():
        actual, is_tool = (
            np.array(Image.open(output / "s/endoscope1" / kind / path.name))
            for kind in ("L", "toolL")
        )
        assert np.abs(actual.astype(int) - np.array(Image.open(path)))[is_tool == 0].max() <= 1
    # The output is a reference with the same overlap and tools.
    before, after = (
        run_scorer("imed-nvs", root, tmp_path / "unshifted", "--downscale", 1)["metrics"]
        for root in (reference, output)
    )
    assert before["psnr"] < 35 and after["psnr"] > 50


def test_failure_writes_and_overwrites_nothing(reference, tmp_path):
    def get_error(*arguments):
        return run_program("endoeval-server", "match-colors", *arguments, exit_code=2).stderr

    assert "new or empty directory" in get_error(reference, reference)
    assert "iMED's layouts" in get_error(tmp_path / "unshifted", tmp_path / "output")
    save_file(reference / "s/endoscope2/L/frame_000002.png", make_image(0))
    assert "expected 128x96" in get_error(reference, tmp_path / "output")
    assert not list(tmp_path.glob("output/*"))
