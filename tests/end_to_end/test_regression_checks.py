"""Regression checks for CI: comparison with a baseline, the reference cache and the history."""

import csv
import json
import os
import subprocess
from xml.etree import ElementTree

import pytest

from tests.support.programs import run_expecting_error, run_program, run_scorer
from tests.support.synthetic import add_holes, make_depth, save_file, write_depth_set


@pytest.fixture
def regressed_arguments(tmp_path):
    """Arguments of endoeval-score for predictions that are worse than --baseline in s4/frame_1."""
    arguments = ["--protocol", "depth", write_depth_set(tmp_path / "ref", 0, 7)]
    arguments.append(write_depth_set(tmp_path / "out", 0.1, 7))
    (tmp_path / "base.json").write_text(run_program("endoeval-score", "--json", *arguments).stdout)
    save_file(tmp_path / "out/s4/frame_1.npy", make_depth(13, error=0.3))
    return [*arguments, "--baseline", tmp_path / "base.json"]


def test_regression_is_detected_and_attributed_to_frame(regressed_arguments, tmp_path):
    output_flags = ["--csv", tmp_path / "frames.csv", "--report", tmp_path / "report.html"]
    completed = run_program(
        "endoeval-score", *regressed_arguments, *output_flags, "--json", exit_code=1
    )
    assert "worst sequence: s4" in completed.stderr
    assert "<strong>s4/frame_1</strong>" in (tmp_path / "report.html").read_text()
    rows = list(csv.DictReader((tmp_path / "frames.csv").read_text().splitlines()))
    worst_row = max(rows, key=lambda row: float(row["abs_rel"]))
    assert (len(rows), worst_row["sequence"], worst_row["frame"]) == (21, "s4", "frame_1")

    (tmp_path / "new.json").write_text("\ufeff" + completed.stdout)
    compare_command = ["compare", tmp_path / "base.json", tmp_path / "new.json"]
    comparison = json.loads(run_program("endoeval", *compare_command, "--json", exit_code=1).stdout)
    assert [frame["name"] for frame in comparison["worst_frames"]] == ["s4/frame_1"]
    assert (
        "| s4 |"
        in run_program("endoeval", *compare_command, "--format", "markdown", exit_code=1).stdout
    )
    tolerance_flags = ["--tolerance", "abs_rel=50%"]
    assert "No regression" in run_program("endoeval", *compare_command, *tolerance_flags).stdout
    junit = run_program(
        "endoeval",
        *compare_command,
        *tolerance_flags,
        "--tolerance",
        "rmse=0",
        "--format",
        "junit",
        exit_code=1,
    )
    cases = ElementTree.fromstring(junit.stdout).iter("testcase")
    assert {case.get("name"): len(case) for case in cases} == {"abs_rel": 0, "rmse": 1}


def test_baseline_with_different_reference_or_setting_is_rejected(regressed_arguments, tmp_path):
    assert "max_depth" in run_expecting_error(*regressed_arguments[1:], "--max-depth", 90)
    save_file(tmp_path / "ref/s0/frame_0.npy", make_depth(0) + 1e-3)
    assert "different references" in run_expecting_error(*regressed_arguments[1:])


def test_reference_cache_is_reused_only_while_valid(tmp_path, predictions):
    reference = write_depth_set(tmp_path / "ref")
    cache, frame_path = reference / "cache", reference / "s0/frame_0.npy"

    def is_cache_reused(*arguments):
        previous_inode = cache.stat().st_ino if cache.exists() else None
        scorer_arguments = [reference, predictions, *arguments]
        assert run_scorer("depth", "--cache", cache, *scorer_arguments) == run_scorer(
            "depth", *scorer_arguments
        )
        return cache.stat().st_ino == previous_inode

    assert [is_cache_reused(), is_cache_reused()] == [False, True]
    file_stat = frame_path.stat()
    save_file(frame_path, make_depth(5))
    os.utime(
        frame_path, ns=(file_stat.st_atime_ns, file_stat.st_mtime_ns)
    )  # Size and mtime are unchanged.
    assert [is_cache_reused(), is_cache_reused(), is_cache_reused("--max-depth", 80)] == [
        False,
        True,
        False,
    ]
    assert "will not replace" in run_expecting_error(
        "depth", "--cache", frame_path, reference, predictions
    )


