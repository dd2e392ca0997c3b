"""The pictures and depth curves of `endoeval-score --report`."""

import base64
import html
import io
import re

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support.charts import parse_charts
from tests.support.programs import run_expecting_error, run_program
from tests.support.synthetic import make_depth, make_image, save_file, write_depth_set


def render_report(directory, protocol, *arguments):
    path = directory / "report.html"
    run_program("endoeval-score", "--protocol", protocol, *arguments, "--report", path)
    return path.read_text()


def parse_frames(page):
    """Maps each frame's name to its panels' pixels by caption, in the order of the page."""
    frames = {}
    for block in page.split("<p><strong>")[1:]:
        images = re.findall(r'<img alt="([^"]*)" src="data:image/jpeg;base64,([^"]*)"', block)
        frames[block.partition("<")[0]] = {
            html.unescape(caption): np.array(Image.open(io.BytesIO(base64.b64decode(content))))
            for caption, content in images
        }
    return frames


def assert_images_match(panel, path):
    """Blurs both, because JPEG does not preserve noise."""
    first, second = (cv2.blur(np.array(image), (5, 5)) for image in (panel, Image.open(path)))
    assert np.abs(first.astype(float) - second).mean() < 2


@pytest.mark.parametrize(
    ("protocol", "task", "endoscope"),
    [("imed-depth", "depth", "endoscope1"), ("imed-nvs", "views", "endoscope2")],
)
def test_methods_stand_beside_the_input_image(demo_directory, tmp_path, protocol, task, endoscope):
    paths = [demo_directory / "methods" / method / task for method in ("sharp", "blurry")]
    sequence, frame = "session_001_scene_2_circular_1", "frame_000008"
    flags = ["--frame", f"{sequence}/{frame}", "--worst-frames", 0]
    page = render_report(tmp_path, protocol, demo_directory / "imed", *paths, *flags)
    (panels,) = parse_frames(page).values()
    input_path = demo_directory / "imed" / sequence / endoscope / "L" / f"{frame}.png"
    assert_images_match(panels["Input"], input_path)
    titles = [caption.partition(":")[0] for caption in panels]
    assert titles == ["Input", "Reference", "sharp", "sharp", "blurry", "blurry"]
    _, _, _, sharp_error, _, blurry_error = panels.values()
    assert sharp_error.mean() < blurry_error.mean()


def test_input_images_are_paired_by_number(tmp_path):
    for index in range(3):
        save_file(tmp_path / f"ref/{index:04}_depth.npy", make_depth(index))
        save_file(tmp_path / f"out/{index:04}.npy", make_depth(index, error=0.1))
        save_file(tmp_path / f"ref/{index}_color.png", make_image(index))
        save_file(tmp_path / f"images/left_{index}.png", make_image(index + 5))
    arguments = ["depth", tmp_path / "ref", tmp_path / "out", "--reference-glob", "*_depth.npy"]
    for flags, path in [([], "ref/2_color"), (["--images", tmp_path / "images"], "images/left_2")]:
        frames = parse_frames(render_report(tmp_path, *arguments, *flags))
        assert_images_match(frames["ref/0002_depth"]["Input"], tmp_path / f"{path}.png")
    (tmp_path / "ref/2_color.png").write_text("damaged")
    assert "Input" not in parse_frames(render_report(tmp_path, *arguments))["ref/0002_depth"]


def test_worst_frames_come_from_every_sequence(tmp_path):
    for sequence, base_error in enumerate([0.3, 0.01, 0.1]):
        for frame in range(4):
            name, error = f"s{sequence}/{frame}.npy", base_error * (1 + frame / 10)
            save_file(tmp_path / "ref" / name, make_depth(0))
            save_file(tmp_path / "out" / name, make_depth(0, error=error))
    arguments = ["depth", tmp_path / "ref", tmp_path / "out"]
    page = render_report(tmp_path, *arguments, "--worst-frames", 4)
    assert list(parse_frames(page)) == ["s0/3", "s0/2", "s2/3", "s1/3"]
    flags = ["--report", tmp_path / "report.html", "--frame", "s0/9"]
    assert "no frame 's0/9'" in run_expecting_error(*arguments, *flags)


@pytest.mark.parametrize(
    ("flags", "make_prediction"),
    [
        ([], lambda depth, scale: depth / scale),
        (["--align", "none"], lambda depth, scale: depth / scale),
        (["--kind", "inverse-depth"], lambda depth, scale: scale / depth),
        (["--align", "scale-shift"], lambda depth, scale: (depth - 70) / scale),
        (["--align", "scale-shift", "--kind", "inverse-depth"], lambda d, s: (1 / d + 0.01) / s),
    ],
)
def test_fitted_scale_is_plotted_over_time(tmp_path, flags, make_prediction):
    scales = [2, 5, 3, 4]
    for index, scale in enumerate(scales):
        save_file(tmp_path / f"ref/{index}.npy", make_depth(index))
        save_file(tmp_path / f"out/{index}.npy", make_prediction(make_depth(index), scale))
    charts = parse_charts(
        render_report(tmp_path, "depth", tmp_path / "ref", tmp_path / "out", *flags)
    )
    (chart,) = (chart for chart in charts if chart.title == "Scale by frame index")
    assert chart.get_curves()[""] == pytest.approx(np.array(list(enumerate(scales))), abs=0.01)


def test_error_is_plotted_against_reference_depth(tmp_path):
    depth = np.linspace(20, 120, 48 * 64, dtype="f4").reshape(48, 64)
    save_file(tmp_path / "ref/0.npy", depth)
    save_file(tmp_path / "out/0.npy", depth * (1 + depth / 1000))
    page = render_report(tmp_path, "depth", tmp_path / "ref", tmp_path / "out", "--align", "none")
    (chart,) = (chart for chart in parse_charts(page) if "reference depth" in chart.title)
    depths, errors = chart.get_curves()[""].T
    assert errors == pytest.approx(depths / 1000, abs=2e-4)
    assert depths[0] < 22 and depths[-1] > 115


def test_comparison_is_an_html_table(tmp_path, predictions):
    arguments = ["depth", write_depth_set(tmp_path / "ref"), predictions]
    render_report(tmp_path, *arguments, "--results", tmp_path)
    page = render_report(tmp_path, *arguments, "--baseline", tmp_path / "predictions.json")
    assert re.search(r"Against the baseline.*?<th[^>]*>Change</th>", page, re.DOTALL)
    assert "<pre" not in page


def test_subsampled_frames_keep_their_scale_error_and_picture(tmp_path):
    depth = np.tile(np.linspace(20, 120, 2600, dtype="f4"), (700, 1))
    is_near = depth < 45  # The first quarter of each row, which does not affect the median.
    for index, scale in enumerate([2, 5]):
        save_file(tmp_path / f"ref/{index}.npy", depth)
        save_file(tmp_path / f"out/{index}.npy", np.where(is_near, 0.6 * depth, depth) / scale)
    page = render_report(tmp_path, "depth", tmp_path / "ref", tmp_path / "out")
    curves = {chart.title: chart.get_curves()[""] for chart in parse_charts(page)}
    assert curves["Scale by frame index"][:, 1] == pytest.approx([2, 5], abs=0.01)
    depths, errors = curves["Error by reference depth"].T
    assert errors[depths < 43] == pytest.approx(0.4, abs=0.002)
    assert errors[depths > 47] == pytest.approx(0, abs=0.002)
    panel = parse_frames(page)["ref/0"]["Relative error"]
    assert panel.shape == (172, 640, 3)
    assert panel[:, :150].mean(axis=2).min() > 100 and panel[:, 170:].max() < 20
