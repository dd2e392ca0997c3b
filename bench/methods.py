"""Times eight methods in one endoeval-score command and in eight, on synthetic files."""

import resource
import tempfile
from pathlib import Path

import numpy as np

from bench.measure import measure_command
from tests.support.synthetic import add_holes, make_depth, make_image, save_file

METHOD_COUNT, FRAME_COUNT, REPEAT_COUNT = 8, 60, 5
FULL_SHAPE, HALF_SHAPE, QUARTER_SHAPE = (1024, 1280), (512, 640), (256, 320)


def write_inputs(root: Path) -> None:
    """Writes each reference, and one set of predictions that stands for every method."""
    depths = [add_holes(make_depth(index, FULL_SHAPE)) for index in range(FRAME_COUNT)]
    np.savez_compressed(root / "depth.npz", data=np.stack(depths))
    for index, depth in enumerate(depths):
        save_file(root / f"depth/{index}.npy", depth)
        save_file(root / f"predicted-depth/{index}.npy", make_depth(index, QUARTER_SHAPE, 0.1))
        save_file(root / f"views/{index}.png", make_image(index, FULL_SHAPE))
        save_file(root / f"predicted-views/{index}.png", make_image(index, HALF_SHAPE, 0.1))


def measure_commands(commands: list[list[str]]) -> tuple[float, float, float]:
    """Returns the total wall and CPU time in seconds, and the peak RSS in MiB."""
    cpu_seconds_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, peaks = zip(*(measure_command(*command) for command in commands), strict=True)
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_seconds_before
    return sum(seconds), cpu_seconds, max(peaks)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        write_inputs(root)
        for flags, reference, predictions in [
            (["--protocol=scared-depth"], "depth.npz", "predicted-depth"),
            (["--protocol=scared-depth"], "depth", "predicted-depth"),
            (["--protocol=nvs", "--downscale=2"], "views", "predicted-views"),
        ]:
            command = ["endoeval-score", *flags, str(root / reference)]
            paths = [f"method{index}={root / predictions}" for index in range(METHOD_COUNT)]
            modes = {
                "separately": [[*command, path] for path in paths],
                "together": [[*command, *paths]],
            }
            runs = [list(map(measure_commands, modes.values())) for _ in range(REPEAT_COUNT)]
            for mode, (seconds, cpu_seconds, peak) in zip(modes, np.median(runs, 0), strict=True):
                print(
                    f"{reference} {mode}: {seconds:.2f} s, {cpu_seconds:.2f} s CPU, {peak:.0f} MiB"
                )


if __name__ == "__main__":
    main()
