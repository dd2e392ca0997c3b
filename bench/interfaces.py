"""Times every command and page once, with peak memory, at three sizes.

Frames are 32x24, so that per-pixel work does not hide the costs that grow with the frame count and
the entry count. Together, the client's commands call every RPC.
"""

import argparse
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from bench.measure import Measurement, measure_command, measure_server, read_and_reset_peak_rss
from tests.support.programs import Server, run_program
from tests.support.synthetic import make_depth, save_file, write_depth_set

NamedMeasurements = Iterator[tuple[str, Measurement]]
# (sequence_count, frame_count per sequence) of the benchmark `many-frames`, and team_count of the
# benchmark `many-entries`, in which each team has three entries.
SIZES = {"small": (2, 3, 1), "medium": (20, 200, 100), "large": (200, 200, 1000)}
SHAPE = (24, 32)


def measure_offline_commands(root: Path) -> NamedMeasurements:
    score_command: list[Any] = ["endoeval-score", "--protocol", "depth", root / "ref"]
    for subdirectory in ("base", "new"):
        (root / f"{subdirectory}.json").write_text(
            run_program(*score_command, root / subdirectory, "--json").stdout
        )
    flag_sets: dict[str, list[Any]] = {
        "": [],
        " --json --csv": ["--json", "--csv", root / "frames.csv"],
        " --report": ["--report", root / "report.html"],
        " --cache, miss": ["--cache", root / "cache"],
        " --cache, hit": ["--cache", root / "cache"],
        " --baseline": ["--baseline", root / "new.json"],
    }
    for name, flags in flag_sets.items():
        yield "score" + name, measure_command(*score_command, root / "new", *flags)
    yield "compare", measure_command("endoeval", "compare", root / "new.json", root / "base.json")


def populate_leaderboard(root: Path, server: Server, team_count: int) -> None:
    server.import_benchmark(
        "many-entries", "scared-depth", write_depth_set(root / "entry_reference", 0, 20, SHAPE)
    )
    prediction_sets = [
        write_depth_set(root / f"entry{i}", 0.1 + i / 20, 20, SHAPE) for i in range(7)
    ]

    def submit_entries(team_index: int) -> None:
        token = server.create_token(f"team{team_index}")
        for entry_index in range(3):
            server.submit_predictions(
                token,
                "many-entries",
                prediction_sets[(team_index + entry_index) % len(prediction_sets)],
            )

    submit_entries(0)  # Runs first, so that team0 owns submissions 1 to 3.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(submit_entries, range(1, team_count)))


def measure_client_commands(root: Path, server: Server) -> NamedMeasurements:
    env = {"ENDOEVAL_SERVER": server.grpc_url, "ENDOEVAL_TOKEN": server.create_token("team0")}
    env["XDG_CONFIG_HOME"] = str(root)
    commands: dict[str, list[Any]] = {
        "submit --check": ["submit", "many-frames", root / "new", "--check"],
        "submit": ["submit", "many-frames", root / "base", "--method", "m"],
        "submit, duplicate": ["submit", "many-frames", root / "base", "--method", "m"],
        "login": ["login"],
        "benchmarks": ["benchmarks"],
        "manifest": ["manifest", "many-frames"],
        "status": ["status"],
        "status ID": ["status", 1],
        "history": ["history", "many-entries"],
        "edit": ["edit", 1, "--final"],
        "leaderboard": ["leaderboard", "many-entries"],
    }
    server_pids = [server.process.pid, server.get_worker_pid()]
    for name, arguments in commands.items():
        for pid in server_pids:
            read_and_reset_peak_rss(pid)
        seconds, client_peak = measure_command("endoeval", *arguments, env=env)
        yield name, (seconds, max(client_peak, *map(read_and_reset_peak_rss, server_pids)))


def measure_pages(server: Server) -> NamedMeasurements:
    def fetch_page(path: str) -> None:
        assert server.fetch_page(path)[0] == 200, path

    submission_id = server.query_json("", "leaderboard", "many-frames")["entries"][0]["submission"]
    leaderboards = [f"/b/many-entries{suffix}" for suffix in ("", ".json", ".csv", ".tex")]
    pages = ["/", *leaderboards, "/b/many-frames/submit"]
    for name in [*pages, "/e/ID", "/e/1/history", "/metrics", "/readyz", "/download/endoeval"]:
        path = name.replace("ID", str(submission_id))
        yield name, measure_server(server.process.pid, partial(fetch_page, path))


def measure_admin_commands(root: Path, server: Server) -> NamedMeasurements:
    commands: list[list[Any]] = [
        *[[name] for name in ("benchmarks", "submissions", "tokens", "audit", "verify")],
        ["token", "--team", "new-team"],
        ["rename", "--team", "new-team", "--to", "renamed-team"],
        ["revoke", "--team", "renamed-team"],
        ["configure", "--name", "many-entries", "--title", "Many entries"],
        ["hide", 2],
        ["results", 1],
        ["leaderboard", "--name", "many-entries", "--format", "cases"],
        ["rescore", "--name", "many-entries", "--max-depth", 90],
        ["reveal", "--name", "many-entries", "--close-now"],
        ["backup", root / "backup"],
        ["remove", "--name", "many-entries", "--force"],
    ]
    for arguments in commands:
        yield (
            "server " + arguments[0],
            measure_command("endoeval-server", *arguments, "--data", server.data_directory),
        )
    restore_arguments = ["restore", "--data", root / "restored", root / "backup"]
    yield "server restore", measure_command("endoeval-server", *restore_arguments)


def measure_all(
    root: Path, sequence_count: int, frame_count: int, team_count: int
) -> NamedMeasurements:
    for i in range(sequence_count * frame_count):
        for subdirectory, error in (("ref", 0), ("base", 0.2), ("new", 0.21)):
            name = f"{subdirectory}/s{i // frame_count:03d}/{i % frame_count}.npy"
            save_file(root / name, make_depth(i, SHAPE, error))
    yield from measure_offline_commands(root)
    with Server(root / "server") as server:
        command: list[Any] = ["endoeval-server", "import", "--data", server.data_directory]
        command += ["--name", "many-frames", "--protocol", "depth", "--feedback", "frames"]
        yield "server import", measure_command(*command, root / "ref")
        populate_leaderboard(root, server.start(), team_count)
        yield from measure_client_commands(root, server)
        yield from measure_pages(server)
        yield from measure_admin_commands(root, server)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", nargs="?", choices=list(SIZES))
    selected_size = parser.parse_args().size
    columns = {}
    for name, size in SIZES.items():
        if selected_size in (None, name):
            with tempfile.TemporaryDirectory() as directory:
                columns[name] = dict(measure_all(Path(directory), *size))
    print("| ms (MiB) |", " | ".join(columns), "|\n| --- |" + " ---: |" * len(columns))
    for row in next(iter(columns.values())):
        cells = (
            f"{1000 * column[row][0]:.0f} ({column[row][1]:.0f})" for column in columns.values()
        )
        print(f"| {row} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
