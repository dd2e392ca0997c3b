"""A DLPack producer whose memory is that of the CUDA simulator."""

import ctypes
from typing import Any

import numpy as np

CUDA_DEVICE_TYPE = 2


class TensorHeader(ctypes.Structure):
    """The first fields of DLPack's DLTensor."""

    _fields_ = [("data", ctypes.c_void_p), ("device_type", ctypes.c_int32)]


class SimulatedTensor:
    """A device copy of `array`, which holds garbage until the default stream is synchronised."""

    def __init__(self, array: Any) -> None:
        from endoeval import _core

        self._array = np.ascontiguousarray(array)
        enqueue_upload = ctypes.CDLL(_core.__file__).EnqueueUpload
        enqueue_upload.restype = ctypes.c_void_p
        self._address = enqueue_upload(self._array.tobytes(), ctypes.c_size_t(self._array.nbytes))

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA_DEVICE_TYPE, 0

    def __dlpack__(self, stream: int) -> Any:
        assert stream == 1, "the consumer must request the default stream"
        capsule = self._array.__dlpack__()
        get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        header = TensorHeader.from_address(get_pointer(capsule, b"dltensor"))
        header.data, header.device_type = self._address, CUDA_DEVICE_TYPE
        return capsule
