"""The tables of a held-out robustness leaderboard, in every format."""

import csv
import re

import pytest

from tests.support.programs import Server
from tests.support.tables import compile_latex, parse_markdown_tables

METHODS = ["sharp", "steady", "blurry"]


@pytest.fixture(scope="module")
def robustness_server(demo_directory, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        flags = ["--corruptions", "smoke,dark", "--private", "session_001_scene_1_tool_1"]
        server.import_benchmark("b", "imed-robustness", demo_directory / "imed", *flags)
        server.start()
        for method in METHODS:
            predictions = demo_directory / f"methods/{method}/robustness"
            token = server.create_token(method)
            server.submit_predictions(token, "b", predictions, "--rendering-fps", 31.5)
        yield server


def export_leaderboard(server, output_format):
    return server.run_client("", "leaderboard", "b", "--format", output_format).stdout


def test_every_format_has_fps_lead_and_ders_by_corruption(robustness_server, tmp_path):
    entry = robustness_server.query_json("", "leaderboard", "b")["entries"][0]
    ders = {item["name"]: item["metrics"]["ders"] for item in entry["corruptions"]}
    texts = [export_leaderboard(robustness_server, name) for name in ("table", "markdown", "latex")]
    for text in [*texts, robustness_server.fetch_page("/b/b")[1].decode()]:
        for expected in ("31.5", "Lead", f"{ders['smoke']:.3f}", f"{ders['dark']:.3f}"):
            assert expected in text
        assert "Training FPS" not in text
    compile_latex(texts[2], tmp_path)
    row = next(csv.DictReader(export_leaderboard(robustness_server, "csv").splitlines()))
    assert ",".join(row) == (
        "rank,team,method,ders,ders_script,clean_abs_rel,corrupted_abs_rel,interval_low,"
        "interval_high,rank_low,rank_high,lead_is_real,self_reported_training_fps,"
        "self_reported_rendering_fps,submission,submitted,ders/smoke,ders/dark"
    )
    assert (float(row["ders/dark"]), row["self_reported_rendering_fps"]) == (ders["dark"], "31.5")


def test_held_out_interval_is_printed_with_its_disclosed_decimals(robustness_server):
    interval = robustness_server.query_json("", "leaderboard", "b")["entries"][0]["interval"]
    rows = parse_markdown_tables(export_leaderboard(robustness_server, "markdown"))[0]
    assert rows[0]["95% interval"] == f"{interval['low']:.3f} to {interval['high']:.3f}"
    assert rows[1]["Lead"] == "significant"


def test_heat_map_is_coloured_by_ranking_metric(robustness_server):
    entries = robustness_server.query_json("", "leaderboard", "b")["entries"]
    assert entries[0]["metrics"]["ders"] > entries[-1]["metrics"]["ders"]
    page = robustness_server.fetch_page("/b/b")[1].decode()
    levels = [int(level) for level in re.findall(r'class="number h(\d)"', page)]
    assert levels == sorted(levels) and (len(levels), levels[0], levels[-1]) == (6, 0, 4)


def test_final_preview_has_its_own_title(robustness_server):
    expected_title = "unpublished final standings on 1 private sequence"
    for output_format in ("table", "markdown", "latex"):
        command = ["leaderboard", "--name", "b", "--format", output_format]
        assert expected_title in robustness_server.run_admin(*command, "--final").stdout
        assert "final" not in robustness_server.run_admin(*command).stdout
