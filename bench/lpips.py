"""Times LPIPS in endoeval.Evaluator beside the `lpips` package, with random weights.

Run it with an interpreter that has both packages: python -m bench.lpips
"""

import importlib
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import endoeval
from bench.evaluator import measure_scorer, score_with_endoeval
from tests.support.lpips_model import make_weights, write_weights
from tests.support.synthetic import make_image


def score_with_torch(model: Any, memory_format: Any, predictions: Any, references: Any) -> None:
    with torch.inference_mode():
        for pair in zip(predictions, references, strict=True):
            images = (torch.from_numpy(image).permute(2, 0, 1)[None] / 127.5 - 1 for image in pair)
            model(*(image.contiguous(memory_format=memory_format) for image in images))


def main() -> None:
    for network, shape in (("alex", (256, 320)), ("alex", (1024, 1280)), ("vgg", (512, 640))):
        with tempfile.TemporaryDirectory() as directory:
            path = write_weights(Path(directory, "weights"), make_weights(network))
            evaluator = endoeval.Evaluator("nvs", lpips_weights=path)
        model = importlib.import_module("lpips").LPIPS(
            False, network, pnet_rand=True, verbose=False
        )
        scorers: dict[str, Callable[..., object]] = {
            "endoeval": partial(score_with_endoeval, evaluator, "lpips"),
            "PyTorch": partial(score_with_torch, model, torch.contiguous_format),
            "PyTorch, channels last": partial(score_with_torch, model, torch.channels_last),
        }
        for frame_count in (1, 4):
            batches = [np.stack([make_image(0, shape, error)] * frame_count) for error in (0.1, 0)]
            case = f"{network}, {frame_count} of {shape[1]}x{shape[0]}"
            for name, score in scorers.items():
                score(*(batch[:1] for batch in batches))
                milliseconds = measure_scorer(partial(score, *batches)) / frame_count
                print(
                    f"{case}, {name}: {milliseconds:.0f} ms a frame",
                    flush=True,
                )


if __name__ == "__main__":
    main()
