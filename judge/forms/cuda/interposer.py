"""The child's handle on interposer.cpp, which counts, caps, poisons and guards allocations."""

import ctypes
from pathlib import Path

from judge.forms.cuda.driver import OUT_OF_MEMORY
from judge.forms.form import GiveUp
from judge.forms.messages import Fault, Mode, Reply, RequestFailed

_OnRefusal = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_bool)


class Interposer:
    def __init__(self, library: Path, allowance: int, give_up: GiveUp) -> None:
        """`give_up` ends the process at a refused allocation, before its null pointer is used."""

        def refused(peak: int, over_limit: bool) -> None:
            fault = Fault.OVER_LIMIT if over_limit else Fault.CARD_FULL
            give_up(Reply(fault=fault, peak_bytes=min(peak, 2**63 - 1)))

        ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
        self._native = ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
        self._native.judge_peak_bytes.restype = ctypes.c_size_t
        self._native.judge_overrun.restype = ctypes.c_char_p
        self._native.judge_pending_error.restype = ctypes.c_char_p
        self._refused = _OnRefusal(refused)
        self._native.judge_configure(ctypes.c_size_t(allowance), self._refused)

    @property
    def peak_bytes(self) -> int:
        return self._native.judge_peak_bytes()

    def wrapper(self, function: str) -> ctypes.c_void_p:
        """What stands for this function of the CUDA runtime."""
        return ctypes.cast(self._native[f"__wrap_{function}"], ctypes.c_void_p)

    def allow(self, allowance: int) -> None:
        self._native.judge_allow(ctypes.c_size_t(allowance))

    def replace_device_code(self, fatbin: bytes | None) -> None:
        """For the next library that is loaded. The bytes must outlive it."""
        self._native.judge_replace_device_code(fatbin)

    def begin(self, mode: Mode) -> None:
        self._native.judge_begin(list(Mode).index(mode))

    def check(self) -> None:
        """After a call: raises RequestFailed at a changed guard band, or an error left unread."""
        status = ctypes.c_int()
        error = self._native.judge_pending_error(ctypes.byref(status))
        if overrun := self._native.judge_overrun():
            raise RequestFailed(Fault.GUARD, overrun.decode())
        if error:
            fault = Fault.CARD_FULL if status.value == OUT_OF_MEMORY else Fault.LAUNCH
            raise RequestFailed(fault, error.decode(), status.value)
