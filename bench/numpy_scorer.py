"""A scorer in NumPy and OpenCV that uses all cores: the baseline for the timings of commands.py.

usage: python3 -m bench.numpy_scorer depth|views|robustness|pose|matching REFERENCE PREDICTIONS
"""

import os
import sys
from collections.abc import Callable
from multiprocessing import Pool
from pathlib import Path
from typing import Any

os.environ["OPENCV_IO_ENABLE_OPENEXR"] = "1"
import cv2  # noqa: E402
import numpy as np  # noqa: E402


def read_array(path: Path) -> Any:
    if path.suffix == ".npz":
        return np.load(path)["arr_0"]
    if path.suffix == ".npy":
        return np.load(path)
    return (
        np.loadtxt(path) if path.suffix == ".txt" else cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    )


def score_depth(reference: Path, *predictions: Path) -> list[float]:
    """Computes all seven metrics, and returns Abs Rel for each of `predictions`."""
    reference_depth = read_array(reference).astype("f4", copy=False)
    is_valid = (reference_depth > 1e-3) & (reference_depth < 150)
    target = reference_depth[is_valid]
    reference_median, rows = np.median(target), []
    for path in predictions:
        predicted = read_array(path).astype("f4", copy=False)
        if predicted.shape != reference_depth.shape:
            predicted = cv2.resize(predicted, reference_depth.shape[::-1])
        predicted = predicted[is_valid]
        predicted = np.clip(predicted * (reference_median / np.median(predicted)), 1e-3, 150)
        error, log_error = predicted - target, np.abs(np.log(predicted / target))
        terms = [
            np.abs(error) / target,
            error * error / target,
            error * error,
            log_error * log_error,
        ]
        accuracy_counts = [
            np.count_nonzero(log_error < power * np.log(1.25)) for power in (1, 2, 3)
        ]
        rows.append([term.mean() for term in terms] + accuracy_counts)
    return [float(row[0]) for row in rows]


def score_robustness(reference: Path, *predictions: Path) -> list[float]:
    return score_depth(reference, *predictions)[1:]  # Index 0 is the clean condition.


def score_views(reference: Path, prediction: Path) -> list[float]:
    x, y = (read_array(path).astype("f4") for path in (reference, prediction))
    mean_x, mean_y, mean_xy, mean_squares = (
        cv2.GaussianBlur(values, (11, 11), 1.5, borderType=cv2.BORDER_CONSTANT)
        for values in (x, y, x * y, x * x + y * y)
    )
    squared_means, mean_product = mean_x * mean_x + mean_y * mean_y, mean_x * mean_y
    ssim = (2 * mean_product + 6.5025) * (2 * (mean_xy - mean_product) + 58.5225)
    ssim /= (squared_means + 6.5025) * (mean_squares - squared_means + 58.5225)
    return [float(ssim.mean(dtype="f8")), cv2.PSNR(x, y)][:1]


def score_pose(reference: Path, prediction: Path) -> list[float]:
    """Computes only ATE, which is less work than endoeval-score does."""
    target, source = (
        rows[:, 1:4] - rows[:, 1:4].mean(0) for rows in map(read_array, (reference, prediction))
    )
    u, s, vt = np.linalg.svd(source.T @ target)
    signs = np.array([1, 1, np.linalg.det(u @ vt)])
    aligned = source @ (u * signs) @ vt * (s @ signs) / np.sum(source * source)
    return [float(np.linalg.norm(aligned - target, axis=1).mean())]


def score_matching(reference: Path, prediction: Path) -> list[float]:
    intrinsics, rows = np.loadtxt(reference.parents[2] / "K.txt")[:3], read_array(prediction)
    points1, points2 = rows[:, :2].copy(), rows[:, 2:].copy()
    essential, inliers = cv2.findEssentialMat(
        points1, points2, intrinsics, cv2.USAC_ACCURATE, 0.999, 1
    )
    inlier_rate = float(inliers.mean())
    cv2.recoverPose(essential, points1, points2, intrinsics, mask=inliers)
    return [inlier_rate]


SCORERS: dict[str, Callable[..., list[float]]] = {
    "depth": score_depth,
    "views": score_views,
    "robustness": score_robustness,
    "pose": score_pose,
    "matching": score_matching,
}


def main(task: str, reference: str, predictions: str) -> None:
    cv2.setNumThreads(0)
    frames = sorted(path for path in Path(reference).rglob("*.*") if path.name != "K.txt")
    if task == "matching":
        frames = [path for path in frames if path.suffix == ".png"]
    files = sorted(Path(predictions).rglob("*.*"))
    jobs = [(frame, *files[i :: len(frames)]) for i, frame in enumerate(frames)]
    score_frame = SCORERS[task]
    with Pool(len(os.sched_getaffinity(0))) as pool:
        print(np.mean(pool.starmap(score_frame, jobs)))


if __name__ == "__main__":
    main(*sys.argv[1:])