def test_server_records_history_and_detects_regressions(server, tmp_path):
    token = server.start().create_token("lab")

    def submit_commit(error, branch, *arguments, exit_code=0):
        predictions = write_depth_set(tmp_path / "out", error)
        details = ["--method", "ours", "--label", f"branch={branch}", "--label", f"commit=c{error}"]
        return server.run_client(
            token, "submit", "b", predictions, *details, *arguments, exit_code=exit_code
        )

    assert submit_commit(0.2, "main", "--no-wait").stdout == "1\n"
    assert "No regression" in submit_commit(0.1, "main", "--baseline", 1).stdout
    assert "WORSE" in submit_commit(0.3, "feature", "--baseline", 2, exit_code=1).stdout
    server.run_client(token, "compare", 2, 1, exit_code=1)
    history = server.run_client(token, "history", "b", "--label", "branch=main").stdout.splitlines()
    assert len(history) == 3 and history[1].endswith("....o") and history[2].endswith(" o")
    assert b"branch=feature commit=c0.3" in server.fetch_page("/e/1/history")[1]


def test_outputs_may_be_symlinks_or_fifos_and_baseline_may_be_pipe(regressed_arguments, tmp_path):
    link, pipe = tmp_path / "link.csv", tmp_path / "pipe.html"
    link.symlink_to("real.csv")
    os.mkfifo(pipe)
    with (
        subprocess.Popen(
            ["cat", regressed_arguments[-1]], stdout=subprocess.PIPE
        ) as baseline_writer,
        subprocess.Popen(["timeout", "60", "cp", pipe, tmp_path / "piped.html"]) as report_reader,
    ):
        arguments = [*regressed_arguments[:-1], "/dev/stdin", "--csv", link, "--report", pipe]
        run_program("endoeval-score", *arguments, stdin=baseline_writer.stdout, exit_code=1)
    assert report_reader.returncode == 0
    run_program(
        "endoeval-score", *regressed_arguments, "--report", tmp_path / "regular.html", exit_code=1
    )
    report = (tmp_path / "piped.html").read_text()
    assert "<strong>s4/frame_1</strong>" in report and report.rstrip().endswith("</html>")
    assert report == (tmp_path / "regular.html").read_text()
    assert link.is_symlink() and pipe.is_fifo()
    assert (tmp_path / "real.csv").read_text().startswith("sequence,frame,abs_rel")


def test_null_metric_is_rejected_and_markdown_includes_warnings(regressed_arguments, tmp_path):
    result = json.loads(regressed_arguments[-1].read_text())
    result["metrics"]["abs_rel"] = None
    (tmp_path / "null.json").write_text(json.dumps(result))
    assert (
        "null"
        in run_program(
            "endoeval", "compare", regressed_arguments[-1], tmp_path / "null.json", exit_code=2
        ).stderr
    )
    save_file(tmp_path / "out/s0/frame_0.npy", add_holes(make_depth(0)))
    completed = run_program(
        "endoeval-score", *regressed_arguments, "--format", "markdown", exit_code=1
    )
    assert "**Warning:** changed" in completed.stdout


def test_incomparable_baseline_consumes_no_quota(server, predictions, tmp_path):
    token, baseline = server.start().create_token("lab"), tmp_path / "base.json"
    submit_command = ["submit", "b", predictions, "--method", "m", "--baseline", baseline]
    for protocol, expected_message in [
        ("scared-depth", "held-out"),
        ("depth", "the protocols differ"),
    ]:
        baseline.write_text(json.dumps(run_scorer(protocol, tmp_path / "reference", predictions)))
        assert expected_message in server.run_client(token, *submit_command, exit_code=2).stderr
    assert server.query_json(token, "status")["submissions"] == []


def test_identical_files_get_history_entry_per_commit_only_without_quota(
    server, predictions, tmp_path
):
    server.import_benchmark(
        "nightly", "depth", tmp_path / "reference", "--feedback", "frames", "--force"
    )
    token = server.start().create_token("lab")
    for name, expected in [("nightly", ["a", "b"]), ("b", ["a"])]:
        for commit in "abba":
            server.submit_predictions(token, name, predictions, "--label", f"commit={commit}")
        history = server.query_json(token, "history", name)["submissions"]
        assert [entry["details"]["labels"]["commit"] for entry in history] == expected
    private_command = ["submit", "b", predictions, "--method", "m", "--private"]
    assert "is already public" in server.run_client(token, *private_command, exit_code=2).stderr
    relabelled_command = ["submit", "nightly", predictions, "--method", "m", "--label", "commit=c"]
    server.run_admin("hide", 1)
    assert "duplicate submission 1" in server.run_client(token, *relabelled_command).stderr
    server.run_admin("hide", 1, "--undo")
    server.run_admin("configure", "--name", "nightly", "--closes", "now")
    assert "closed at" in server.run_client(token, *relabelled_command, exit_code=4).stderr
