"""How much of a call's time on the card goes on the submission's own kernels, by CUPTI's trace."""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import torch

from judge.forms.python.compiling import compiling

_DEVICE_CODE = b".nv_fatbin"
_SYMBOL = re.compile(rb"(?<=\0)[A-Za-z_][\w$]*+(?=\0)")


def trace(call: Callable[[], object]) -> list[tuple[str, int]]:
    """The name and the nanoseconds of each kernel, copy and fill."""
    profiler = torch.autograd.profiler.profile(use_device="cuda", use_cpu=False, use_kineto=True)
    with compiling():  # CUPTI is slow to start.
        profiler.__enter__()
    try:
        call()
    finally:
        with compiling():
            profiler.__exit__(None, None, None)
    return [
        (event.name(), event.duration_ns())
        for event in (profiler.kineto_results.events() if profiler.kineto_results else ())
        if event.device_type() == torch.autograd.DeviceType.CUDA and not event.is_user_annotation()
    ]


def own_share(traced: Collection[tuple[str, int]], own: Collection[str]) -> float | None:
    total = sum(time for _, time in traced)
    return sum(time for name, time in traced if name in own) / total if total else None


def own_libraries(home: Path) -> list[bytes]:
    """The loaded libraries with device code that lie in the process's own folder."""
    mapped = {line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    files = (Path(path) for path in mapped if path.startswith(f"{home}/"))
    contents = (file.read_bytes() for file in files if file.is_file())
    return [content for content in contents if _DEVICE_CODE in content]


def kernel_names(libraries: Iterable[bytes]) -> set[str]:
    """As a trace gives them. A library registers each of its kernels by name."""
    symbols = {symbol.decode() for library in libraries for symbol in _SYMBOL.findall(library)}
    return {torch._C._demangle(name) if name.startswith("_Z") else name for name in symbols}
