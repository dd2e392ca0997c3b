"""Reads the float32 tensors of PyTorch checkpoints and safetensors files, and writes the latter."""

import collections
import io
import json
import pickle
import zipfile
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Tensors = Mapping[str, Any]


class _TensorUnpickler(pickle.Unpickler):
    """Constructs only dictionaries, and each tensor as (storage key, offset, shape, strides)."""

    def find_class(self, module: str, name: str) -> Any:
        constructors: dict[tuple[str, str], Callable[..., Any]] = {
            ("collections", "OrderedDict"): collections.OrderedDict,
            ("torch", "FloatStorage"): float,
            ("torch._utils", "_rebuild_parameter"): lambda tensor, *_: tensor,
            ("torch._utils", "_rebuild_tensor"): lambda *arguments: arguments,
            ("torch._utils", "_rebuild_tensor_v2"): lambda *arguments: arguments[:4],
        }
        if (module, name) not in constructors:
            raise pickle.UnpicklingError(f"unexpected {module}.{name} in a checkpoint")
        return constructors[module, name]

    def persistent_load(self, pid: Any) -> Any:
        return pid[2]


def _read_safetensors(data: bytes) -> Tensors:
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    return {
        name: np.ndarray(entry["shape"], "<f4", data, start + entry["data_offsets"][0])
        for name, entry in header.items()
    }


def read_tensors(data: bytes) -> Tensors:
    """Returns the arrays of a safetensors file, or of either format of torch.save."""
    stream = io.BytesIO(data)
    if data.startswith(b"PK"):
        with zipfile.ZipFile(stream) as archive:
            members = {name.rpartition("/")[2]: archive.read(name) for name in archive.namelist()}
        layouts = _TensorUnpickler(io.BytesIO(members["data.pkl"])).load()
    elif data[8:9] == b"{":
        return _read_safetensors(data)
    else:
        # A magic number, a version, the system's description, the object, and its storages' keys.
        *_, layouts, keys = (_TensorUnpickler(stream).load() for _ in range(5))
        members = {key: stream.read(4 * int.from_bytes(stream.read(8), "little")) for key in keys}
    return {
        name: np.ndarray(shape, "<f4", members[key], 4 * offset, [4 * step for step in strides])
        for name, (key, offset, shape, strides) in layouts.items()
    }


def format_safetensors(tensors: Tensors) -> bytes:
    """Returns the same bytes for the same tensors, whatever their order."""
    header, data = {}, bytearray()
    for name, tensor in sorted(tensors.items()):
        offsets = [len(data), len(data) + tensor.nbytes]
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.tobytes()
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + data
