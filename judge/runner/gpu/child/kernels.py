"""Launches a plan's kernels through CuPy."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from judge.forms.cuda.driver import FATAL, DriverError
from judge.runner.gpu.child.timer import Timer
from judge.runner.gpu.messages import Fault, Mode, Reply, RequestFailed

_CupyError = cupy.cuda.driver.CUDADriverError


class Kernels:
    def __init__(self, path: Path) -> None:
        self._module = cupy.RawModule(path=str(path))
        self._functions: dict[str, Any] = {}
        self._warm = False

    def call(
        self, launches: list[dict[str, Any]], addresses: Mapping[str, int], mode: Mode, timer: Timer
    ) -> Reply:
        try:
            ready = [
                (launch, self._function(launch), _arguments(launch, addresses))
                for launch in launches
            ]
        except _CupyError as error:
            raise DriverError(error.status) from None

        def enqueue() -> None:
            for launch, function, arguments in ready:
                _launch(launch, function, arguments)

        milliseconds = timer.launches(enqueue, gated=mode is Mode.TIMED and self._warm)
        self._warm = mode is Mode.TIMED
        return Reply(milliseconds=milliseconds)

    def _function(self, launch: dict[str, Any]) -> Any:
        symbol = launch["symbol"]
        if symbol not in self._functions:
            self._functions[symbol] = self._module.get_function(symbol)
        function = self._functions[symbol]
        if launch["shared"] > function.max_dynamic_shared_size_bytes:
            function.max_dynamic_shared_size_bytes = launch["shared"]
        return function


def _arguments(launch: dict[str, Any], addresses: Mapping[str, int]) -> tuple[np.generic, ...]:
    """CuPy passes a numpy scalar at its own width, and a Python number always as 64 bits."""
    return tuple(
        np.uint64(addresses[value]) if kind == "pointer" else np.dtype(kind).type(value)
        for kind, value in launch["args"]
    )


def _launch(launch: dict[str, Any], function: Any, arguments: tuple[np.generic, ...]) -> None:
    grid, block = tuple(launch["grid"]), tuple(launch["block"])
    try:
        # CuPy shrinks a cooperative grid that does not fit, with only a warning.
        with warnings.catch_warnings(action="error"):
            function.kernel(
                grid,
                block,
                arguments,
                shared_mem=launch["shared"],
                enable_cooperative_groups=launch["cooperative"],
            )
    except Warning:
        cause = "a cooperative grid must fit on the card at once, and this one does not"
        raise RequestFailed(Fault.LAUNCH, f"{launch['label']} failed: {cause}") from None
    except _CupyError as error:
        if error.status in FATAL:  # An earlier kernel's fault, which this launch only reports.
            raise DriverError(error.status) from None
        cause = (
            f"{DriverError(error.status)} (grid {grid}, block {block}; with {function.num_regs} "
            f"registers a thread, a block may have {function.max_threads_per_block} threads)"
        )
        raise RequestFailed(
            Fault.LAUNCH, f"{launch['label']} failed: {cause}", error.status
        ) from None
