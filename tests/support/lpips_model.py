"""Seeded random LPIPS weights, and LPIPS in PyTorch and float64, from docs/protocols.md."""

import json
from pathlib import Path
from typing import Any

import numpy as np

# In torchvision's order. A number is a pooling window; a tuple is a convolution's channels,
# kernel, stride and padding, followed by a ReLU; None marks an output that is compared.
VGG_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
NETWORKS: dict[str, list[Any]] = {
    "alex": [
        (64, 11, 4, 2),
        None,
        3,
        (192, 5, 1, 2),
        None,
        3,
        (384, 3, 1, 1),
        None,
        (256, 3, 1, 1),
        None,
        (256, 3, 1, 1),
        None,
    ],
    "vgg": [
        step for channels, count in VGG_STAGES for step in (2, *[(channels, 3, 1, 1)] * count, None)
    ][1:],
}


def make_weights(network: str, seed: int = 0) -> dict[str, Any]:
    random, weights = np.random.default_rng(seed), {}
    index, stage, input_count = 0, 0, 3
    for step in NETWORKS[network]:
        if step is None:
            weights[f"lin{stage}.model.1.weight"] = random.random((1, input_count, 1, 1), "f4")
            stage += 1
        elif isinstance(step, int):
            index += 1
        else:
            kernel = random.standard_normal((step[0], input_count, step[1], step[1]), "f4")
            weights[f"features.{index}.weight"] = kernel * np.float32((2 / kernel[0].size) ** 0.5)
            weights[f"features.{index}.bias"] = random.standard_normal(step[0], "f4") / 10
            index, input_count = index + 2, step[0]
    return weights


def write_weights(path: Path, weights: dict[str, Any]) -> Path:
    """Writes a safetensors file whose header is not padded, so that its tensors are unaligned."""
    header, offset = {}, 0
    for name, array in weights.items():
        dtype = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {
            "dtype": dtype,
            "shape": array.shape,
            "data_offsets": [offset, offset := offset + array.nbytes],
        }
    text = json.dumps(header).encode()
    path.write_bytes(
        b"".join(
            [
                len(text).to_bytes(8, "little"),
                text,
                *(array.tobytes() for array in weights.values()),
            ]
        )
    )
    return path


def compute_lpips(
    network: str, weights: dict[str, Any], images: Any, is_signed: bool = True
) -> float:
    """`images` is 2xHxWx3, in [0, 255]."""
    import torch

    functional = torch.nn.functional
    tensors = {name: torch.tensor(array, dtype=torch.float64) for name, array in weights.items()}
    inputs = np.asarray(images) / 255 * (2 if is_signed else 1) - (1 if is_signed else 0)
    features = torch.tensor((inputs - [-0.030, -0.088, -0.188]) / [0.458, 0.448, 0.450]).permute(
        0, 3, 1, 2
    )
    kernels = iter(
        name for name in tensors if name.startswith("features") and name.endswith("weight")
    )
    linear_layers = iter(tensor for name, tensor in tensors.items() if name.startswith("lin"))
    distance = 0.0
    for step in NETWORKS[network]:
        if step is None:
            a, b = features / (features.norm(dim=1, keepdim=True) + 1e-10)
            distance += float(((a - b) ** 2 * next(linear_layers)[0]).sum(0).mean())
        elif isinstance(step, int):
            features = functional.max_pool2d(features, step, 2)
        else:
            name = next(kernels)
            features = functional.conv2d(
                features, tensors[name], tensors[name.replace("weight", "bias")], *step[2:]
            ).relu()
    return distance
