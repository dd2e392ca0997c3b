"""Conversion of the caller's arrays to what the core takes. NumPy is imported on first use."""

import io
from typing import TYPE_CHECKING, Any

from endoeval._errors import InputError

if TYPE_CHECKING:
    import numpy

_CUDA_DEVICE_TYPES = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged.
_DEFAULT_CUDA_STREAM = 1


def _make_exportable(argument: str, value: Any) -> Any:
    """PyTorch exports no tensor that requires a gradient, and before 2.0 no tensor of bool."""
    if hasattr(value, "resolve_neg"):  # DLPack would drop a lazy negation.
        value = value.resolve_neg()
    if str(getattr(value, "dtype", "")) == "torch.bool":
        if not argument.endswith("masks"):
            raise InputError(
                f"{argument}: expected numbers, got bool; masks are the third argument"
            )
        return value.byte()
    return value.detach() if getattr(value, "requires_grad", False) else value


def _convert_to_numpy(argument: str, value: Any) -> "numpy.ndarray[Any, Any]":
    """Copies only an array that DLPack cannot describe."""
    import numpy

    if hasattr(value, "mask") and isinstance(value, numpy.ma.MaskedArray):
        raise InputError(f"{argument}: masked arrays are ambiguous; use filled(), or masks")
    if getattr(value, "mode", None) in ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV"):
        raise InputError(f"{argument}: got a PIL image of mode {value.mode}; convert it to RGB")
    try:
        array = numpy.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{argument}: cannot convert to an array: {error}") from None
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        description = f"{type(value).__name__} of {array.dtype}"
        raise InputError(f"{argument}: expected an array of real numbers, got {description}")
    if array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def _export_array(argument: str, value: Any) -> object:
    if hasattr(value, "__array_interface__") or not hasattr(value, "__dlpack__"):
        return _convert_to_numpy(argument, value)
    tensor = _make_exportable(argument, value)
    try:
        if tensor.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES:
            # The producer makes that stream wait for the work that computes the tensor.
            return tensor.__dlpack__(stream=_DEFAULT_CUDA_STREAM)
        return tensor.__dlpack__()
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{argument}: cannot export through DLPack: {error}") from None


def is_frame_list(value: Any) -> bool:
    """True for a list with an element that is an image or has two or more axes."""
    return isinstance(value, list | tuple) and any(
        len(getattr(item, "shape", ())) >= 2 or hasattr(item, "mode") and not hasattr(item, "shape")
        for item in value
    )


def export_arrays(argument: str, value: Any) -> list[object]:
    """Returns an array, or a list of frames, as objects that the core reads without a copy."""
    if not is_frame_list(value):
        return [] if value is None else [_export_array(argument, value)]
    if any(item is None for item in value):
        raise InputError(f"{argument}: a list contains None; pass such a frame in its own call")
    # With a batch axis, the first axis of a frame can only be its channels.
    frames = [item[None] if len(getattr(item, "shape", ())) == 3 else item for item in value]
    return [_export_array(argument, frame) for frame in frames]


def copy_to_host(argument: str, value: Any) -> "numpy.ndarray[Any, Any]":
    """Returns a small table of numbers, on any device, as a float64 array."""
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array_interface__"):
        shape = tuple(value.shape)
        return _convert_to_numpy(argument, value.tolist()).astype(float).reshape(shape)
    if isinstance(value, list | tuple):
        value = [item.tolist() if hasattr(item, "tolist") else item for item in value]
    return _convert_to_numpy(argument, value).astype(float)


def serialize_table(table: "numpy.ndarray[Any, Any]") -> bytes:
    """Returns `table` as the contents of an .npy file."""
    import numpy

    buffer = io.BytesIO()
    numpy.save(buffer, table)
    return buffer.getvalue()


def serialize_transforms(argument: str, value: Any) -> bytes:
    """As serialize_table, for one or several 3x3 rotations, or 3x4 or 4x4 transforms."""
    import numpy

    matrices = copy_to_host(argument, value)
    if matrices.ndim > 3 or matrices.shape[-2:] not in ((3, 3), (3, 4), (4, 4)):
        raise InputError(
            f"{argument}: expected 3x3, 3x4 or 4x4 matrices, got shape {matrices.shape}"
        )
    rotations = matrices[..., :3, :3].reshape(-1, 3, 3)
    return serialize_table(numpy.pad(rotations, ((0, 0), (0, 0), (0, 1))).reshape(-1, 12))
