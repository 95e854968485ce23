"""Finds out whether a program that takes no turns is using the card.

The driver's list of processes cannot tell: it has idle ones too, and a container hides it. But a
card gives each busy context a slice of about 2 ms in turn, which a kernel can watch happening.
"""

import ctypes
import functools
from pathlib import Path
from typing import Any

import torch

from judge.forms.cuda.driver import checked, cuda

_WATCH_NANOSECONDS = 5_000_000
_QUIET = 1.02
"""A stretch below this is within the spread of ten gradings on an idle card."""


def stretch() -> float:
    """How many times longer work takes on the current card than it would alone: 1 if it is idle.

    It must be seen twice, since a card also pauses by itself now and then, as its clock changes.
    """
    seen = _watch()
    seen = min(seen, _watch()) if seen > _QUIET else seen
    return seen if seen > _QUIET else 1.0


def _watch() -> float:
    result = torch.zeros(1, dtype=torch.int64, device="cuda")
    torch.cuda.synchronize()
    arguments = (_WATCH_NANOSECONDS, result.data_ptr()), (ctypes.c_uint64, ctypes.c_uint64)
    checked(
        cuda.cuLaunchKernel(watch_kernel(result.device.index), 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0)
    )
    torch.cuda.synchronize()
    return int(result) / _WATCH_NANOSECONDS


@functools.cache
def watch_kernel(ordinal: int) -> Any:
    """Loaded into the current context, which is that card's."""
    module = checked(cuda.cuModuleLoadData(Path(__file__).with_suffix(".ptx").read_bytes() + b"\0"))
    return checked(cuda.cuModuleGetFunction(module, b"watch"))
