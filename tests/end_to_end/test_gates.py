"""Regression gates with repeated runs, on sequences, on DERS, and against a server's history."""

import json
import re
import subprocess
import textwrap
from xml.etree import ElementTree

import pytest

from tests.support.programs import (
    BUILD_DIRECTORY,
    ENVIRONMENT,
    SOURCE_DIRECTORY,
    run_expecting_error,
    run_program,
    run_scorer,
)
from tests.support.synthetic import make_depth, save_file, write_depth_set
from tests.support.tables import parse_markdown_tables


def write_sequences(directory, errors, frame_count=2):
    """Writes a sequence in metres for each of `errors`."""
    for sequence, error in enumerate(errors):
        for frame in range(frame_count):
            depth = make_depth(frame, error=error) / 1000
            save_file(directory / f"s{sequence}/{frame}.npy", depth)
    return directory


@pytest.mark.parametrize("name", ["workflow.yml", "gitlab-ci.yml"])
def test_ci_example_accepts_another_seed_and_rejects_one_bad_sequence(tmp_path, name):
    reference = write_sequences(tmp_path / "ref", [0, 0])
    seeds = [
        f"seed={write_sequences(tmp_path / f'seed{error}', [error, 2 * error])}"
        for error in (0.097, 0.099, 0.1, 0.101, 0.103)
    ]
    run_scorer("imed-depth", reference, *seeds, "--results", tmp_path / "baselines")
    text = (SOURCE_DIRECTORY / "examples" / name).read_text()
    script = textwrap.dedent(re.search(r" +baselines=.*?--format [^\n]*", text, re.DOTALL)[0])
    environment = ENVIRONMENT | {
        "PATH": f"{BUILD_DIRECTORY / 'bin'}:{ENVIRONMENT['PATH']}",
        "HOME": str(tmp_path),
        "RUNNER_TOOL_CACHE": str(tmp_path),
        "GITHUB_STEP_SUMMARY": "summary.md",
    }
    for errors, exit_code in [([0.105, 0.21], 0), ([0.2, 0.1], 1)]:
        write_sequences(tmp_path / "predictions", errors)
        command = ["bash", "-ec", script.replace("/srv/imed", "ref")]
        completed = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert completed.returncode == exit_code, completed.stderr
    assert "regression: abs_rel of s0 changed" in completed.stderr
    if name == "workflow.yml":
        assert "WORSE: abs\\_rel" in (tmp_path / "summary.md").read_text()
    else:
        cases = ElementTree.parse(tmp_path / "endoeval.xml").iter("testcase")
        assert [case.get("name") for case in cases if len(case)] == ["abs_rel of s0"]


def test_scorer_and_compare_agree_on_repeated_candidates(tmp_path):
    reference = write_sequences(tmp_path / "ref", [0])
    paths = [write_sequences(tmp_path / f"run{i}", [0.1 + i / 100]) for i in range(4)]
    run_scorer("imed-depth", reference, *paths, "--results", tmp_path)
    flags = [f"--baseline={path}.json" for path in paths[:2]]
    candidates = [f"--candidate={path}.json" for path in paths[2:]]
    expected = run_program("endoeval", "compare", *flags, *candidates).stdout
    assert "mean of 2 new runs (31.8 standard deviations)" in expected
    arguments = ["imed-depth", reference, *flags]
    named_paths = [f"new={path}" for path in paths[2:]]
    assert run_program("endoeval-score", "--protocol", *arguments, *named_paths).stdout == expected
    assert "gates one method" in run_expecting_error(*arguments, *paths[2:])
    assert "BASE NEW" in run_program("endoeval", "compare", *flags, exit_code=2).stderr
    ungated_arguments = ["imed-depth", reference, paths[0], "--sequence-tolerance", "rmse=1%"]
    assert "require --baseline" in run_expecting_error(*ungated_arguments)


def test_gating_on_ders_rejects_less_accurate_model_with_lower_ders(demo_directory, tmp_path):
    arguments = ["imed-robustness", "--corruptions", "smoke", "--rank-by", "ders"]
    arguments.append(demo_directory / "imed")
    for method in ("sharp", "blurry"):
        result = run_scorer(*arguments, demo_directory / f"methods/{method}/robustness")
        (tmp_path / f"{method}.json").write_text(json.dumps(result))
    command = ["compare", "--json", tmp_path / "sharp.json", tmp_path / "blurry.json"]
    changes = json.loads(run_program("endoeval", *command, exit_code=1).stdout)["metrics"]
    assert {change["name"]: change["regressed"] for change in changes if change["gated"]} == {
        "ders": False,
        "clean_abs_rel": True,
        "corrupted_abs_rel": True,
    }


