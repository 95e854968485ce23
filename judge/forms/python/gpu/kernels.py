"""Stands between a submission and Triton's compiler, loader and autotuner."""

import functools
from collections.abc import Callable
from typing import Any

import triton
from triton.compiler import CompiledKernel
from triton.runtime import Autotuner, JITFunction, driver

from judge.forms.python.compiling import compiling
from judge.forms.python.gpu.ahead import Backlog
from judge.forms.python.gpu.paused import paused_cubin
from judge.forms.python.gpu.tuning import benchmark


class TritonKernels:
    """Hooks into Triton, so a process makes only one."""

    def __init__(self) -> None:
        self.defined = False
        """Whether the submission has defined a kernel."""
        self.names: set[str] = set()
        """Of its kernels that have been loaded, as the card knows them."""
        self.backlog: Backlog | None = None
        """While this is set, a kernel that is not yet compiled is noted there, and does not run."""
        self.paused = False
        self.timed = False
        _around(JITFunction, "__init__", self._define)
        _around(triton.compiler, "compile", self._compile)
        _around(CompiledKernel, "_init_handles", self._load)
        Autotuner.do_bench = self._benchmark

    def allow_pauses(self) -> None:
        """Not from the start, since it adds to each launch."""
        paused_function = functools.cache(_paused_function)

        def function(kernel: Any) -> int | None:
            plain = vars(kernel)["function"]
            return paused_function(kernel) if plain and self.paused and _is_own(kernel) else plain

        CompiledKernel.function = property(function, lambda k, new: vars(k).update(function=new))

    def _define(self, define: Callable[..., None], jitted: Any, *args: Any, **kwargs: Any) -> None:
        define(jitted, *args, **kwargs)
        self.defined |= _by_submission(jitted)

    def _compile(self, compile_: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self.backlog is not None:
            return self.backlog.add(compile_, *args, **kwargs)
        with compiling():
            return compile_(*args, **kwargs)

    def _load(self, load: Callable[[Any], None], kernel: Any) -> None:
        if kernel.module is None:
            with compiling():  # gcc builds its launcher.
                load(kernel)
            if _is_own(kernel):
                self.names.add(kernel.name)

    def _benchmark(self, launch: Callable[[], None], quantiles: tuple[float, ...]) -> list[float]:
        if self.backlog is not None:
            launch()
            return [0.0] * len(quantiles)
        return [benchmark(launch, carefully=self.timed)] * len(quantiles)


def _around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets what it replaces as its first argument."""
    inner = getattr(owner, name)

    @functools.wraps(inner)
    def outer(*args: Any, **kwargs: Any) -> Any:
        return wrapper(inner, *args, **kwargs)

    setattr(owner, name, outer)


def _by_submission(jitted: Any) -> bool:
    """torch.compile writes Triton too."""
    return not (jitted.__module__ or "").startswith(("torch.", "triton."))


def _is_own(kernel: Any) -> bool:
    return not hasattr(kernel.src, "fn") or _by_submission(kernel.src.fn)


def _paused_function(kernel: Any) -> int:
    with compiling():
        code, card = paused_cubin(kernel), driver.active
        shared = kernel.metadata.shared
        return card.utils.load_binary(kernel.name, code, shared, card.get_current_device())[1]
