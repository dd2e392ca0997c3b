"""The client and the admin commands, against a running server."""

import json
import re
import shutil
import ssl
import stat
import subprocess
import sys

import grpc
import numpy as np
import pytest

from tests.support.programs import (
    BUILD_DIRECTORY,
    ENVIRONMENT,
    SOURCE_DIRECTORY,
    Server,
    run_program,
    run_scorer,
)
from tests.support.synthetic import make_depth, make_image, write_depth_set


def test_leaderboard_shows_rounded_score_and_duplicate_consumes_no_quota(
    server, predictions, tmp_path
):
    unrounded = run_scorer("scared-depth", tmp_path / "reference", predictions)["metrics"][
        "abs_rel"
    ]
    token = server.start().create_token("Lab")
    shutil.rmtree(tmp_path / "reference")
    assert server.submit_predictions(token, "b", predictions)["metrics"]["abs_rel"] == round(
        unrounded, 4
    )
    archive = shutil.make_archive(tmp_path / "same", "zip", predictions)
    resubmission = server.run_client(token, "submit", "b", archive, "--method", "again")
    assert "duplicate submission 1" in resubmission.stderr

    (entry,) = server.query_json("", "leaderboard", "b")["entries"]
    assert (entry["rank"], entry["team"], entry["method"]) == (1, "Lab", "m")
    assert json.loads(server.fetch_page("/b/b.json")[1])["entries"] == [entry]
    assert f"1,Lab,m,{unrounded:.4f}".rstrip("0").encode() in server.fetch_page("/b/b.csv")[1]
    assert (
        "9 of 10 left today, 99 of 100 left in total" in server.run_client(token, "status").stdout
    )
    assert token.encode() not in b"".join(
        path.read_bytes() for path in server.data_directory.glob("*.sq*")
    )
    assert token not in server.log_path.read_text()
    assert stat.S_IMODE(server.data_directory.stat().st_mode) == 0o700


def test_invalid_files_are_all_reported_consume_no_quota_and_only_changes_are_uploaded(
    server, predictions
):
    token = server.start().create_token("Lab")
    original_bytes = {path: path.read_bytes() for path in sorted(predictions.rglob("*.npy"))[:3]}
    truncated, oversized, coloured = original_bytes
    truncated.write_bytes(original_bytes[truncated][:500])
    np.save(oversized, np.ones((200, 260), "u1"))
    message = server.run_client(token, "submit", "b", predictions, "--check", exit_code=2).stderr
    assert "s0/frame_0.npy: truncated file" in message and "16 times" in message
    (
        truncated.write_bytes(original_bytes[truncated]),
        oversized.write_bytes(original_bytes[oversized]),
    )
    np.save(coloured, make_image(0))
    completed = server.run_client(token, "submit", "b", predictions, "--method", "m", exit_code=2)
    assert "s0/frame_2.npy: expected depth values" in completed.stderr
    np.save(coloured, make_depth(0))
    completed = server.run_client(token, "submit", "b", predictions, "--check")
    assert (
        "would be accepted" in completed.stdout
        and "already has 62.1 kB of 74.5 kB" in completed.stderr
    )
    assert server.query_json(token, "benchmarks")["benchmarks"][0]["quota"]["left_today"] == 10
    assert server.query_json("", "leaderboard", "b")["entries"] == []


def test_exit_codes_distinguish_input_system_and_permission_errors(server, predictions):
    token, submit_command = (
        server.start().create_token("Lab"),
        ["submit", "b", predictions, "--method", "m"],
    )
    assert (
        "requires your team's token" in server.run_client("", *submit_command, exit_code=4).stderr
    )
    assert "unknown" in server.run_client("wrong", *submit_command, exit_code=4).stderr
    assert "available: b" in server.run_client(token, "manifest", "c", exit_code=2).stderr
    assert (
        "http(s)"
        in server.run_client(token, *submit_command, "--link", "javascript:x", exit_code=2).stderr
    )
    server.run_admin("configure", "--name", "b", "--closes", "2020-01-01T12:00-12:00")
    assert (
        "closed at 2020-01-02 00:00:00 UTC"
        in server.run_client(token, *submit_command, exit_code=4).stderr
    )
    completed = server.run_admin(
        "configure", "--name", "b", "--closes", "2030-01-01T12:00", exit_code=2
    )
    assert "with its zone" in completed.stderr
    assert "another server" in server.run_admin("serve", exit_code=2).stderr
    server.stop()
    assert "cannot reach" in server.run_client(token, "benchmarks", exit_code=3).stderr


