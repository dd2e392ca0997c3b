"""Times endoeval.Evaluator beside NumPy and the PSNR/SSIM libraries that are installed.

Run it with an interpreter that has the package: python -m bench.evaluator
"""

import importlib.util
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import endoeval

Scorer = Callable[[Any, Any], float]


def score_with_endoeval(
    evaluator: endoeval.Evaluator, metric: str, predictions: Any, references: Any
) -> float:
    evaluator.reset_state()
    evaluator.add_batch(predictions, references)
    return evaluator.compute_result().metrics[metric]


def score_depth_with_numpy(predictions: Any, references: Any) -> float:
    rows = []
    for prediction, reference in zip(predictions, references, strict=True):
        is_valid = (reference > 1e-3) & (reference < 150)
        g, p = reference[is_valid], prediction[is_valid]
        p = np.clip(p * (np.median(g) / np.median(p)), 1e-3, 150)
        squared_error, ratio = np.square(p - g), np.maximum(p / g, g / p)
        rows.append(
            [
                np.mean(np.abs(p - g) / g),
                np.mean(squared_error / g),
                np.sqrt(squared_error.mean()),
                np.sqrt(np.square(np.log(ratio)).mean()),
            ]
            + [np.mean(ratio < 1.25**power) for power in (1, 2, 3)]
        )
    return float(np.mean(rows, axis=0)[0])


def score_images_with_opencv(predictions: Any, references: Any) -> float:
    import cv2

    rows = []
    for x, y in zip(predictions, references, strict=True):
        mean_x, mean_y, power, product = (
            cv2.GaussianBlur(moment, (11, 11), 1.5)[5:-5, 5:-5]
            for moment in (x, y, x * x + y * y, x * y)
        )
        mean_product, mean_power = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
        numerator = (2 * mean_product + 1e-4) * (2 * (product - mean_product) + 9e-4)
        ssim = numerator / ((mean_power + 1e-4) * (power - mean_power + 9e-4))
        rows.append([ssim.mean(), cv2.PSNR(x, y, 1)])
    return float(np.mean(rows, axis=0)[0])


def score_images_with_skimage(predictions: Any, references: Any) -> float:
    metrics = importlib.import_module("skimage.metrics")
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    rows = [
        [
            metrics.structural_similarity(x, y, data_range=1, **options),
            metrics.peak_signal_noise_ratio(x, y, data_range=1),
        ]
        for x, y in zip(predictions, references, strict=True)
    ]
    return float(np.mean(rows, axis=0)[0])


def score_images_with_torchmetrics(predictions: Any, references: Any) -> float:
    torch = importlib.import_module("torch")
    metrics = importlib.import_module("torchmetrics.functional.image")
    rows = []
    for pair in zip(predictions, references, strict=True):  # A whole batch needs many gigabytes.
        x, y = (torch.from_numpy(image).permute(2, 0, 1)[None] for image in pair)
        rows.append(
            [
                metrics.structural_similarity_index_measure(x, y, data_range=1.0),
                metrics.peak_signal_noise_ratio(x, y, data_range=1.0),
            ]
        )
    return float(np.mean(rows, axis=0)[0])


def measure_scorer(score: Callable[[], object]) -> float:
    """Returns the median milliseconds of the calls that start within a second."""
    durations: list[float] = []
    while sum(durations) < 1:
        start_time = time.perf_counter()
        score()
        durations.append(time.perf_counter() - start_time)
    return 1e3 * statistics.median(durations)


def make_batches(shape: tuple[int, ...]) -> tuple[Any, Any]:
    """Returns synthetic float32 predictions and references: images if `shape` has four axes."""
    random = np.random.default_rng(0)
    ramp = np.linspace(0.2, 0.7, shape[2], dtype="f4").reshape(-1, *shape[3:] and (1,))
    predictions, references = (ramp + 0.1 * random.random(shape, "f4") for _ in range(2))
    if len(shape) == 4:
        return np.round(255 * predictions) / 255, np.round(255 * references) / 255
    return predictions, 150 * references * (np.arange(shape[2]) % 250 >= 50)


def main() -> None:
    image_peers: dict[str, Scorer] = {
        "cv2": score_images_with_opencv,
        "skimage": score_images_with_skimage,
        "torchmetrics": score_images_with_torchmetrics,
    }
    image_peers = {
        name: peer for name, peer in image_peers.items() if importlib.util.find_spec(name)
    }
    tasks: list[tuple[str, endoeval.Evaluator, tuple[int, ...], dict[str, Scorer]]] = [
        ("abs_rel", endoeval.Evaluator("scared-depth"), (), {"numpy": score_depth_with_numpy}),
        ("ssim", endoeval.Evaluator("nvs", ssim="wang"), (3,), image_peers),
    ]
    for metric, evaluator, channel_axis, peers in tasks:
        own_scorer: Scorer = partial(score_with_endoeval, evaluator, metric)
        scorers = {"endoeval": own_scorer, **peers}
        for shape in ((1, 256, 320), (32, 256, 320), (1, 1024, 1280), (32, 1024, 1280)):
            predictions, references = (
                array.astype("f4") for array in make_batches(shape + channel_axis)
            )
            values = [score(predictions[:1], references[:1]) for score in scorers.values()]
            assert np.ptp(values) < 2e-3, values
            cells = [
                f"{name} {measure_scorer(partial(score, predictions, references)):.3g} ms"
                for name, score in scorers.items()
            ]
            print(f"{metric}, {shape[0]} of {shape[2]}x{shape[1]}: {', '.join(cells)}", flush=True)
    frame, evaluator = np.ones((8, 8), "f4"), endoeval.Evaluator("depth")
    milliseconds = measure_scorer(partial(evaluator.add_batch, frame, frame))
    print(f"add_batch of one 8x8 frame: {1e3 * milliseconds:.3g} us")


if __name__ == "__main__":
    main()
