"""Calls a host `solve`, with interposer.cpp between it and the CUDA runtime."""

import ctypes
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from judge.forms.cuda.driver import OUT_OF_MEMORY
from judge.runner.gpu.child.timer import Timer
from judge.runner.gpu.messages import Fault, Mode, Reply, RequestFailed

_OnRefusal = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_bool)


class Interposer:
    def __init__(self, path: Path, allowance: int, give_up: Callable[[Reply], NoReturn]) -> None:
        """`give_up` ends the process at a refused allocation, before its null pointer is used."""

        def refused(peak: int, over_limit: bool) -> None:
            fault = Fault.OVER_LIMIT if over_limit else Fault.CARD_FULL
            give_up(Reply(fault=fault, peak_bytes=peak))

        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
        self._native = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
        self._native.judge_peak_bytes.restype = ctypes.c_size_t
        self._native.judge_overrun.restype = ctypes.c_char_p
        self._native.judge_pending_error.restype = ctypes.c_char_p
        self._refused = _OnRefusal(refused)
        self._native.judge_configure(ctypes.c_size_t(allowance), self._refused)

    def replace_device_code(self, fatbin: bytes | None) -> None:
        """For the libraries that are loaded from now on."""
        self._native.judge_replace_device_code(fatbin)

    def call(self, solve: Callable[[], object], mode: Mode, timer: Timer) -> Reply:
        self._native.judge_begin(list(Mode).index(mode))
        milliseconds = timer.host_call(solve, witnessed=mode is Mode.TIMED)
        status = ctypes.c_int()
        error = self._native.judge_pending_error(ctypes.byref(status))
        if overrun := self._native.judge_overrun():
            raise RequestFailed(Fault.GUARD, overrun.decode())
        if error:
            fault = Fault.CARD_FULL if status.value == OUT_OF_MEMORY else Fault.LAUNCH
            raise RequestFailed(fault, error.decode(), status.value)
        return Reply(milliseconds=milliseconds, peak_bytes=self._native.judge_peak_bytes())


class Library:
    def __init__(self, path: Path, interposer: Interposer, fatbin: bytes | None) -> None:
        self._interposer = interposer
        self._fatbin = fatbin  # The runtime reads it at the first launch.
        interposer.replace_device_code(fatbin)
        try:
            self._solve = ctypes.CDLL(str(path)).judge_solve
        except OSError as error:
            raise RequestFailed(Fault.LOAD, str(error).removeprefix(f"{path}: ")) from None

    def call(
        self, arguments: list[list[Any]], addresses: Mapping[str, int], mode: Mode, timer: Timer
    ) -> Reply:
        values = [
            np.array(addresses[value], np.uint64) if kind == "pointer" else np.array(value, kind)
            for kind, value in arguments
        ]
        slots = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        return self._interposer.call(lambda: self._solve(slots), mode, timer)
