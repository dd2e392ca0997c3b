"""Times `endoeval submit` on a slow link, beside a plain TCP transfer of the same files.

It shapes the loopback interface of a network namespace of its own, with unshare and tc.
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.commands import CASES, TASKS, Case
from tests.support.programs import Server, wait_for_exit

CASE_NAMES = ("depth, float32", "views, PNG from Pillow", "robustness, 11 conditions")
# Less than this follows an upload: the request that submits it, and the result.
TRAILING_BYTE_COUNT = 1 << 18


def read_sent_byte_count() -> int:
    return int(Path("/proc/net/dev").read_text().split("lo:")[1].split()[8])


def measure_transfer_seconds(directory: Path) -> float:
    def receive_bytes(listener: socket.socket) -> None:
        with listener.accept()[0] as connection:
            while connection.recv(1 << 20):
                pass

    start_time = time.perf_counter()
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        pool.submit(receive_bytes, listener)
        with socket.create_connection(listener.getsockname()) as connection:
            for path in filter(Path.is_file, directory.rglob("*")):
                connection.sendall(path.read_bytes())
    return time.perf_counter() - start_time


def measure_submission(server: Server, team: str, predictions: Path) -> tuple[float, float]:
    """Returns the total seconds, and the seconds from the upload's last byte to the score."""
    token, start_time = server.create_token(team), time.perf_counter()
    client = server.start_client(token, "submit", "b", predictions, "--method", "m")
    samples = []
    while client.poll() is None:
        samples.append((time.perf_counter(), read_sent_byte_count()))
        time.sleep(0.005)
    end_time = time.perf_counter()
    wait_for_exit(client)
    threshold = read_sent_byte_count() - TRAILING_BYTE_COUNT
    last_byte_time = max(sample_time for sample_time, count in samples if count < threshold)
    return end_time - start_time, end_time - last_byte_time


def benchmark_case(case: Case, root: Path, rates: list[str]) -> None:
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(case.write_frame, root), range(case.frame_count)))
    os.sync()
    with Server(root / "server") as server:
        server.import_benchmark("b", *TASKS[case.task][0], root / "ref")
        server.start()
        for rate in rates:
            shaping = f"tc qdisc replace dev lo root tbf rate {rate} burst 256kb latency 50ms"
            subprocess.run(shaping.split(), check=True)
            transfer_seconds = measure_transfer_seconds(root / "out")
            total_seconds, delay = measure_submission(server, rate, root / "out")
            cells = " | ".join(f"{value:.2f}" for value in (transfer_seconds, total_seconds, delay))
            print(f"| {case.name} | {rate} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rates", default="1gbit,100mbit")
    options = parser.parse_args()
    namespace = os.readlink("/proc/self/ns/net")
    if os.environ.setdefault("ORIGINAL_NETWORK_NAMESPACE", namespace) == namespace:
        command = [sys.executable, "-m", "bench.link", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", *command])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    print("| job | link | plain TCP (s) | submit (s) | last byte to score (s) |")
    print("| --- | --- | ---: | ---: | ---: |")
    for case in (case for case in CASES if case.name in CASE_NAMES):
        with tempfile.TemporaryDirectory() as directory:
            benchmark_case(case, Path(directory), options.rates.split(","))


if __name__ == "__main__":
    main()
