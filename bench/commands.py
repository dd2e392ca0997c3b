"""Times commands from input files to printed score, and compares them with bench/numpy_scorer.py.

The inputs are synthetic, unless --frames names a directory of images.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from typing import Any

os.environ["OPENCV_IO_ENABLE_OPENEXR"] = "1"
import cv2  # noqa: E402
import numpy as np  # noqa: E402

from tests.support.programs import SOURCE_DIRECTORY, Server, run_scorer  # noqa: E402
from tests.support.synthetic import (  # noqa: E402
    add_holes,
    make_depth,
    make_image,
    make_matches,
    make_trajectory,
    save_file,
    write_rig,
)

FULL_SHAPE, HALF_SHAPE, QUARTER_SHAPE = (1024, 1280), (512, 640), (256, 320)
ODD_SHAPE = (1021, 1079)
# For each task: the protocol with its flags, and the metric that bench/numpy_scorer.py prints.
TASKS = {
    "depth": (["scared-depth"], "abs_rel"),
    "views": (["nvs"], "ssim"),
    "robustness": (["scared-robustness", "--corruptions", "dark,smoke"], "corrupted_abs_rel"),
    "pose": (["imed-pose"], "ate"),
    "matching": (["imed-matching"], "inlier_rate"),
}


def save_frame(path: Path, value: Any, use_opencv: bool = False) -> None:
    if use_opencv or path.suffix in (".exr", ".pfm"):
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), value)
    else:
        save_file(path, value)


def write_depth_frame(
    root: Path,
    index: int,
    shape: Any = FULL_SHAPE,
    extension: str = "npy",
    dtype: str = "f4",
    gain: float = 1,
    hole_threshold: float = 0.6,
) -> None:
    save_frame(root / f"ref/{index:05d}.npy", add_holes(make_depth(index, shape), hole_threshold))
    save_frame(
        root / f"out/{index:05d}.{extension}", (gain * make_depth(index, shape, 0.3)).astype(dtype)
    )


def write_view_frame(
    root: Path,
    index: int,
    shape: Any = FULL_SHAPE,
    extension: str = "png",
    use_opencv: bool = False,
) -> None:
    for subdirectory, error in (("ref", 0), ("out", 0.1)):
        save_frame(
            root / f"{subdirectory}/{index:05d}.{extension}",
            make_image(index, shape, error),
            use_opencv,
        )


def write_user_frame(paths: list[Path], root: Path, index: int) -> None:
    path = paths[index % len(paths)]
    save_frame(root / f"ref/{index:05d}{path.suffix}", path.read_bytes())
    save_frame(
        root / f"out/{index:05d}.png", np.roll(cv2.imread(str(path))[..., ::-1], 1 + index, 1)
    )


def write_robustness_frame(root: Path, index: int) -> None:
    save_frame(root / f"ref/{index:05d}.npy", add_holes(make_depth(index, FULL_SHAPE)))
    corrupted = [
        f"{corruption}/{severity}" for corruption in ("dark", "smoke") for severity in range(1, 6)
    ]
    for condition_index, condition in enumerate(["clean", *corrupted]):
        save_frame(
            root / f"out/{condition}/{index:05d}.npy",
            make_depth(index, QUARTER_SHAPE, 0.2 + 0.02 * condition_index),
        )


def write_trajectory(root: Path, index: int, row_count: int = 200) -> None:
    for subdirectory, error in (("ref", 0), ("out", 0.3 + 0.01 * index)):
        save_frame(
            root / f"{subdirectory}/s{index:03d}/pose.txt", make_trajectory(row_count, error)
        )


def write_matches(root: Path, index: int, match_count: int = 2000, extension: str = "npy") -> None:
    if index == 0:
        write_rig(root / "ref", FULL_SHAPE)
    save_frame(root / f"ref/endoscope1/L/{index:05d}.png", np.zeros((1, 1), "u1"))
    rows = make_matches(match_count, 10 + index / 100, FULL_SHAPE)
    rows[::4, 2:] = np.random.default_rng(index).uniform(0, 1000, (match_count // 4, 2))
    save_frame(root / f"out/{index:05d}.{extension}", rows)


@dataclass
class Case:
    name: str
    frame_count: int
    write_frame: Callable[[Path, int], None]

    @property
    def task(self) -> str:
        return self.name.split(",")[0]


CASES = [
    Case("depth, 3 frames of 320x256", 3, partial(write_depth_frame, shape=QUARTER_SHAPE)),
    Case("depth, float32", 48, write_depth_frame),
    Case(
        "depth, float16 at 640x512", 200, partial(write_depth_frame, shape=HALF_SHAPE, dtype="f2")
    ),
    Case("depth, odd size", 48, partial(write_depth_frame, shape=ODD_SHAPE)),
    Case("depth, sparse mask", 48, partial(write_depth_frame, hole_threshold=-0.85)),
    Case(
        "depth, heavy ties (8-bit PNG)",
        48,
        partial(write_depth_frame, extension="png", dtype="u1", gain=0.2),
    ),
    Case(
        "depth, 16-bit PNG", 48, partial(write_depth_frame, extension="png", dtype="u2", gain=256)
    ),
    Case("depth, npz", 48, partial(write_depth_frame, extension="npz")),
    Case("depth, TIFF", 48, partial(write_depth_frame, extension="tif")),
    Case("depth, PFM", 48, partial(write_depth_frame, extension="pfm")),
    Case("depth, EXR", 48, partial(write_depth_frame, extension="exr")),
    Case(
        "depth, 3 small EXRs",
        3,
        partial(write_depth_frame, shape=QUARTER_SHAPE, extension="exr"),
    ),
    Case("views, 3 frames of 320x256", 3, partial(write_view_frame, shape=QUARTER_SHAPE)),
    Case("views, PNG from Pillow", 24, write_view_frame),
    Case("views, PNG from OpenCV", 24, partial(write_view_frame, use_opencv=True)),
    Case("views, 640x512", 96, partial(write_view_frame, shape=HALF_SHAPE)),
    Case("views, odd size", 24, partial(write_view_frame, shape=ODD_SHAPE)),
    Case("views, JPEG", 24, partial(write_view_frame, extension="jpg")),
    Case("views, BMP", 24, partial(write_view_frame, extension="bmp")),
    Case("robustness, 11 conditions", 24, write_robustness_frame),
    Case("pose, 4 x 200 rows", 4, write_trajectory),
    Case("pose, 20 x 20,000 rows", 20, partial(write_trajectory, row_count=20_000)),
    Case("matching, 3 x 200 as text", 3, partial(write_matches, match_count=200, extension="txt")),
    Case("matching, 200 x 2,000", 200, write_matches),
]


def measure_median_time(operation: Callable[[int], Any], run_count: int) -> tuple[float, Any]:
    """Returns the median seconds of `operation(run_index)`, and the result of the last run."""
    seconds = []
    for run_index in range(run_count):
        start_time = time.perf_counter()
        result = operation(run_index)
        seconds.append(time.perf_counter() - start_time)
    return statistics.median(seconds), result


def benchmark_case(case: Case, root: Path, run_count: int, backend: str) -> str:
    with Pool() as pool:
        pool.map(partial(case.write_frame, root), range(case.frame_count))
    os.sync()
    protocol_arguments, metric = TASKS[case.task]
    reference, predictions = root / "ref", root / "out"
    command: list[Any] = [sys.executable, "-m", "bench.numpy_scorer"]
    command += [case.task, reference, predictions]
    numpy_seconds, numpy_output = measure_median_time(
        lambda _: subprocess.check_output(command, cwd=SOURCE_DIRECTORY), run_count
    )
    offline_seconds, result = measure_median_time(
        lambda _: run_scorer(*protocol_arguments, "--backend", backend, reference, predictions),
        run_count,
    )
    tolerance = 0.02 if case.task == "matching" else 2e-4  # The estimators sample differently.
    actual, expected = result["metrics"][metric], float(numpy_output)
    assert abs(actual / expected - 1) < tolerance, f"{metric}: expected {expected}, got {actual}"
    # A static rig cannot be held out under the default feedback.
    feedback = ["--feedback", "sequences"] if case.task == "matching" else []
    with Server(root / "server") as server:
        import_seconds, _ = measure_median_time(
            lambda index: server.import_benchmark(
                f"b{index}", *protocol_arguments, *feedback, reference
            ),
            run_count,
        )
        tokens = [server.create_token(f"team{index}") for index in range(run_count)]
        server.start("--backend", backend)
        submit_seconds, _ = measure_median_time(
            lambda index: server.submit_predictions(tokens[index], "b0", predictions), run_count
        )
    cells = [
        f"{numpy_seconds:.2f}",
        f"{offline_seconds:.3f} ({numpy_seconds / offline_seconds:.1f}x)",
        f"{submit_seconds:.3f} ({numpy_seconds / submit_seconds:.1f}x)",
    ]
    return f"| {case.name} | {case.frame_count} | {' | '.join(cells)} | {import_seconds:.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a substring of the case names")
    parser.add_argument(
        "--frames", type=Path, help="a directory of PNGs for an additional views case"
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--backend", default="auto")
    options = parser.parse_args()
    cv2.setNumThreads(0)
    if options.frames:
        CASES.append(
            Case(
                "views, --frames",
                24,
                partial(write_user_frame, sorted(options.frames.glob("*.png"))),
            )
        )
    print("| job | frames | NumPy (s) | endoeval-score | submit | import |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for case in (case for case in CASES if options.filter in case.name):
        with tempfile.TemporaryDirectory() as directory:
            print(benchmark_case(case, Path(directory), options.runs, options.backend), flush=True)


if __name__ == "__main__":
    main()