@pytest.mark.parametrize("frame_count", [10, 11])
def test_sequence_interval_column_is_filled_or_absent(tmp_path, frame_count):
    reference, base, candidate = (
        write_sequences(tmp_path / str(error), [error, error], frame_count)
        for error in (0, 0.2, 0.1)
    )
    run_scorer("imed-depth", reference, f"base={base}", "--results", tmp_path)
    flags = ["--baseline", tmp_path / "base.json", "--format", "markdown"]
    completed = run_program("endoeval-score", "--protocol=imed-depth", reference, candidate, *flags)
    for row in parse_markdown_tables(completed.stdout)[1]:
        assert " to " in row["95% interval"] if frame_count == 11 else "95% interval" not in row


def test_selectors_name_newest_earlier_submissions(server, tmp_path):
    server.import_benchmark("n", "depth", tmp_path / "reference", "--feedback", "frames", "--force")
    token = server.start().create_token("lab")
    for error, branch in [(0.3, "main"), (0.31, "main"), (0.25, "feature"), (0.1, "main")]:
        predictions = write_depth_set(tmp_path / "out", error)
        result = server.submit_predictions(token, "n", predictions, "--label", f"branch={branch}")
    (tmp_path / "new.json").write_text(json.dumps(result))

    def run_compare(*arguments, exit_code=0):
        return server.run_client(token, "compare", *arguments, exit_code=exit_code).stderr

    assert "submission 3\n" in run_compare("latest", 4)
    assert "submission 2\n" in run_compare("method=m,branch=main", 4)
    assert "submission 2, 1\n" in run_compare("branch=main", 4, "--baseline-runs", 5)
    assert "submission 4\n" in run_compare("latest", tmp_path / "new.json", "--benchmark", "n")
    assert "requires --benchmark" in run_compare("latest", tmp_path / "new.json", exit_code=2)
    assert "no earlier scored" in run_compare("branch=other", 4, exit_code=2)
    server.run_client(token, "edit", 3, "--withdraw")
    assert "submission 2\n" in run_compare("latest", 4)


def test_submit_gates_against_selected_runs_before_using_quota(server, tmp_path):
    server.import_benchmark("n", "depth", tmp_path / "reference", "--feedback", "frames", "--force")
    token = server.start().create_token("lab")

    def run_submit(error, branch, *flags, exit_code=0):
        predictions = write_depth_set(tmp_path / "out", error)
        arguments = ["n", predictions, "--method=m", f"--label=branch={branch}", *flags]
        return server.run_client(token, "submit", *arguments, exit_code=exit_code).stderr

    def list_history(*flags):
        return [
            row["id"] for row in server.query_json(token, "history", "n", *flags)["submissions"]
        ]

    assert "no earlier scored" in run_submit(0.1, "main", "--baseline=latest", exit_code=2)
    assert list_history() == []
    run_submit(0.1, "main")
    assert "baseline latest: submission 1\n" in run_submit(0.099, "main", "--baseline=latest")
    assert "regression" in run_submit(0.101, "feature", "--baseline=branch=main", exit_code=1)
    messages = run_submit(0.1011, "feature", "--baseline=branch=main", "--baseline-runs=5")
    assert "submission 2, 1\n" in messages and "2 baseline runs give a wide noise" in messages
    run_submit(0.3, "feature", "--baseline=1", "--baseline=2", exit_code=1)
    assert "requires --baseline" in run_submit(0.2, "main", "--baseline-runs=5", exit_code=2)
    assert list_history("--label=branch=main", "--label=method=m") == [1, 2]
    completed = server.run_client(token, "history", "n", "--label=branch", exit_code=2)
    assert "expected NAME=VALUE" in completed.stderr


@pytest.mark.parametrize("command", ["table", "compare"])
def test_result_file_encoding_is_read_or_named_in_error(tmp_path, predictions, command):
    text = json.dumps(run_scorer("depth", write_depth_set(tmp_path / "ref"), predictions), indent=1)
    path = tmp_path / "result.json"

    def run_command(content, exit_code=0):
        path.write_bytes(content)
        return run_program("endoeval", command, path, path, exit_code=exit_code)

    expected = run_command(text.encode()).stdout
    assert run_command(text.replace("\n", "\r\n").encode("utf-8-sig")).stdout == expected
    assert "result.json: the file is UTF-16" in run_command(text.encode("utf-16"), 2).stderr
    assert "--json: the file is empty" in run_command(b"\n", 2).stderr
    assert "--json: parse error at line" in run_command(text[:200].encode(), 2).stderr
