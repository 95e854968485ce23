"""Calls a Python submission on a card, with the judge's lent buffers as its tensors."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import msgspec
import torch

from judge.forms.cuda.driver import FATAL, DriverError, checked, cuda
from judge.forms.form import Clock, GiveUp
from judge.forms.messages import (
    AHEAD,
    REHEARSAL,
    Invoke,
    Layout,
    Mode,
    Places,
    Reply,
    RequestFailed,
    Unchecked,
)
from judge.forms.python.compiling import GAUGE, compiling
from judge.forms.python.gpu.ahead import Backlog
from judge.forms.python.gpu.allocations import Allocations
from judge.forms.python.gpu.kernels import TritonKernels
from judge.forms.python.gpu.own_share import kernel_names, own_libraries, own_share, trace
from judge.forms.python.gpu.torch_builds import watch_torch_builds
from judge.forms.python.hosted import Hosted, Tensors, typed


class PythonLoader:
    """The first build that is loaded is the file itself. Any other but AHEAD has pauses."""

    _hosted: Hosted

    def __init__(self, support: list[Path], allowance: int, give_up: GiveUp) -> None:
        torch.cuda.init()
        self._home = Path.cwd()
        self._allocations = Allocations(support[0], allowance, give_up)
        self._kernels = TritonKernels()
        self._backlog = Backlog()
        self._plain = ""
        watch_torch_builds()

    def load(self, build: str, binary: Path, device_code: Path | None = None) -> Reply:
        GAUGE.reset()
        if build == AHEAD:
            with compiling():
                self._backlog.compile()
            return Reply()
        if self._plain:
            return self._allow_pauses()
        self._plain = build
        self._allocations.begin(Mode.POISONED)
        try:
            self._hosted = Hosted(binary, "cuda")
        finally:
            _raise_kernel_fault()
        self._allocations.interposer.check()
        return Reply(defines_kernels=self._kernels.defined)

    def call(self, request: Invoke, buffers: Places, clock: Clock) -> Reply:
        GAUGE.reset()
        self._allocations.begin(request.mode)
        tensors = {name: _lent(*buffers[name], layout) for name, layout in request.layouts.items()}
        if request.build == REHEARSAL:
            address, size = max(buffers.values(), key=lambda place: place[1])
            fill = partial(cuda.cuMemsetD16Async, address, 1, size // 2, 0)
            finish = self.rehearsed_finish(request, tensors)
            return Reply(milliseconds=clock.host_call(fill, witnessed=True, then=finish))
        kernels = self._kernels
        kernels.backlog = self._backlog if request.build == AHEAD else None
        kernels.paused = request.build not in (self._plain, AHEAD)
        kernels.timed = request.mode is Mode.TIMED
        try:
            reply = self._call(request, tensors, clock)
        except RequestFailed:
            _raise_kernel_fault()
            raise
        self._allocations.interposer.check()
        peak, unchecked = self._allocations.interposer.peak_bytes, self._allocations.unchecked
        return msgspec.structs.replace(reply, peak_bytes=peak, unchecked=frozenset(unchecked))

    def rehearsed_finish(self, request: Invoke, tensors: Tensors) -> Callable[[object], None]:
        """What a form does after a call is within the judge's clock, so its cost is rehearsed."""
        return lambda result: None

    def _call(self, request: Invoke, tensors: Tensors, clock: Clock) -> Reply:
        hosted, timed = self._hosted, request.mode is Mode.TIMED
        (entry,) = request.entries
        call = hosted.bind(entry, tensors)
        if request.build == AHEAD:
            with hosted.explaining():
                call()
            checked(cuda.cuCtxSynchronize())
            return Reply()
        if request.traced:
            with hosted.explaining():
                traced = trace(call)
            own = self._kernels.names | kernel_names(own_libraries(self._home))
            return Reply(own_share=own_share(traced, own))
        GAUGE.reset()
        with hosted.explaining(), nullcontext() if timed else hosted.watch.recording():
            milliseconds = clock.host_call(call, timed, partial(hosted.finish, tensors=tensors))
        if not timed:
            milliseconds = max(milliseconds - 1e3 * GAUGE.seconds, 0)
        return hosted.fill(Reply(milliseconds=milliseconds))

    def _allow_pauses(self) -> Reply:
        if not (self._kernels.defined or self._kernels.names):
            return Reply(unchecked=frozenset([Unchecked.PAUSES]))
        self._kernels.allow_pauses()
        extended = [Unchecked.PAUSES_IN_EXTENSIONS] if own_libraries(self._home) else []
        return Reply(unchecked=frozenset(extended))


class _Bytes:
    def __init__(self, address: int, size: int) -> None:
        interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 3}
        self.__cuda_array_interface__ = interface


def _lent(address: int, size: int, layout: Layout) -> torch.Tensor:
    if not size:
        return torch.empty(layout.shape, dtype=getattr(torch, layout.type), device="cuda")
    return typed(torch.as_tensor(_Bytes(address, size), device="cuda"), layout)


def _raise_kernel_fault() -> None:
    """torch and Triton raise it as an exception of some later line, which is not to blame."""
    try:
        checked(cuda.cuCtxSynchronize())
    except DriverError as error:
        if error.status in FATAL:
            raise
