"""The web pages and the offline report, in headless Chromium."""

import base64
import io
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.support.charts import parse_charts
from tests.support.metric_model import align_positions
from tests.support.programs import ENVIRONMENT, Server, run_scorer
from tests.support.synthetic import add_holes, make_depth, make_image, make_trajectory, save_file

HTML_PAYLOAD = "=<script>document.title='run'</script>\"'&amp;{{x}}"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    # Name resolution is disabled, so the browser can reach only the test's server.
    for flag in ("headless=new", "no-sandbox", "disable-dev-shm-usage", "no-proxy-server"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = Service(shutil.which("chromedriver"), env=ENVIRONMENT)
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver
        assert driver.get_log("browser") == []  # No Content-Security-Policy violations.


@pytest.fixture(scope="module")
def populated_server(demo_directory, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        arguments = ["--corruptions", "smoke,dark", "--feedback", "frames", "--title", HTML_PAYLOAD]
        server.import_benchmark(
            "b",
            "imed-robustness",
            demo_directory / "imed",
            *arguments,
            "--description",
            HTML_PAYLOAD,
        )
        server.start()
        for method, team in [("sharp", "Zeta"), ("steady", HTML_PAYLOAD), ("blurry", "Alpha")]:
            details = [
                "--method",
                HTML_PAYLOAD,
                "--description",
                HTML_PAYLOAD,
                "--label",
                f"branch={HTML_PAYLOAD}",
            ]
            details += ["--link", "https://example.org/?a='\"<b>", "--training-fps", 2]
            predictions = demo_directory / f"methods/{method}/robustness"
            server.run_client(server.create_token(team), "submit", "b", predictions, *details)
        yield server


def get_team_names(browser):
    return [link.text for link in browser.find_elements(By.CSS_SELECTOR, ".board td a")]


def find_sort_button(browser, text):
    return browser.find_element(By.XPATH, f"//table[@class='board']//button[contains(., '{text}')]")


def test_leaderboard_sorts_by_mouse_and_keyboard(browser, populated_server):
    browser.get(populated_server.http_url + "/b/b")
    assert get_team_names(browser) == ["Zeta", HTML_PAYLOAD, "Alpha"]
    find_sort_button(browser, "DERS ↓").click()  # The least accurate method has the lowest DERS.
    assert get_team_names(browser)[0] == "Alpha"
    find_sort_button(browser, "Rank").send_keys(Keys.ENTER)
    assert get_team_names(browser) == ["Zeta", HTML_PAYLOAD, "Alpha"]
    find_sort_button(browser, "Rank").send_keys(Keys.SPACE)
    assert get_team_names(browser) == ["Alpha", HTML_PAYLOAD, "Zeta"]
    assert browser.find_element(By.CSS_SELECTOR, "[aria-sort=descending]").text == "Rank"


def test_links_resolve_and_user_text_is_escaped(browser, populated_server):
    def follow_link(text, title):
        browser.find_element(By.PARTIAL_LINK_TEXT, text).click()
        assert title in browser.find_element(By.TAG_NAME, "h1").text
        assert browser.find_elements(By.CSS_SELECTOR, "body script, body b") == []
        return browser.find_element(By.TAG_NAME, "main").text

    browser.get(populated_server.http_url)
    leaderboard_text = follow_link(HTML_PAYLOAD, HTML_PAYLOAD)
    for expected_text in (
        "Rank stability",
        "Best score over time",
        "by corruption",
        "self-reported",
    ):
        assert expected_text in leaderboard_text
    assert "No intervals" in follow_link("session=002", HTML_PAYLOAD)
    assert "by severity" in follow_link("Zeta", HTML_PAYLOAD)
    assert HTML_PAYLOAD in follow_link("over time", "by Zeta")
    browser.get(populated_server.http_url + "/b/b")
    assert f"login --server {populated_server.grpc_url}" in follow_link(
        "How to submit", "How to submit"
    )
    assert b"\"'=<script>" in populated_server.fetch_page("/b/b.csv")[1]


def test_pages_fit_360_pixel_viewport_and_support_dark_mode(browser, populated_server):
    viewport = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", viewport)
    dark_scheme = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark_scheme)
    for page in ("/", "/b/b", "/b/b/submit", "/e/1", "/e/1/history"):
        browser.get(populated_server.http_url + page)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360, page
        body = browser.find_element(By.TAG_NAME, "body")
        assert body.value_of_css_property("background-color") == "rgba(16, 20, 24, 1)"


def assert_plotted(plotted, expected):
    """Allows 0.2% of the range of `expected`, for the rounding of SVG coordinates."""
    assert plotted == pytest.approx(np.array(expected), abs=0.002 * np.ptp(expected))


def test_leaderboard_charts_plot_scores_and_ranks(populated_server):
    entries = populated_server.query_json("", "leaderboard", "b")["entries"]
    score_chart, rank_chart, _ = parse_charts(populated_server.fetch_page("/b/b")[1].decode())
    scores = [entry["metrics"]["corrupted_abs_rel"] for entry in entries]
    for chart, expected in [(score_chart, scores), (rank_chart, [1, 2, 3])]:
        dots = chart.get_dot_values()
        assert list(dots) == ["Zeta", HTML_PAYLOAD, "Alpha"]
        assert_plotted(list(dots.values()), expected)


def test_entry_chart_plots_each_corruption_by_severity(populated_server, demo_directory):
    paths = [demo_directory / "imed", demo_directory / "methods/sharp/robustness"]
    result = run_scorer("imed-robustness", "--corruptions", "smoke,dark", *paths)
    charts = parse_charts(populated_server.fetch_page("/e/1")[1].decode())
    (curves,) = (chart.get_curves() for chart in charts if "by severity" in chart.title)
    assert list(curves) == [corruption["name"] for corruption in result["corruptions"]]
    points = np.vstack(list(curves.values()))
    severities = [row for corruption in result["corruptions"] for row in corruption["severities"]]
    assert_plotted(points[:, 0], [row["level"] for row in severities])
    assert_plotted(points[:, 1], [row["metrics"]["abs_rel"] for row in severities])


def open_report(browser, directory, protocol):
    """Scores `directory`/out against `directory`/ref, loads the report and returns the result."""
    report = directory / "report.html"
    result = run_scorer(protocol, directory / "ref", directory / "out", "--report", report)
    browser.get(report.as_uri())
    return result


def read_frame_panels(browser):
    """Maps each frame's name to the pixels of its panels, which must be inline data URLs."""
    frames = {}
    for row in browser.find_elements(By.CLASS_NAME, "panels"):
        name = row.find_element(By.XPATH, "preceding-sibling::p[1]/strong").text
        frames[name] = []
        for image in row.find_elements(By.CSS_SELECTOR, "img:not(.scale)"):
            content = base64.b64decode(image.get_attribute("src").partition(";base64,")[2])
            pixels = np.array(Image.open(io.BytesIO(content)))
            assert image.get_property("naturalWidth") == pixels.shape[1]
            frames[name].append(pixels)
    return frames


def apply_colormap(values, min_value, max_value, colormap):
    """Returns RGB, with grey for NaN."""
    levels = np.nan_to_num(255 * (values - min_value) / (max_value - min_value)).clip(0, 255)
    colours = cv2.applyColorMap(levels.round().astype("u1"), colormap)[..., ::-1]
    return np.where(np.isnan(values)[..., None], 128, colours)


def assert_panels_match(panels, expected_panels):
    """Allows for JPEG compression. The panels of different frames differ by far more."""
    for index, (panel, expected) in enumerate(zip(panels, expected_panels, strict=True)):
        assert np.abs(panel.astype(float) - expected).mean() < 3, f"panel {index}"


REPORT_SHAPE = (192, 256)
# The amplitude of each predicted frame's error. A report shows the six worst frames.
FRAME_ERRORS = {
    "s0/0": 0.16,
    "s0/1": 0.01,
    "s0/2": 0.08,
    "s0/3": 0.24,
    "s1/0": 0.04,
    "s1/1": 0.32,
    "s1/2": 0.02,
    "s1/3": 0.12,
}
WORST_FRAMES = sorted(FRAME_ERRORS, key=FRAME_ERRORS.get, reverse=True)[:6]


def assert_frame_charts_match(browser, result, metric):
    """Checks the chart of sequence means, and each sequence's chart of frame values."""
    sequence_chart, *charts = parse_charts(browser.page_source)
    frame_charts = [
        chart for chart in charts if chart.title.endswith(("↑ by frame index", "↓ by frame index"))
    ]
    dots, frame_values = sequence_chart.get_dot_values(), []
    for sequence, chart in zip(result["sequences"], frame_charts, strict=True):
        values = [frame["metrics"][metric] for frame in sequence["frames"]]
        points = chart.get_curves()[""]
        assert_plotted(points[:, 0], range(len(values)))
        assert_plotted(points[:, 1], values)
        frame_values += values
    expected = {sequence["name"]: sequence["metrics"][metric] for sequence in result["sequences"]}
    assert dots == pytest.approx(expected, abs=0.002 * np.ptp(frame_values))


def test_depth_report_plots_scores_and_shows_worst_frames(browser, tmp_path):
    expected_panels = {}
    for seed, (name, error) in enumerate(FRAME_ERRORS.items()):
        reference = add_holes(make_depth(seed, REPORT_SHAPE))
        prediction = make_depth(seed, REPORT_SHAPE, error)
        save_file(tmp_path / f"ref/{name}.npy", reference)
        save_file(tmp_path / f"out/{name}.npy", prediction / 4)
        reference = np.where(reference > 0, reference, np.nan)
        prediction *= np.nanmedian(reference) / np.median(prediction[~np.isnan(reference)])
        depth_range = np.nanmin(reference), np.nanmax(reference)
        expected_panels[name] = [
            apply_colormap(prediction, *depth_range, cv2.COLORMAP_VIRIDIS),
            apply_colormap(reference, *depth_range, cv2.COLORMAP_VIRIDIS),
            apply_colormap(abs(prediction - reference) / reference, 0, 0.5, cv2.COLORMAP_INFERNO),
        ]
    assert_frame_charts_match(browser, open_report(browser, tmp_path, "depth"), "abs_rel")
    frames = read_frame_panels(browser)
    assert list(frames) == WORST_FRAMES
    for name, panels in frames.items():
        assert_panels_match(panels, expected_panels[name])


def test_views_report_plots_scores_and_shows_worst_frames(browser, tmp_path):
    expected_panels = {}
    for seed, (name, error) in enumerate(FRAME_ERRORS.items()):
        reference, prediction = (make_image(seed, REPORT_SHAPE, value) for value in (0, error))
        save_file(tmp_path / f"ref/{name}.png", reference)
        save_file(tmp_path / f"out/{name}.png", prediction)
        # Blurring removes the noise of make_image(), which JPEG does not preserve.
        difference = cv2.blur(np.abs(prediction.astype(float) - reference).mean(axis=2), (3, 3))
        error_panel = apply_colormap(difference, 0, 64, cv2.COLORMAP_INFERNO)
        expected_panels[name] = [prediction, reference, error_panel]
    assert_frame_charts_match(browser, open_report(browser, tmp_path, "nvs"), "psnr")
    frames = read_frame_panels(browser)
    assert list(frames) == WORST_FRAMES
    for name, panels in frames.items():
        assert_panels_match([cv2.blur(panel, (3, 3)) for panel in panels], expected_panels[name])


def test_pose_report_plots_scores_and_aligned_trajectories(browser, tmp_path):
    expected_curves = []
    for name, pose_count, error in [("s0", 40, 0.3), ("s1", 50, 0.9)]:
        reference, prediction = make_trajectory(pose_count), make_trajectory(pose_count, error)
        prediction[:, 1:4] = 3 * prediction[:, 1:4] + 10
        save_file(tmp_path / f"ref/{name}/pose.txt", reference)
        save_file(tmp_path / f"out/{name}/pose.txt", prediction)
        aligned, _ = align_positions(prediction[:, 1:4], reference[:, 1:4])
        # The chart shows the two axes along which the reference has the largest extent.
        expected_curves.append([aligned[:, :2], reference[:, 1:3]])
    result = open_report(browser, tmp_path, "pose")
    sequence_chart, *trajectory_charts = parse_charts(browser.page_source)
    dots = sequence_chart.get_dot_values()
    assert list(dots) == ["s0", "s1"]
    assert_plotted(list(dots.values()), [row["metrics"]["ate_rmse"] for row in result["sequences"]])
    for chart, expected in zip(trajectory_charts, expected_curves, strict=True):
        assert_plotted(np.array(list(chart.get_curves().values())), expected)
