"""Multiple front ends and workers on PostgreSQL, and the example proxy configuration on nginx."""

import contextlib
import json
import os
import signal
import ssl
import subprocess
from collections import Counter

import pytest

from tests.support.postgres import PostgresServer, find_free_port
from tests.support.programs import SOURCE_DIRECTORY, Server, run_program, wait_for_exit, wait_until
from tests.support.synthetic import save_file, write_depth_set, write_marked_depth_set


@pytest.fixture
def postgres():
    with PostgresServer() as database:
        yield database


def test_server_unit_tests_pass_on_postgresql(postgres):
    suites = "--gtest_filter=SubmissionTest.*:QueueTest.*:LeaderboardTest.*:MaintenanceTest.*"
    suites += ":StandingsTest.*:TeamTest.*"
    completed = run_program("unit-tests", suites, env={"ENDOEVAL_TEST_DATABASE": postgres.url})
    assert "LeaderboardTest" in completed.stdout and "[  PASSED  ]" in completed.stdout


def test_two_front_ends_enforce_quota_and_recover_job_of_killed_worker(postgres, tmp_path, faults):
    with contextlib.ExitStack() as stack:
        front_ends = [stack.enter_context(Server(tmp_path, postgres.url)) for _ in range(2)]
        front_ends[0].import_benchmark(
            "b", "scared-depth", write_depth_set(tmp_path / "ref"), "--total-quota", 2
        )
        tokens = [front_ends[0].create_token(f"team{i}") for i in range(6)]
        prediction_sets = [write_marked_depth_set(tmp_path / "0", b"HANG-HERE")]
        prediction_sets += [write_depth_set(tmp_path / str(i), i / 10) for i in (1, 2)]
        for front_end in front_ends:
            front_end.start("--workers", 0)

        # The first worker hangs in its job, and SIGKILL prevents it from requeueing that job.
        hung_worker = stack.enter_context(front_ends[0].start_worker(env=faults.environment))
        blocked_client = front_ends[0].start_client(
            tokens[0], "submit", "b", prediction_sets[0], "--method", "m"
        )
        wait_until(lambda: "running" in front_ends[1].run_admin("submissions").stdout)
        workers = [stack.enter_context(front_ends[0].start_worker()) for _ in range(2)]
        stack.callback(lambda: [worker.terminate() for worker in workers])
        hung_worker.kill()
        clients = [
            front_ends[i % 2].start_client(token, "submit", "b", predictions, "--method", "m")
            for token in tokens[1:]
            for i, predictions in enumerate(prediction_sets)
        ]
        for client in clients:
            client.communicate(timeout=300)
        assert Counter(client.returncode for client in clients) == {0: 10, 4: 5}
        wait_for_exit(blocked_client)  # Completes after the job's lease expires.
        submissions = json.loads(front_ends[1].run_admin("submissions", "--json").stdout)[
            "submissions"
        ]
        assert [entry["state"] for entry in submissions] == ["SCORED"] * 11
        assert "11 results" in front_ends[1].run_admin("verify").stdout
        assert front_ends[0].query_json("", "leaderboard", "b") == front_ends[1].query_json(
            "", "leaderboard", "b"
        )


def test_installation_migrates_to_postgresql_and_survives_database_crash(
    postgres, server, predictions, tmp_path
):
    token = server.start().create_token("early")
    expected = server.submit_predictions(token, "b", predictions)
    move_command = ["move", "--database", postgres.url]
    assert "stop the server" in server.run_admin(*move_command, exit_code=2).stderr
    server.stop()
    assert "move" in server.run_admin("verify", "--database", postgres.url, exit_code=2).stderr
    server.run_admin(*move_command)
    # Without --database, `serve` must not create an empty SQLite database.
    assert "--database" in server.run_admin("serve", exit_code=2).stderr

    with Server(tmp_path, postgres.url).start() as migrated:
        assert migrated.submit_predictions(token, "b", predictions) == expected
        late_token = migrated.create_token("late")
        os.kill(migrated.get_worker_pid(), signal.SIGSTOP)
        client = migrated.start_client(late_token, "submit", "b", predictions, "--method", "m")
        wait_until(lambda: "queued" in migrated.run_admin("submissions").stdout)
        postgres.stop_immediately()
        os.kill(migrated.get_worker_pid(), signal.SIGCONT)
        assert migrated.fetch_page("/readyz")[0] == 503
        postgres.start()
        wait_for_exit(client)
        assert [
            entry["submission"] for entry in migrated.query_json("", "leaderboard", "b")["entries"]
        ] == [1, 2]
        assert migrated.read_events("worker_ended") == []
        migrated.run_admin("backup", tmp_path / "backup/data")
    assert "late" in Server(tmp_path / "backup").run_admin("leaderboard", "--name", "b").stdout


def test_workers_flag_starts_multiple_workers(server, predictions):
    server.start("--workers", 3).submit_predictions(server.create_token("t"), "b", predictions)
    assert len(server.read_events("worker_started")) == 3


def test_example_proxy_serves_grpc_and_http_on_one_port(server, tls_files, tmp_path):
    port, (chain, key) = find_free_port(), tls_files
    example_config = (SOURCE_DIRECTORY / "deploy/nginx.conf").read_text()
    for old, new in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/endoeval/tls/chain.pem": chain,
        "/etc/endoeval/tls/key.pem": key,
        "127.0.0.1:50051": server.start().grpc_url.split("//")[1],
        "127.0.0.1:8080": server.http_url.split("//")[1],
    }.items():
        example_config = example_config.replace(old, str(new))
    temp_path_kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    test_directives = "access_log off;" + "".join(
        f"{kind}_temp_path {kind};" for kind in temp_path_kinds
    )
    main_config = "daemon off; master_process off; pid pid; events {}"
    main_config += f" http {{ {test_directives}\n{example_config} }}"
    config_path = save_file(tmp_path / "nginx.conf", main_config.encode())
    with subprocess.Popen(
        ["/usr/sbin/nginx", "-p", tmp_path, "-c", config_path, "-e", "stderr"]
    ) as nginx:
        try:
            proxy = Server(tmp_path)
            proxy.grpc_url = proxy.http_url = f"https://127.0.0.1:{port}"
            large_predictions = write_depth_set(tmp_path / "out", 0.2, shape=(192, 256))
            assert proxy.submit_predictions(
                server.create_token("t"), "b", large_predictions, "--ca", chain
            )["metrics"]
            ssl_context = ssl.create_default_context(cafile=chain)
            assert proxy.fetch_page("/b/b", ssl_context) == server.fetch_page("/b/b")
            assert proxy.fetch_page("/metrics", ssl_context)[0] == 404
        finally:
            nginx.terminate()
