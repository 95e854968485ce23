"""A Python submission inside its process, on either device: loaded once, then called."""

import concurrent.futures.thread
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

import msgspec
import torch

from judge.forms.messages import Entry, Layout, Reply
from judge.forms.python.blame import blame
from judge.forms.python.extensions.hook import Extensions
from judge.forms.python.extensions.request import may_build
from judge.forms.python.package import Package
from judge.forms.python.triton_watch import Watch
from judge.records.precision import Precision

Tensors = Mapping[str, torch.Tensor]


class Callee(Protocol):
    """A form's part: what to call in the user's file, and how. Only the bound call is timed."""

    def __init__(self, package: Package, device: str) -> None: ...
    def bind(self, entry: Entry, tensors: Tensors) -> Callable[[], object]: ...
    def finish(self, result: object, tensors: Tensors) -> str | None:
        """May return a note for the report."""


class Hosted:
    """Whatever the user's code raises comes out as RequestFailed."""

    def __init__(self, binary: Path, device: str) -> None:
        self.package = Package.read(binary)
        self.watch = Watch()
        self._note: str | None = None
        self._extensions = Extensions(self.package.extensions, device)
        prepare_process(self.package)
        if may_build(self.package.text):
            self._extensions.serve()
        with self.explaining(importing=True):
            self._callee: Callee = resolve_name(self.package.callee)(self.package, device)

    def bind(self, entry: Entry, tensors: Tensors) -> Callable[[], object]:
        """Call the result inside `explaining`."""
        with self.explaining():
            return _with_its_threads(self._callee.bind(entry, tensors))

    def finish(self, result: object, tensors: Tensors) -> None:
        with self.explaining():
            self._note = self._callee.finish(result, tensors)

    def fill(self, reply: Reply) -> Reply:
        """Adds what the last call has shown."""
        notes = (*reply.notes, self._note) if self._note else reply.notes
        return msgspec.structs.replace(self.watch.fill(reply), notes=notes)

    @contextmanager
    def explaining(self, importing: bool = False) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            failure = blame(error, self.package, importing)
            if self._extensions.shortcut_failed:  # Like a crash, this goes to the stock build.
                failure.reply = msgspec.structs.replace(failure.reply, log="")
            raise failure from None


def _with_its_threads(call: Callable[[], object]) -> Callable[[], object]:
    """A call lasts until the threads that it starts have ended, as a program does."""
    earlier = set(threading.enumerate())
    pooled = concurrent.futures.thread._threads_queues  # These wait for more work for ever.

    def whole() -> object:
        result = call()
        for thread in threading.enumerate():
            if not (thread in earlier or thread.daemon or thread in pooled):
                thread.join()
        return result

    return whole


def prepare_process(package: Package) -> None:
    """All that is set before the user's file is imported."""
    allow_tf32(package.precision is not Precision.FLOAT32)


def allow_tf32(allowed: bool) -> None:
    """By the older switches: torch refuses to read those once the newer ones have been set."""
    with warnings.catch_warnings(action="ignore"):
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed


def is_cuda_runtime(library: object) -> bool:
    """Of a name given to ctypes. LeetGPU's older files get their scratch from there."""
    return Path(str(library)).name.startswith("libcudart.so")


def typed(raw: torch.Tensor, layout: Layout) -> torch.Tensor:
    """From a buffer's bytes."""
    return raw.view(getattr(torch, layout.type)).view(layout.shape).detach()
