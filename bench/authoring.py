"""Times `corrupt`, and measures `track` on rendered marker cubes at iMED's size.

The imagecorruptions package is timed too if --baseline-python names an interpreter that has it.
"""

import argparse
import csv
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

from tests.support import marker_renderer
from tests.support.programs import run_program
from tests.support.synthetic import make_image, save_file

# The corruptions that imagecorruptions also implements. Its name for `smoke` is `fog`.
COMMON_CORRUPTIONS = (
    "brightness,contrast,defocus_blur,motion_blur,zoom_blur,gaussian_blur,smoke,spatter,"
    "gaussian_noise,impulse_noise,shot_noise,jpeg_compression,pixelate"
)
BASELINE_SCRIPT = """
import multiprocessing, pathlib, sys, cv2, imagecorruptions
cv2.setNumThreads(0)
def corrupt_image(path):
    image = cv2.imread(str(path))
    for name in sys.argv[3].replace("smoke", "fog").split(","):
        for severity in range(1, 6):
            corrupted = imagecorruptions.corrupt(image, severity, name)
            cv2.imwrite(f"{sys.argv[2]}/{name}{severity}{path.name}", corrupted)
multiprocessing.Pool().map(corrupt_image, pathlib.Path(sys.argv[1]).iterdir())
"""


def benchmark_corrupt(root: Path, baseline_python: str | None) -> None:
    for i in range(40):
        save_file(root / f"in/{i}.png", make_image(i, (256, 320)))
    for name, arguments in (
        ("all 16", []),
        ("the 13 in common", ["--corruptions", COMMON_CORRUPTIONS]),
    ):
        start_time = time.perf_counter()
        run_program("endoeval-server", "corrupt", root / "in", root / name, *arguments)
        print(f"corrupt, 40 images of 320x256, {name}: {time.perf_counter() - start_time:.2f} s")
    if baseline_python:
        start_time = time.perf_counter()
        command = [baseline_python, "-W", "ignore", "-c", BASELINE_SCRIPT]
        subprocess.run([*command, root / "in", root, COMMON_CORRUPTIONS], check=True)
        print(f"imagecorruptions, the 13 in common: {time.perf_counter() - start_time:.2f} s")


def benchmark_track(root: Path) -> None:
    frame_count, outlier_frames = 150, {20, 45, 46, 47, 130}
    marker_renderer.write_recording(
        root / "cubes", (1024, 1280), frame_count, outlier_frames, range(30, 36), range(70, 115)
    )
    arguments = [
        "--calibration",
        root / "cubes/calibration",
        "--dictionary",
        marker_renderer.DICTIONARY_NAME,
    ]
    start_time = time.perf_counter()
    summary = run_program(
        "endoeval-server", "track", root / "cubes", root / "poses", *arguments
    ).stdout
    frames_per_second = frame_count / (time.perf_counter() - start_time)
    errors = marker_renderer.compute_position_errors(root / "poses/rig_pose.txt")
    rows = list(csv.DictReader((root / "poses/frames.csv").read_text().splitlines()))
    error_uncertainty_pairs = [
        (errors[i], float(row["uncertainty_mm"]))
        for i, row in enumerate(rows)
        if row["uncertainty_mm"]
    ]
    rejected_count = sum(rows[frame]["kind"] == "rejected" for frame in outlier_frames)
    print(f"track: {summary}  {frames_per_second:.1f} four-view frames/s")
    print(f"  {rejected_count} of {len(outlier_frames)} outliers rejected")
    print(f"  mean error {np.mean(list(errors.values())):.3f} mm, max {max(errors.values()):.3f}")
    correlation = stats.spearmanr(error_uncertainty_pairs).correlation
    print(f"  rank correlation of uncertainty with error {correlation:.2f}")
    for quartile in np.array_split(sorted(error_uncertainty_pairs, key=lambda pair: pair[1]), 4):
        print(
            "  uncertainty quartile: error {:.2f} mm, uncertainty {:.2f}".format(*quartile.mean(0))
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--baseline-python", help="a Python interpreter with the imagecorruptions package"
    )
    with tempfile.TemporaryDirectory() as directory:
        benchmark_corrupt(Path(directory), parser.parse_args().baseline_python)
        benchmark_track(Path(directory))


if __name__ == "__main__":
    main()