def test_rejected_import_leaves_data_directory_unchanged(server, tmp_path):
    files_before = sorted(server.data_directory.rglob("*"))
    for name, protocol, expected_message in [
        ("b", "depth", "already"),
        ("c", "imed-depth", "nothing to"),
    ]:
        flags = ["--name", name, "--protocol", protocol, tmp_path / "reference"]
        assert expected_message in server.run_admin("import", *flags, exit_code=2).stderr
    assert sorted(server.data_directory.rglob("*")) == files_before
    assert (
        "shares s0, s1 with b"
        in server.import_benchmark("c", "depth", tmp_path / "reference").stderr
    )


def test_admin_input_errors_are_reported_and_reversible(server, tmp_path):
    assert (
        "unknown command 'remvoe'" in run_program("endoeval-server", "remvoe", exit_code=2).stderr
    )
    assert "created the team 'Lba'" in server.run_admin("token", "--team", "Lba").stderr
    mistaken_flags = ["--member", "Lab", "--closes", "2020-01-01T00:00Z"]
    completed = server.import_benchmark("c", "depth", tmp_path / "reference", *mistaken_flags)
    assert "no team 'Lab' yet" in completed.stderr and "in the past" in completed.stderr
    assert "prediction file: s0/frame_0.npy" in completed.stdout
    server.run_admin("rename", "--team", "Lba", "--to", "Lab")
    assert server.run_admin("token", "--team", "Lab").stderr == ""
    server.run_admin("remove", "--name", "c")
    server.import_benchmark("c", "scared-depth", tmp_path / "reference")


def test_benchmark_lifecycle_from_import_to_reveal(tmp_path):
    with Server(tmp_path) as server:
        reference = write_depth_set(tmp_path / "ref", sequence_count=3)
        server.import_benchmark(
            "b", "scared-depth", reference, "--private", "s2", "--total-quota", 2
        )
        token = server.start().create_token("Lab")
        for error in (0.1, 0.2):
            server.submit_predictions(token, "b", write_depth_set(tmp_path / "out", error, 3))
        server.run_client(token, "edit", 2, "--final", "--method", "pick", "--rendering-fps", 30)
        assert "frame_2  64x48" in server.run_client("", "manifest", "b").stdout

        server.run_admin("rescore", "--name", "b", "--max-depth", 80)
        old_result, new_result = json.loads(server.run_admin("results", 1).stdout)["results"]
        assert (old_result["settings"]["max_depth"], new_result["settings"]["max_depth"]) == (
            150,
            80,
        )
        cases = server.run_admin(
            "leaderboard", "--name", "b", "--final", "--format", "cases"
        ).stdout
        assert cases.startswith("task,algorithm,case,value\nabs_rel,Lab,s2,0.")
        server.run_admin("reveal", "--name", "b", "--close-now")
        (entry,) = server.query_json("", "leaderboard", "b")["entries"]
        assert entry["method"] == "pick"
        assert entry["metrics"]["abs_rel"] == round(float(cases.split()[1].split(",")[3]), 4)

        server.run_admin("backup", tmp_path / "backup")
        server.run_admin("revoke", "--team", "Lab")
        server.run_client(token, "status", exit_code=4)
        assert "revoked" in server.run_admin("tokens").stdout
        audit_log = server.run_admin("audit").stdout
        assert all(
            action in audit_log for action in ("imported", "rescored", "revealed", "revoked")
        )


def test_login_over_tls_saves_token_for_that_server_only(server, tls_files, tmp_path):
    certificate, key = tls_files
    token = server.start("--tls-cert", certificate, "--tls-key", key).create_token("Lab")
    assert server.fetch_page("/", ssl.create_default_context(cafile=certificate))[0] == 200
    assert "requires --ca" in server.run_client(token, "benchmarks", exit_code=3).stderr

    login_env = {"XDG_CONFIG_HOME": str(tmp_path)}
    flags = ["--server", server.grpc_url, "--token", token, "--ca", certificate]
    run_program("endoeval", "login", *flags, env=login_env)
    assert stat.S_IMODE((tmp_path / "endoeval/login.json").stat().st_mode) == 0o600
    assert "10 of 10 left today" in run_program("endoeval", "status", env=login_env).stdout
    with Server(tmp_path / "other").start() as other_server:
        completed = run_program(
            "endoeval", "status", "--server", other_server.grpc_url, env=login_env, exit_code=4
        )
        # The saved token is not sent to a different server.
        assert "requires your team's token" in completed.stderr


