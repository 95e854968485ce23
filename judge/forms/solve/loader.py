"""Calls a host `solve`, with interposer.cpp between it and the CUDA runtime."""

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from judge.forms.cuda.driver import OUT_OF_MEMORY, cuda
from judge.forms.form import Clock, GiveUp
from judge.forms.messages import REHEARSAL, Fault, Invoke, Mode, Places, Reply, RequestFailed

_OnRefusal = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_bool)


class Libraries:
    def __init__(self, support: list[Path], allowance: int, give_up: GiveUp) -> None:
        """`give_up` ends the process at a refused allocation, before its null pointer is used."""

        def refused(peak: int, over_limit: bool) -> None:
            fault = Fault.OVER_LIMIT if over_limit else Fault.CARD_FULL
            give_up(Reply(fault=fault, peak_bytes=min(peak, 2**63 - 1)))

        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
        self._native = ctypes.CDLL(str(support[0]), ctypes.RTLD_GLOBAL)
        self._native.judge_peak_bytes.restype = ctypes.c_size_t
        self._native.judge_overrun.restype = ctypes.c_char_p
        self._native.judge_pending_error.restype = ctypes.c_char_p
        self._refused = _OnRefusal(refused)
        self._native.judge_configure(ctypes.c_size_t(allowance), self._refused)
        self._builds: dict[str, tuple[ctypes.CDLL, bytes | None]] = {}

    def load(self, build: str, binary: Path, device_code: Path | None = None) -> None:
        # It is kept, since the runtime reads it only at the first launch.
        fatbin = device_code.read_bytes() if device_code else None
        self._native.judge_replace_device_code(fatbin)
        try:
            self._builds[build] = ctypes.CDLL(str(binary)), fatbin
        except OSError as error:
            raise RequestFailed(Fault.LOAD, str(error).removeprefix(f"{binary}: ")) from None

    def call(self, request: Invoke, buffers: Places, clock: Clock) -> Reply:
        if request.build == REHEARSAL:
            address, size = max(buffers.values(), key=lambda place: place[1])
            fill = partial(cuda.cuMemsetD16Async, address, 1, size // 2, 0)
            return self._interposed(fill, request.mode, clock)
        (entry,) = request.entries
        values = [
            np.array(buffers[a][0], "u8") if isinstance(a, str) else np.array(a.value, a.type.value)
            for a in entry.args
        ]
        slots = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        solve = getattr(self._builds[request.build][0], entry.symbol)
        return self._interposed(partial(solve, slots), request.mode, clock)

    def _interposed(self, solve: Callable[[], object], mode: Mode, clock: Clock) -> Reply:
        self._native.judge_begin(list(Mode).index(mode))
        milliseconds = clock.host_call(solve, witnessed=mode is Mode.TIMED)
        status = ctypes.c_int()
        error = self._native.judge_pending_error(ctypes.byref(status))
        if overrun := self._native.judge_overrun():
            raise RequestFailed(Fault.GUARD, overrun.decode())
        if error:
            fault = Fault.CARD_FULL if status.value == OUT_OF_MEMORY else Fault.LAUNCH
            raise RequestFailed(fault, error.decode(), status.value)
        return Reply(milliseconds=milliseconds, peak_bytes=self._native.judge_peak_bytes())
