"""Validation, change notices and concurrency of `rescore`."""

import shutil

from tests.support.programs import start_program, wait_for_exit


def test_rescore_requires_force_if_source_lost_sequence(server, predictions, tmp_path):
    server.submit_predictions(server.start().create_token("t"), "b", predictions)
    shutil.rmtree(tmp_path / "reference/s1")
    assert "drop s1" in server.run_admin("rescore", "--name", "b", exit_code=2).stderr
    assert server.query_json("", "leaderboard", "b")["benchmark"]["sequences"] == 2
    assert "1 sequence" in server.run_admin("rescore", "--name", "b", "--force").stdout


def test_leaderboard_status_and_audit_log_report_changed_setting(server, predictions, tmp_path):
    token = server.start().create_token("t")
    previous_abs_rel = server.submit_predictions(token, "b", predictions)["metrics"]["abs_rel"]
    server.run_admin("rescore", "--name", "b", "--align", "none")
    change = "--align none instead of --align median"
    public_texts = [
        server.fetch_page("/b/b")[1].decode(),
        server.run_client("", "leaderboard", "b").stdout,
    ]
    status = server.run_client(token, "status", 1).stdout
    assert all(change in text and str(tmp_path) not in text for text in [*public_texts, status])
    assert f"abs_rel was {previous_abs_rel}" in status
    assert f"{change}, changing 1 published score" in server.run_admin("audit").stdout


def test_concurrent_rescores_both_take_effect(server, predictions):
    server.submit_predictions(server.start().create_token("t"), "b", predictions)
    command = ["endoeval-server", "rescore", "--data", server.data_directory, "--name", "b"]
    for process in [
        start_program(*command, "--align", "none"),
        start_program(*command, "--max-depth", 90),
    ]:
        wait_for_exit(process)
    settings = server.query_json("", "leaderboard", "b")["benchmark"]["settings"]
    assert (settings["align"], settings["max_depth"]) == ("none", 90)
