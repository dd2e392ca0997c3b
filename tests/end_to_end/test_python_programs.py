"""endoeval.score_files and endoeval.Client."""

import pytest

from tests.support.programs import run_program
from tests.support.synthetic import write_depth_set


def test_score_files_takes_flags_as_keywords(endoeval, tmp_path, predictions, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reference = write_depth_set(tmp_path / "-reference")
    result = endoeval.score_files(
        "depth",
        reference.name,
        predictions,
        align="none",
        crop=(0, 0, 60, 44),
        select={"sequence": "s1"},
        csv="--scores.csv",
    )
    flags = ["--align", "none", "--crop", "0,0,60,44", "--select", "sequence=s1"]
    assert (
        result.to_json()
        == run_program(
            "endoeval-score", "--json", "--protocol", "depth", *flags, reference, predictions
        ).stdout
    )
    assert list(result.sequences) == ["s1"]
    assert "frame_2" in (tmp_path / "--scores.csv").read_text()


def test_score_files_accepts_every_flag(endoeval):
    help_text = run_program("endoeval-score", "--help").stdout
    flags = {
        line.split()[0][2:].replace("-", "_")
        for line in help_text.splitlines()
        if line.startswith("  --")
    }
    keywords = set(endoeval._options.ScoreFilesOptions.__annotations__)
    assert flags - keywords == {"version", "protocol", "list", "json", "format"}


def test_score_files_errors_name_keywords_and_preserve_paths(endoeval, tmp_path, predictions):
    with pytest.raises(endoeval.InputError, match="^min_depth must be below max_depth"):
        endoeval.score_files("depth", predictions, predictions, min_depth=5, max_depth=1)
    with pytest.raises(endoeval.InputError, match="/--no-such"):
        endoeval.score_files("depth", tmp_path / "--no-such", predictions)


def test_regression_raises_with_result(endoeval, tmp_path, predictions):
    reference, baseline = write_depth_set(tmp_path / "reference"), tmp_path / "baseline.json"
    baseline.write_text(endoeval.score_files("depth", reference, reference).to_json())
    with pytest.raises(endoeval.RegressionError, match="abs_rel") as raised:
        endoeval.score_files("depth", reference, predictions, baseline=baseline)
    result = endoeval.score_files(
        "depth", reference, predictions, baseline=baseline, tolerance={"abs_rel": 1}
    )
    assert raised.value.result.metrics == result.metrics


def test_client_gates_on_selected_submissions(endoeval, server, tmp_path):
    client = endoeval.Client(server.start().grpc_url, server.create_token("team"))
    client.submit_predictions("b", write_depth_set(tmp_path / "good", 0.1), method="m")
    worse = write_depth_set(tmp_path / "worse", 0.3)
    with pytest.raises(endoeval.RegressionError, match="abs_rel"):
        client.submit_predictions("b", worse, method="m", baseline="latest", baseline_runs=2)


def test_client_submits_and_reads_leaderboard(endoeval, server, predictions):
    token = server.start().create_token("team")
    client = endoeval.Client(server.grpc_url, token, timeout=60)
    assert token not in repr(client)
    assert [benchmark["name"] for benchmark in client.list_benchmarks()] == ["b"]
    assert client.get_manifest("b")["sequences"][1]["name"] == "s1"
    assert client.check_predictions("b", predictions) == []

    result = client.submit_predictions(
        "b", predictions, method="--ours", labels={"commit": "3f"}, links=["https://example.org"]
    )
    (entry,) = client.get_leaderboard("b")["entries"]
    assert (entry["details"]["method"], entry["details"]["labels"]) == ("--ours", {"commit": "3f"})
    assert entry["metrics"]["abs_rel"] == result.metrics["abs_rel"]

    submission_id = client.start_submission(
        "b", predictions, method="scaled", scale=2, private=True
    )
    assert client.wait_for_result(submission_id).metrics == result.metrics
    assert client.edit_submission(submission_id, private=False)["private"] is False
    assert client.get_status(submission_id)["submission"]["details"]["method"] == "scaled"


def test_client_errors_have_types(endoeval, server, predictions):
    token = server.start().create_token("team")
    with pytest.raises(endoeval.PermissionDeniedError):
        endoeval.Client(server.grpc_url, "wrong").submit_predictions("b", predictions, method="m")
    with pytest.raises(endoeval.InputError, match="^method is required"):
        endoeval.Client(server.grpc_url, token).submit_predictions("b", predictions)
    server.stop()
    with pytest.raises(endoeval.InternalError):
        endoeval.Client(server.grpc_url, timeout=0.2).list_benchmarks()