def test_plaintext_is_rejected_on_non_loopback_addresses(server):
    """The server and the client both reject the address before they open a socket."""
    assert "--behind-proxy" in server.run_admin("serve", "--grpc", "0.0.0.0:0", exit_code=2).stderr
    assert "--behind-proxy" in server.run_admin("serve", "--http", "0.0.0.0:0", exit_code=2).stderr
    arguments = [
        "--server",
        f"http://0.0.0.0:{server.start().grpc_url.split(':')[-1]}",
        "--token",
        "t",
    ]
    assert "unencrypted" in run_program("endoeval", "benchmarks", *arguments, exit_code=2).stderr


def test_server_provides_health_reflection_and_metrics(server, predictions, api):
    server.submit_predictions(server.start().create_token("Lab"), "b", predictions)
    channel = api.create_channel(server)
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"  # SERVING
    call_reflection = channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    )
    assert b"endoeval.v1.Evaluation" in next(call_reflection(iter([b"\x3a\x00"])))  # list_services
    assert server.fetch_page("/readyz") == (200, b"ready\n")
    metrics = server.fetch_page("/metrics")[1].decode()
    assert 'endoeval_submissions{state="scored"} 1' in metrics
    assert 'endoeval_calls_total{method="Submit",code="OK"} 1' in metrics


def test_python_example_submits_and_prints_leaderboard(server, predictions, api):
    env = {
        "ENDOEVAL_SERVER": server.start().grpc_url,
        "ENDOEVAL_TOKEN": server.create_token("Snakes"),
    }
    env |= ENVIRONMENT | {"PYTHONPATH": str(api.directory)}
    command = [
        sys.executable,
        SOURCE_DIRECTORY / "examples/submit.py",
        "b",
        predictions,
        "from Python",
    ]
    assert "1 Snakes from Python" in subprocess.check_output(command, env=env, text=True)


def test_invalid_file_lists_are_rejected(server, api):
    stub, metadata = (
        api.create_stub(server.start()),
        api.make_auth_metadata(server.create_token("Lab")),
    )

    def make_file_list(name, file_count=1):
        return api.upload.FileList(benchmark="b", files=[{"name": name, "size": 1}] * file_count)

    for parts, expected_message in [
        ([make_file_list("s0/../../frame_0.npy")], "outside the predictions"),
        ([make_file_list("x" * 5000)], "maximum of 1000"),
        ([make_file_list("x", 100_000)] * 30, "maximum of 1000000 files"),
    ]:
        with pytest.raises(grpc.RpcError, match=expected_message):
            list(stub.BeginUpload(iter(parts), metadata=metadata))


def test_demo_prints_leaderboards_and_final_ranking_and_exits():
    command = [SOURCE_DIRECTORY / "examples/demo.sh", BUILD_DIRECTORY / "bin"]
    output = subprocess.check_output(command, env=ENVIRONMENT, text=True, timeout=600)
    assert output.count("   1  Team Sharp") == 2 and output.count("   4  Team Blurry") == 2
    assert output.count("baseline  Organisers") == 3 and "withheld until the reveal" in output
    assert re.findall(r"Team (\w+)", output.split("Final ranking")[1]) == [
        "Aster",
        "Birch",
        "Cedar",
    ]


@pytest.mark.parametrize(
    "archive",
    sorted((SOURCE_DIRECTORY / "tests/testdata").glob("*.tar.xz")),
    ids=lambda path: path.name,
)
def test_data_directory_of_each_format_version_is_readable(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    with Server(tmp_path) as server:
        assert "1 reference, 12 uploaded files and 2 results" in server.run_admin("verify").stdout
        # Submission 2 is queued in the archived database.
        server.start().run_client(server.create_token("second"), "status", 2, "--wait")
        entries = server.query_json("", "leaderboard", "kept")["entries"]
        assert [(entry["team"], entry["metrics"]["abs_rel"]) for entry in entries] == [
            ("first", 0.0444),
            ("second", 0.1217),
        ]
        assert "existing team 'first'" in server.run_admin("token", "--team", "F irst").stderr
        assert server.run_admin("teams").stdout.count("invited") == 2
        server.run_admin("export", tmp_path / "export", "--team", "first")
        assert len(list((tmp_path / "export/predictions/kept/1").rglob("*.*"))) == 6
