"""Times a synthetic robustness submission of SCARED-C's size (15 GB), and one of a tenth of it."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.measure import measure_command, read_and_reset_peak_rss
from tests.support.programs import Server
from tests.support.synthetic import add_holes, make_depth, save_file

CORRUPTIONS = [f"c{i}" for i in range(16)]
PROTOCOL_FLAGS = ["--protocol", "scared-robustness", "--corruptions", ",".join(CORRUPTIONS)]
KIND_FLAGS = ["--kind", "inverse-depth"]


def write_inputs(root: Path, frame_count: int, use_stacks: bool) -> None:
    """All files differ, so that deduplication skips no upload."""
    for i in range(frame_count):
        save_file(root / f"ref/{i:05d}.npy", add_holes(make_depth(i, (1024, 1280))))
    clean = np.stack([70 / make_depth(i, (256, 320), 0.3) for i in range(frame_count)])
    conditions = ["clean"] + [
        f"{corruption}/{severity}" for corruption in CORRUPTIONS for severity in range(1, 6)
    ]
    for condition_index, condition in enumerate(conditions):
        values = clean + np.float32(condition_index / 300)
        if use_stacks:
            save_file(root / f"out/{condition}.npy", values)
        for i in range(0 if use_stacks else frame_count):
            save_file(root / f"out/{condition}/{i:05d}.npy", values[i])
    os.sync()


def run_benchmark(root: Path, frame_count: int, use_stacks: bool, run_count: int) -> None:
    write_inputs(root, frame_count, use_stacks)
    reference, predictions = root / "ref", root / "out"
    offline_measurements = sorted(
        measure_command("endoeval-score", *PROTOCOL_FLAGS, *KIND_FLAGS, reference, predictions)
        for _ in range(run_count)
    )
    with Server(root / "server") as server:
        server.run_admin("import", "--name", "b", *PROTOCOL_FLAGS, reference)
        env = {
            "ENDOEVAL_TOKEN": server.create_token("t"),
            "ENDOEVAL_SERVER": server.start().grpc_url,
        }
        submit_seconds, client_peak = measure_command(
            "endoeval", "submit", "b", predictions, "--method", "m", *KIND_FLAGS, env=env
        )
        time.sleep(0.1)  # The worker logs attempt_ended after it stores the result.
        scoring_seconds = server.read_events("attempt_ended")[0]["milliseconds"] / 1000
        peaks = (
            client_peak,
            read_and_reset_peak_rss(server.process.pid),
            read_and_reset_peak_rss(server.get_worker_pid()),
        )
    (min_seconds, peak), (max_seconds, _) = offline_measurements[0], offline_measurements[-1]
    print(
        f"{frame_count} frames: offline {min_seconds:.2f} to {max_seconds:.2f} s in {peak:.0f} MiB;"
        f" submit {submit_seconds:.2f} s, {scoring_seconds:.2f} s of it scoring;"
        " client {:.0f}, server {:.0f}, worker {:.0f} MiB".format(*peaks),
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", action="store_true", help="write one file per frame, not stacks")
    parser.add_argument("--frames", type=int, nargs="+", default=[55, 551])
    parser.add_argument("--runs", type=int, default=5, help="run count of the offline scorer")
    options = parser.parse_args()
    for frame_count in options.frames:
        with tempfile.TemporaryDirectory() as directory:
            run_benchmark(Path(directory), frame_count, not options.files, options.runs)


if __name__ == "__main__":
    main()
