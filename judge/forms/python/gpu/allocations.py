"""Counts, caps, poisons and guards the device memory that torch allocates.

In a checked call torch's cache is off, so each tensor is one cudaMalloc, which detour.c sends to
the same interposer that a CUDA `solve` has. A timed call has torch's cache, as any program does.
"""

import ctypes
import functools
import os
from pathlib import Path
from typing import Any

import torch

from judge.challenge.manifest import MIB
from judge.forms.cuda.interposer import Interposer
from judge.forms.form import GiveUp
from judge.forms.messages import Mode, Unchecked
from judge.forms.python.hosted import is_cuda_runtime

MOST_GUARDED = 256
"""Allocations in one call. Each waits for the card twice, so a long loop gets the cache instead."""
CACHE_SLACK = 256 * MIB
"""What torch's cache may lose to rounding and fragments, beyond the submission's limit."""
_DETOURED = ("cudaMalloc", "cudaMallocAsync", "cudaFree", "cudaFreeAsync")


class Allocations:
    def __init__(self, library: Path, allowance: int, give_up: GiveUp) -> None:
        self.interposer = Interposer(library, allowance, give_up)
        self.unchecked: set[Unchecked] = set()
        self._allowance = allowance
        self._timed = False
        # cuDNN would otherwise choose algorithms by what the whole card has free.
        os.environ["CUDNN_CONV_WSCAP_DBG"] = str(allowance // 2 // MIB)
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(min((allowance + CACHE_SLACK) / total, 1.0))
        # A process that a tool such as compute-sanitizer has started has no detour.
        process = ctypes.CDLL(None)
        self._detour = process if hasattr(process, "judge_detour") else None
        self._on_last = ctypes.CFUNCTYPE(None)(self._give_way_to_cache)
        if self._detour:
            wrappers = [self.interposer.wrapper(name) for name in _DETOURED]
            self._detour.judge_detour((ctypes.c_void_p * len(wrappers))(*wrappers), self._on_last)
            self._allow_graphs()
            _detour_ctypes()
        self.begin(Mode.POISONED)
        torch.empty(1, device="cuda")
        if not self.interposer.peak_bytes:
            self.unchecked.add(Unchecked.ALLOCATIONS)

    def begin(self, mode: Mode) -> None:
        self._timed = mode is Mode.TIMED
        if not self._timed:
            torch.cuda.empty_cache()
        self._use_cache(self._timed)
        self.interposer.begin(mode)
        if self._detour:
            self._detour.judge_count_down(ctypes.c_long(0 if self._timed else MOST_GUARDED))

    def _use_cache(self, used: bool) -> None:
        torch.cuda.memory.caching_allocator_enable(used)
        self.interposer.allow(self._allowance + (CACHE_SLACK if used else 0))

    def _give_way_to_cache(self) -> None:
        if not self._timed:
            self._use_cache(True)
            self.unchecked.add(Unchecked.LATER_ALLOCATIONS)

    def _allow_graphs(self) -> None:
        """Only torch's cache can allocate while a CUDA graph is captured."""
        graph: Any = torch.cuda.CUDAGraph
        begin, end, detour = graph.capture_begin, graph.capture_end, self._detour
        assert detour

        @functools.wraps(begin)
        def capture_begin(*args: Any, **kwargs: Any) -> None:
            self._give_way_to_cache()
            begin(*args, **kwargs)
            detour.judge_defer_frees(1)

        @functools.wraps(end)
        def capture_end(*args: Any, **kwargs: Any) -> None:
            try:
                end(*args, **kwargs)
            finally:
                detour.judge_defer_frees(0)

        graph.capture_begin, graph.capture_end = capture_begin, capture_end


def _detour_ctypes() -> None:
    """The process as a whole stands for CUDA's runtime: the detour first, then torch's copy."""
    library: Any = ctypes.CDLL
    open_library = library.__init__

    def open_detoured(self: ctypes.CDLL, name: Any, *args: Any, **options: Any) -> None:
        open_library(self, None if is_cuda_runtime(name) else name, *args, **options)

    library.__init__ = open_detoured
