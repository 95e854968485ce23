"""Launches a plan's kernels through CuPy."""

import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from judge.forms.cuda.driver import FATAL, DriverError
from judge.forms.form import Clock, GiveUp
from judge.forms.messages import Entry, Fault, Invoke, Launch, Mode, Places, Reply, RequestFailed

_CupyError = cupy.cuda.driver.CUDADriverError


class Kernels:
    def __init__(self, support: list[Path], allowance: int, give_up: GiveUp) -> None:
        self._functions: dict[str, Callable[[str], Any]] = {}
        self._warm = False

    def load(self, build: str, binary: Path, device_code: Path | None = None) -> None:
        module = cupy.RawModule(path=str(device_code or binary))
        self._functions[build] = functools.cache(module.get_function)

    def call(self, request: Invoke, buffers: Places, clock: Clock) -> Reply:
        try:
            ready = [self._ready(request.build, entry, buffers) for entry in request.entries]
        except _CupyError as error:
            raise DriverError(error.status) from None

        def enqueue() -> None:
            for launch in ready:
                launch()

        milliseconds = clock.launches(enqueue, gated=request.mode is Mode.TIMED and self._warm)
        self._warm = request.mode is Mode.TIMED
        return Reply(milliseconds=milliseconds)

    def _ready(self, build: str, entry: Entry, buffers: Places) -> Callable[[], None]:
        assert entry.launch is not None
        function = self._functions[build](entry.symbol)
        if entry.launch.shared > function.max_dynamic_shared_size_bytes:
            function.max_dynamic_shared_size_bytes = entry.launch.shared
        # CuPy passes a numpy scalar at its own width, and a Python number always as 64 bits.
        arguments = tuple(
            np.uint64(buffers[a][0]) if isinstance(a, str) else np.dtype(a.type.value).type(a.value)
            for a in entry.args
        )
        return functools.partial(_launch, entry.launch, function, arguments)


def _launch(launch: Launch, function: Any, arguments: tuple[np.generic, ...]) -> None:
    grid, block = launch.grid, launch.block
    try:
        # CuPy shrinks a cooperative grid that does not fit, with only a warning.
        with warnings.catch_warnings(action="error"):
            options = {"shared_mem": launch.shared, "enable_cooperative_groups": launch.cooperative}
            function.kernel(grid, block, arguments, **options)
    except Warning:
        cause = "a cooperative grid must fit on the card at once, and this one does not"
        raise RequestFailed(Fault.LAUNCH, f"{launch.label} failed: {cause}") from None
    except _CupyError as error:
        if error.status in FATAL:  # An earlier kernel's fault, which this launch only reports.
            raise DriverError(error.status) from None
        cause = (
            f"{DriverError(error.status)} (grid {grid}, block {block}; with {function.num_regs} "
            f"registers a thread, a block may have {function.max_threads_per_block} threads)"
        )
        raise RequestFailed(Fault.LAUNCH, f"{launch.label} failed: {cause}", error.status) from None
