"""CUDA's runtime as LeetGPU's older Triton files use it: through ctypes, for their scratch."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from judge.forms.messages import Fault
from judge.runner.cpu.python.child.memory import Memory
from judge.runner.cpu.python.child.meter import Meter

_INVALID_VALUE = 1
_TO_DEVICE, _FROM_DEVICE = (1, 3), (2, 3)
"""Of cudaMemcpyKind."""


class Runtime:
    def __init__(self, meter: Meter, memory: Memory) -> None:
        self._meter, self._memory = meter, memory
        self._held: dict[int, torch.Tensor] = {}

    def function(self, name: str) -> Callable[..., int]:
        """A plain function, since the caller will set its `argtypes`."""
        served: dict[str, Callable[..., int]] = {
            "cudaMalloc": self._allocate,
            "cudaFree": self._free,
            "cudaMemset": self._fill,
            "cudaMemcpy": self._copy,
            "cudaDeviceSynchronize": lambda: 0,
        }
        if name not in served:
            self._meter.fail(Fault.NEEDS_GPU, f"it uses {name} through ctypes, which needs a card")
        return lambda *args: served[name](*args)

    def _allocate(self, result: Any, size: Any) -> int:
        tensor = torch.empty(_number(size), dtype=torch.uint8)
        self._held[tensor.data_ptr()] = tensor
        ctypes.c_void_p.from_address(_address(result)).value = tensor.data_ptr()
        return 0

    def _free(self, pointer: Any) -> int:
        address = _address(pointer)
        return _INVALID_VALUE if self._held.pop(address, None) is None and address else 0

    def _fill(self, pointer: Any, byte: Any, size: Any) -> int:
        ctypes.memset(self._checked(pointer, size, "wrote"), _number(byte), _number(size))
        return 0

    def _copy(self, target: Any, source: Any, size: Any, kind: Any) -> int:
        if _number(kind) in _TO_DEVICE:
            self._checked(target, size, "wrote")
        if _number(kind) in _FROM_DEVICE:
            self._checked(source, size, "read")
        ctypes.memmove(_address(target), _address(source), _number(size))
        return 0

    def _checked(self, pointer: Any, size: Any, verb: str) -> int:
        address, count = _address(pointer), _number(size)
        ends = np.array([address, address + count - 1] if count else [], np.uint64)
        self._memory.access(ends, np.ones(ends.shape, bool), 1, verb, plain=False)
        return address


def _number(value: Any) -> int:
    return int(getattr(value, "value", value))


def _address(pointer: Any) -> int:
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0
