"""Stands in for a Triton launch: the real compiler checks it, then each program is interpreted."""

import itertools
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import interpreter
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.jit import JITFunction, TensorWrapper

from judge.forms.messages import Fault, RequestFailed
from judge.runner.cpu.python.child.builder import Builder
from judge.runner.cpu.python.child.compiler import Checked, Compiler
from judge.runner.cpu.python.child.language import Language, plain
from judge.runner.cpu.python.child.memory import Memory
from judge.runner.cpu.python.child.meter import OPERATION, Meter
from judge.runner.cpu.python.protocol import Overrun

_LARGEST_GRID = (2**31 - 1, 65535, 65535)
_SAMPLE = 20
"""Once a launch has taken this small a part of the limit, its pace so far is believed."""
_HOPELESS = 3
"""The first programs may be the heaviest, as in a causal kernel, where they take twice the mean."""


class Launcher:
    def __init__(self, meter: Meter, memory: Memory) -> None:
        self._meter, self._memory = meter, memory
        self._compiler = Compiler(meter)
        self.builder = Builder(meter, memory)
        self._language = Language(self.builder, meter)
        self.side_by_side = False
        self._began = self._program_began = self._done = 0

    def run(self, function: JITFunction, args: Any, grid: Any, warmup: bool, options: Any) -> Any:
        with self._meter.untraced(), torch._C.DisableTorchFunction():
            if warmup:
                return self._compiler.build(function, args, options)
            checked = self._compiler.check(function, args, options)
        for hook in function.pre_run_hooks:
            hook(*args, **options)
        sizes = _grid(grid(checked.arguments) if callable(grid) else grid)
        with self._meter.untraced(), torch._C.DisableTorchFunction(), self._interpreting():
            self._launch(function, checked, sizes)
        return checked.kernel

    def fits(self, function: JITFunction, args: Any, options: Any) -> None:
        with self._meter.untraced(), torch._C.DisableTorchFunction():
            self._compiler.check(function, args, options)

    @contextmanager
    def _interpreting(self) -> Iterator[None]:
        """The compiler has accepted the kernel, so an exception is the interpreter's own lack."""
        self._meter.unchecked.add("interpreted")
        self._meter.diagnose, self._began, self._done = self._diagnose, self._meter.steps, 0
        try:
            with self._language.interpreted(), np.errstate(all="ignore"):  # noqa: SIM117
                with warnings.catch_warnings(action="ignore"):
                    yield
        except Exception as error:
            said = str(error).partition("\n")[0] or type(error).__name__
            failure = RequestFailed(
                Fault.NEEDS_GPU, f"Triton's interpreter cannot run this: {said}"
            )
            self._meter.halt(failure.with_traceback(error.__traceback__))
        finally:
            self._meter.diagnose = None

    def _launch(self, function: JITFunction, checked: Checked, sizes: tuple[int, ...]) -> None:
        meter, builder, body = self._meter, self.builder, self._language.callable(function)
        self._memory.begin_launch()
        builder.set_grid_dim(*sizes)
        builder.has_tf32 = checked.has_tf32
        values = [self._value(value, checked.types[n]) for n, value in checked.arguments.items()]
        count, (width, height, _) = math.prod(sizes), sizes
        order = range(count - 1, -1, -1) if self.side_by_side else range(count)
        with builder.isolating(self.side_by_side and not checked.synchronises) as end_program:
            for index in order:
                builder.set_grid_idx(
                    index % width, index // width % height, index // width // height
                )
                self._memory.program, self._program_began = self._done + 1, meter.steps
                meter.spend(OPERATION)
                body(*values)
                end_program()
                self._done += 1
                spent = meter.steps - self._began
                hopeless = spent * count > _HOPELESS * meter.limit * self._done
                if hopeless and spent * _SAMPLE > meter.limit:
                    meter.run_out(Overrun.WIDE)

    def _diagnose(self) -> Overrun:
        if 2 * self._began > self._meter.limit:  # Host code launches one kernel after another.
            return Overrun.STUCK
        if 2 * self._language.steps_in_while() > self._meter.limit:
            return Overrun.STUCK
        ending = 2 * self._program_began > self._meter.limit
        return Overrun.WIDE if ending else Overrun.BUSY

    def _value(self, value: Any, spelled: Any) -> Any:
        """An argument, with the type that the compiler has given it."""
        if spelled == "constexpr":
            return plain(value)
        if isinstance(spelled, tuple):
            values = list(itertools.starmap(self._value, zip(value, spelled, strict=True)))
            return type(value)(*values) if hasattr(value, "_fields") else tuple(values)
        if spelled.startswith("tensordesc"):
            return interpreter._implicit_cvt(value)
        if isinstance(value, TensorWrapper):
            value = value.base
        if isinstance(value, torch.Tensor):
            value = self._memory.pointer(value)
        elif hasattr(value, "data_ptr"):
            value = value.data_ptr()
        return self.builder.constant(value, tl.str_to_ty(spelled, None))


def _grid(grid: Any) -> tuple[int, ...]:
    if not isinstance(grid, tuple | list) or not grid:
        raise TypeError(f"a launch's grid must be a tuple of 1 to 3 integers, not {grid!r}")
    sizes = tuple(range(size).stop for size in (*grid, 1, 1)[:3])
    if any(size > largest for size, largest in zip(sizes, _LARGEST_GRID, strict=True)):
        raise RuntimeError(f"the grid {sizes} is larger than a card's limit of {_LARGEST_GRID}")
    return sizes if min(sizes) > 0 else (0, 1, 1)


def install(meter: Meter, memory: Memory) -> Launcher:
    launcher, prune = Launcher(meter, memory), Autotuner.prune_configs

    def run(function: JITFunction, *args: Any, grid: Any, warmup: bool, **options: Any) -> Any:
        if grid is _fitting:
            return launcher.fits(function, args, options)
        return launcher.run(function, args, grid, warmup, options)

    def first_that_fits(tuner: Autotuner, options: dict[str, Any]) -> list[Any]:
        meter.unchecked.add("autotuned")
        configs = prune(tuner, options)
        for config in configs:
            given = {**options, **config.all_kwargs()}
            if config.pre_hook:
                config.pre_hook({**tuner.nargs, **given})
            try:
                tuner.fn.run(*tuner.nargs.values(), **given | {"grid": _fitting, "warmup": True})
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
                continue
            return [config]
        return configs[:1]

    JITFunction.run, Autotuner.prune_configs = run, first_that_fits
    Autotuner._bench = lambda *args, **options: [0.0]
    return launcher


def _fitting() -> None:
    """As a grid, it asks only whether the launch would be accepted."""
