"""Fault injection: SIGKILL, full disks, failed syncs, and decoders that crash or hang.

bench/load.py sends SIGKILL at random times.
"""

import contextlib
import os
import signal
import socket
import sqlite3
import threading
from pathlib import Path

import grpc
import numpy as np
import pytest

from tests.support.programs import Server, wait_for_exit, wait_until
from tests.support.synthetic import make_depth, save_file, write_marked_depth_set

LARGE_SHAPE = (1500, 2000)


def query_database(server, statement):
    with contextlib.closing(sqlite3.connect(server.data_directory / "endoeval.sqlite")) as database:
        return database.execute(statement).fetchall()


def assert_scored_once(server, token):
    assert query_database(server, "SELECT count(*) FROM results") == [(1,)]
    assert server.query_json(token, "benchmarks")["benchmarks"][0]["quota"]["left_in_total"] == 99
    assert "intact" in server.run_admin("verify").stdout


@pytest.mark.parametrize("killed_process", ["client", "server"])
def test_upload_resumes_after_sigkill(killed_process, tmp_path, faults):
    stack = np.stack([make_depth(1, LARGE_SHAPE)] * 8)
    with Server(tmp_path) as server:
        server.import_benchmark("b", "depth", save_file(tmp_path / "gt.npy", stack[:, ::2, ::2]))
        token = server.start(env=faults.environment).create_token("t")
        (faults.directory / "slow").touch()
        command = ["submit", "b", save_file(tmp_path / "out.npy", stack), "--method", "m"]
        client = server.start_client(token, *command)
        wait_until(lambda: query_database(server, "SELECT * FROM blobs WHERE received < size"))
        if killed_process == "client":
            client.kill()
            wait_for_exit(client, -signal.SIGKILL)
            (faults.directory / "slow").unlink()
            client = server.start_client(token, *command)
        else:
            server.stop(signal.SIGKILL)
            server.start()
        assert "the server already has" in wait_for_exit(client).stderr
        assert_scored_once(server, token)


@pytest.mark.parametrize("killed_process", ["worker", "server"])
def test_running_job_is_scored_once_after_sigkill(killed_process, server, tmp_path, faults):
    token = server.start(env=faults.environment).create_token("t")
    client = server.start_client(
        token,
        "submit",
        "b",
        write_marked_depth_set(tmp_path / "out", b"HANG-HERE"),
        "--method",
        "m",
    )
    wait_until(lambda: query_database(server, "SELECT * FROM submissions WHERE attempt = 1"))
    worker_pid = server.get_worker_pid()
    if killed_process == "worker":
        os.kill(worker_pid, signal.SIGKILL)
        wait_until(lambda: query_database(server, "SELECT * FROM submissions WHERE attempt = 2"))
        worker_pid = server.get_worker_pid()
    server.stop(signal.SIGKILL)
    # The worker exits when its server does.
    wait_until(lambda: not Path(f"/proc/{worker_pid}/exe").exists())
    server.start()  # Without fault injection.
    assert "Abs Rel" in wait_for_exit(client).stdout
    assert_scored_once(server, token)


def test_sigterm_lets_running_job_finish(server, predictions, faults):
    (faults.directory / "thread").touch()
    token = server.start(env=faults.environment).create_token("t")
    os.kill(server.get_worker_pid(), signal.SIGSTOP)
    client = server.start_client(token, "submit", "b", predictions, "--method", "m")
    wait_until(lambda: server.read_events("accepted"))
    assert "queued at position 1" in server.run_client(token, "status").stdout
    assert (
        "--timeout"
        in server.run_client(token, "status", 1, "--wait", "--timeout", 0.2, exit_code=3).stderr
    )
    server.process.terminate()
    wait_until(lambda: server.fetch_page("/readyz")[0] == 503)
    server.process.terminate()  # A second SIGTERM has no effect.
    os.kill(server.get_worker_pid(), signal.SIGCONT)
    server.stop()
    assert query_database(server, "SELECT count(*) FROM submissions WHERE state = 1") == [(0,)]
    server.start()
    wait_for_exit(client)
    assert_scored_once(server, token)


@pytest.mark.parametrize("marker", [b"CRASH-HERE", b"HANG-HERE"])
def test_decoder_crash_or_hang_fails_only_that_submission(
    marker, server, predictions, tmp_path, faults
):
    token = server.start("--stall-timeout", 1, env=faults.environment).create_token("t")
    completed = server.run_client(
        token,
        "submit",
        "b",
        write_marked_depth_set(tmp_path / "bad", marker),
        "--method",
        "m",
        exit_code=3,
    )
    assert "in 3 attempts; the quota was refunded" in completed.stderr
    server.submit_predictions(token, "b", predictions)
    assert_scored_once(server, token)
    assert len(server.read_events("worker_ended")) == 3


@pytest.mark.parametrize(
    ("fault", "expected_message"), [("full", "disk is full"), ("sync", "cannot sync")]
)
def test_disk_error_is_reported_and_leaves_no_partial_state(
    fault, expected_message, server, predictions, faults
):
    token = server.start(env=faults.environment).create_token("t")
    (faults.directory / fault).touch()
    assert (
        expected_message
        in server.run_client(token, "submit", "b", predictions, "--method", "m", exit_code=3).stderr
    )
    assert query_database(server, "SELECT * FROM blobs") == []
    assert server.fetch_page("/b/b")[0] == 200
    (faults.directory / fault).unlink()
    server.submit_predictions(token, "b", predictions)
    assert_scored_once(server, token)


def test_idle_connections_time_out_and_streams_per_team_are_limited(server, api):
    token = server.start("--idle-timeout", 2).create_token("t")
    stub, finished = api.create_stub(server), threading.Event()
    idle_requests = iter(lambda: finished.wait(), True)
    streams = [
        stub.Upload.future(idle_requests, metadata=api.make_auth_metadata(token)) for _ in range(17)
    ]
    ports = [int(address.split(":")[-1]) for address in (server.http_url, server.grpc_url)]
    for connection in [socket.create_connection(("127.0.0.1", port), 60) for port in ports]:
        with connection, contextlib.suppress(ConnectionResetError):
            while connection.recv(4096):
                pass
    status_codes = [stream.code() for stream in streams]
    finished.set()
    assert status_codes.count(grpc.StatusCode.CANCELLED) == 16
    assert status_codes.count(grpc.StatusCode.UNAVAILABLE) == 1
