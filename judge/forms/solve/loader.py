"""Calls a host `solve`, with interposer.cpp between it and the CUDA runtime."""

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from judge.forms.cuda.driver import cuda
from judge.forms.cuda.interposer import Interposer
from judge.forms.form import Clock, GiveUp
from judge.forms.messages import REHEARSAL, Fault, Invoke, Mode, Places, Reply, RequestFailed


class Libraries:
    def __init__(self, support: list[Path], allowance: int, give_up: GiveUp) -> None:
        self._interposer = Interposer(support[0], allowance, give_up)
        self._builds: dict[str, tuple[ctypes.CDLL, bytes | None]] = {}

    def load(self, build: str, binary: Path, device_code: Path | None = None) -> None:
        # It is kept, since the runtime reads it only at the first launch.
        fatbin = device_code.read_bytes() if device_code else None
        self._interposer.replace_device_code(fatbin)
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
        self._interposer.begin(mode)
        milliseconds = clock.host_call(solve, witnessed=mode is Mode.TIMED)
        self._interposer.check()
        return Reply(milliseconds=milliseconds, peak_bytes=self._interposer.peak_bytes)
