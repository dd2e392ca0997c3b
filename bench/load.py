"""Load tests against a temporary server on loopback.

Each scenario has a bounded request count and duration, prints its measurements, and fails if an
invariant is violated.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import re
import resource
import signal
import socket
import sqlite3
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.measure import measure_server
from tests.support.challenge import register_team, send_request, sign_in, write_depth_phase
from tests.support.postgres import PostgresServer
from tests.support.programs import Server, run_scorer, wait_for_exit
from tests.support.synthetic import make_depth, save_file, write_depth_set


def query_database(server: Server, statement: str) -> list[Any]:
    with contextlib.closing(sqlite3.connect(server.data_directory / "endoeval.sqlite")) as database:
        return database.execute(statement).fetchall()


def measure_page_milliseconds(server: Server, path: str) -> float:
    start_time = time.perf_counter()
    assert server.fetch_page(path)[0] == 200
    return 1000 * (time.perf_counter() - start_time)


def read_anonymous_rss_mib(pid: int) -> float:
    return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def benchmark_crash_recovery(root: Path, server: Server) -> None:
    """Sends SIGKILL 200 times to the server, worker or client, at random times in a submission."""
    shape, rng = (512, 640), random.Random(1)
    reference = write_depth_set(root / "ref", 0, 4, shape)
    server.import_benchmark(
        "b", "scared-depth", reference, "--daily-quota", 0, "--total-quota", 1000
    )
    token, predictions = (
        server.start().create_token("t"),
        write_depth_set(root / "out", 0.2, 4, shape),
    )
    kill_counts: Counter[str] = Counter()
    expected: list[float] = []
    while kill_counts.total() < 200:
        for i in range(12):  # Every file changes, so that each iteration uploads all of them.
            save_file(
                predictions / f"s{i // 3}/frame_{i % 3}.npy",
                make_depth(i, shape, 0.2 + len(expected) / 500),
            )
        expected.append(
            round(run_scorer("scared-depth", reference, predictions)["metrics"]["abs_rel"], 4)
        )
        command = ["submit", "b", predictions, "--method", "m", "--json"]
        client = server.start_client(token, *command)
        for target in rng.choices(["server", "worker", "client"], k=2):
            time.sleep(rng.uniform(0, 0.07))
            if client.poll() is not None or kill_counts.total() == 200:
                break
            kill_counts[target] += 1
            if target == "client":
                client.kill()
                client.communicate()
                client = server.start_client(token, *command)
            elif target == "server":
                server.stop(signal.SIGKILL)
                server.start()
            else:
                for children_file in Path(f"/proc/{server.process.pid}/task").glob("*/children"):
                    with contextlib.suppress(OSError):
                        for pid in children_file.read_text().split():
                            os.kill(int(pid), signal.SIGKILL)
        assert json.loads(wait_for_exit(client).stdout)["metrics"]["abs_rel"] == expected[-1]
    status = server.query_json(token, "status")
    assert [entry["metrics"]["abs_rel"] for entry in status["submissions"]] == expected
    assert status["benchmarks"][0]["quota"]["left_in_total"] == 1000 - len(expected)
    assert query_database(server, "SELECT count(*) FROM results") == [(len(expected),)]
    server.run_admin("verify")
    retried_count = len(query_database(server, "SELECT id FROM submissions WHERE attempt > 1"))
    print(
        f"crash-recovery: killed {dict(kill_counts)} over {len(expected)} submissions,"
        f" {retried_count} of them interrupted"
        " while being scored; each was scored once and charged once"
    )


def benchmark_concurrent_submissions(root: Path, server: Server) -> None:
    """100 teams each submit twice concurrently, with a quota of 1 and 500 idle connections."""
    shape = (256, 320)
    server.import_benchmark(
        "b", "scared-depth", write_depth_set(root / "ref", 0, 8, shape), "--total-quota", 1
    )
    prediction_sets = [
        write_depth_set(root / f"out{error}", error, 8, shape) for error in (0.2, 0.3)
    ]
    tokens = [server.create_token(f"team{i}") for i in range(100)]
    server.start()
    ports = [int(address.split(":")[-1]) for address in (server.http_url, server.grpc_url)]
    idle_connections = [socket.create_connection(("127.0.0.1", ports[i % 2])) for i in range(500)]
    # Latency is measured in a separate process, so that spawning the clients does not add to it.
    stop_event = multiprocessing.Event()
    latency_queue: Any = multiprocessing.SimpleQueue()

    def poll_leaderboard() -> None:
        latencies: list[float] = []
        while not stop_event.wait(0.005) and len(latencies) < 20_000:
            latencies.append(measure_page_milliseconds(server, "/b/b"))
        latency_queue.put(latencies)

    multiprocessing.Process(target=poll_leaderboard, daemon=True).start()
    start_time = time.perf_counter()
    with ThreadPoolExecutor(1, initializer=os.nice, initargs=(19,)) as low_priority_executor:
        # The clients inherit niceness 19. In production they do not share the server's CPUs.
        jobs = [
            (token, "submit", "b", predictions, "--method", "m")
            for token in tokens
            for predictions in prediction_sets
        ]
        clients = list(low_priority_executor.map(lambda job: server.start_client(*job), jobs))
    errors = [client.communicate(timeout=300)[1] for client in clients]
    stop_event.set()
    latencies = latency_queue.get()
    seconds = time.perf_counter() - start_time
    for connection in idle_connections:
        connection.close()
    assert Counter(client.returncode for client in clients) == {0: 100, 4: 100}, set(errors)
    assert len(server.query_json("", "leaderboard", "b")["entries"]) == 100
    assert query_database(server, "SELECT count(*) FROM submissions") == [(100,)]
    print(
        f"concurrent-submissions: 100 scored and 100 rejected in {seconds:.1f} s;"
        " the leaderboard page took"
        f" {statistics.median(latencies):.1f} ms at the median and"
        f" {statistics.quantiles(latencies, n=100)[-1]:.1f} ms at the 99th percentile,"
        f" of {len(latencies)} requests"
    )


def benchmark_concurrent_uploads(root: Path, server: Server) -> None:
    """20 teams upload 250 MB each concurrently, faster than the disk can write."""
    reference, predictions = (
        write_depth_set(root / str(error), error, 16, (1024, 1280)) for error in (0, 0.2)
    )
    server.import_benchmark("b", "scared-depth", reference)
    tokens = [server.create_token(f"team{i}") for i in range(20)]

    def submit_concurrently() -> None:
        for client in [
            server.start_client(token, "submit", "b", predictions, "--method", "m")
            for token in tokens
        ]:
            wait_for_exit(client)

    seconds, peak = measure_server(server.start().process.pid, submit_concurrently)
    print(f"concurrent-uploads: 20 x 250 MB in {seconds:.1f} s; server peak RSS {peak:.0f} MiB")


def benchmark_large_leaderboard(root: Path, server: Server) -> None:
    """1,000 teams submit sequentially. Reports memory growth, and then leaderboard latency."""
    server.import_benchmark("b", "scared-depth", write_depth_set(root / "ref", 0, 20))
    predictions = write_depth_set(root / "out", 0.2, 20)
    server.start()
    invalidated_latencies = []
    for team_count in range(1, 1001):
        for sequence in random.Random(team_count).sample(range(20), 5):
            save_file(
                predictions / f"s{sequence}/frame_0.npy",
                make_depth(3 * sequence, error=random.Random(team_count + sequence).random()),
            )
        server.submit_predictions(server.create_token(f"team{team_count}"), "b", predictions)
        if team_count in (100, 250, 500, 750, 1000):
            rss_values = (
                read_anonymous_rss_mib(pid) for pid in (server.process.pid, server.get_worker_pid())
            )
            print(
                "memory after {}: server {:.0f} MiB, worker {:.0f} MiB".format(
                    team_count, *rss_values
                ),
                flush=True,
            )
    cold_latency = measure_page_milliseconds(server, "/b/b")
    for attempt in range(10):
        server.run_admin("hide", 1, *["--undo"] * (attempt % 2))
        time.sleep(2)  # Until then the server would answer with the previous page.
        invalidated_latencies.append(measure_page_milliseconds(server, "/b/b"))
    cached_latency = statistics.median(
        measure_page_milliseconds(server, "/b/b") for _ in range(200)
    )
    assert len(server.query_json("", "leaderboard", "b")["entries"]) == 1000
    print(
        f"large-leaderboard: 1,000 entries; cached {cached_latency:.1f} ms;"
        f" after a change {statistics.median(invalidated_latencies):.0f} ms;"
        f" cold {cold_latency:.0f} ms"
    )


def benchmark_many_sequences(root: Path, server: Server) -> None:
    """Times the pages of three entries on 1,000 and 10,000 sequences, half of them private."""
    server.start()
    tokens = [server.create_token(f"team{i}") for i in range(3)]
    for sequence_count in (1000, 10_000):
        directories = [
            write_depth_phase(root / f"{sequence_count}/{error}", 1, error, sequence_count)
            for error in (0, 0.1, 0.2, 0.3)
        ]
        private_flags = [f"--private=s1_{i}" for i in range(0, sequence_count, 2)]
        for feedback in ("frames", "summary"):
            name = f"{feedback}-{sequence_count}"
            flags = ["--feedback", feedback, "--force", *private_flags]
            server.import_benchmark(name, "scared-depth", directories[0], *flags)
            for token, predictions in zip(tokens, directories[1:], strict=True):
                server.submit_predictions(token, name, predictions)
            entry_id = query_database(server, "SELECT max(id) FROM submissions")[0][0]
            for page, path in [("leaderboard", f"/b/{name}"), ("entry", f"/e/{entry_id}")]:
                first_latencies = []
                for _ in range(5):
                    server.stop()
                    server.start().fetch_page("/")  # Opens the references.
                    first_latencies.append(measure_page_milliseconds(server, path))
                later = statistics.median(measure_page_milliseconds(server, path) for _ in range(9))
                print(
                    f"many-sequences: {sequence_count:,} with --feedback {feedback}: {page} page"
                    f" {statistics.median(first_latencies):.0f} ms at first, then {later:.1f} ms",
                    flush=True,
                )
            server.stop()
            server.start()


def benchmark_worker_scaling(root: Path, _: Server) -> None:
    """Drains a queue of 30 submissions on PostgreSQL with 1 and 2 workers, on one core each."""
    shape, cores = (1024, 1280), sorted(os.sched_getaffinity(0))
    reference, predictions = (
        write_depth_set(root / str(error), error, 8, shape) for error in (0, 0.2)
    )
    for worker_count in range(1, min(2, len(cores)) + 1):
        with (
            PostgresServer() as postgres,
            Server(root / f"workers{worker_count}", postgres.url) as front_end,
        ):
            front_end.import_benchmark("b", "scared-depth", reference, "--feedback", "sequences")
            token = front_end.start("--workers", 0).create_token("t")
            for scale in range(1, 31):  # Only --scale differs, so the files are uploaded once.
                front_end.submit_predictions(token, "b", predictions, "--no-wait", "--scale", scale)
            start_time, workers = time.perf_counter(), []
            for core in cores[:worker_count]:
                os.sched_setaffinity(0, {core})
                workers.append(front_end.start_worker())
            os.sched_setaffinity(0, cores)
            for submission_id in (30, 29):
                front_end.run_client(token, "status", submission_id, "--wait")
            rate = 30 / (time.perf_counter() - start_time)
            for worker in workers:
                worker.terminate()
                wait_for_exit(worker)
        print(
            f"worker-scaling: {worker_count} on PostgreSQL:"
            f" {rate:.1f} submissions/s of 24 depth frames"
        )


CHALLENGE_TASK = """
[[tasks]]
name = "t{seed}"
protocol = "scared-depth"
rank_by = {rank_by}
phases = [{{ name = "validation", reference = "ref{seed}" }}]
"""


def run_challenge(root: Path, server: Server, database_name: str) -> None:
    team_count, seeds, sequence_count = 500, (1, 2, 3), 10
    text = 'name = "c"\nregistration = "open"\n'
    for seed in seeds:
        write_depth_phase(root / f"ref{seed}", seed, 0, sequence_count)
        rank_by = ["abs_rel", "rmse"] if seed == 1 else ["abs_rel"]
        text += CHALLENGE_TASK.format(seed=seed, rank_by=rank_by)
        for team in range(team_count):
            error = random.Random(3 * team + seed).uniform(0.05, 0.5)
            write_depth_phase(root / f"out/{team}/{seed}", seed, error, sequence_count)
    (root / "challenge.toml").write_text(text)
    server.run_admin("apply", root / "challenge.toml")
    server.start("--form-rate", 2 * team_count)

    def run_team(team: int) -> str:
        token = register_team(server, f"team{team}")
        for seed in seeds:
            server.submit_predictions(token, f"c-t{seed}-validation", root / f"out/{team}/{seed}")
        return token

    cookie = sign_in(server, run_team(0))
    paths = ["/", "/c/c", "/c/c/register", "/team", "/e/1", "/b/c-t1-validation/submit"]
    paths += [f"/b/c-t{seed}-validation" for seed in seeds]
    stop_event = multiprocessing.Event()
    latency_queue: Any = multiprocessing.SimpleQueue()

    def poll_pages() -> None:
        rng = random.Random(0)
        latencies: list[tuple[str, int, float]] = []
        while not stop_event.wait(0.01) and len(latencies) < 100_000:
            path, start_time = rng.choice(paths), time.perf_counter()
            status = send_request(server, path, Cookie=cookie).status
            latencies.append((path, status, 1000 * (time.perf_counter() - start_time)))
        latency_queue.put(latencies)

    multiprocessing.Process(target=poll_pages, daemon=True).start()
    start_time = time.perf_counter()
    # The clients inherit niceness 19. In production they do not share the server's CPUs.
    with ThreadPoolExecutor(16, initializer=os.nice, initargs=(19,)) as executor:
        list(executor.map(run_team, range(1, team_count)))
    seconds = time.perf_counter() - start_time
    stop_event.set()
    latencies = latency_queue.get()
    assert {status for _, status, _ in latencies} == {200}
    overall = server.query_json("", "challenge", "c")["overall"]
    assert [len(row["task_ranks"]) for row in overall] == [len(seeds)] * team_count
    print(f"challenge on {database_name}: {team_count} teams in {seconds:.1f} s")
    print(f"  load average: {os.getloadavg()[0]:.1f} on {len(os.sched_getaffinity(0))} cores")
    for name in ("all pages", *paths):
        values = [value for path, _, value in latencies if name in ("all pages", path)]
        print(
            f"  {name}: {statistics.median(values):.1f} ms at the median and"
            f" {statistics.quantiles(values, n=100, method='inclusive')[-1]:.1f} ms"
            f" at the 99th percentile, of {len(values)} requests"
        )


def benchmark_challenge(root: Path, server: Server) -> None:
    """500 teams, 16 at a time, register and submit to three tasks, while one user reads pages."""
    run_challenge(root, server, "SQLite")
    server.stop()
    with PostgresServer() as postgres, Server(root / "postgres", postgres.url) as front_end:
        run_challenge(root / "postgres", front_end, "PostgreSQL")


def main() -> None:
    scenarios = {
        "crash-recovery": benchmark_crash_recovery,
        "concurrent-submissions": benchmark_concurrent_submissions,
        "concurrent-uploads": benchmark_concurrent_uploads,
        "large-leaderboard": benchmark_large_leaderboard,
        "many-sequences": benchmark_many_sequences,
        "worker-scaling": benchmark_worker_scaling,
        "challenge": benchmark_challenge,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", choices=list(scenarios))
    selected_name = parser.parse_args().scenario
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 8192), hard_limit))
    for name, scenario in scenarios.items():
        if selected_name in (None, name):
            with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server:
                scenario(Path(directory), server)


if __name__ == "__main__":
    main()
