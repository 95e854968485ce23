"""Says that it is ready, then serves requests until the socket closes."""

import mmap
import os
import shutil
import socket
from collections.abc import Callable
from pathlib import Path

import msgspec
import torch

from judge.forms.messages import MAX_PACKET, Reply, RequestFailed
from judge.forms.python.blame import blame
from judge.forms.python.hosted import Hosted, typed
from judge.forms.python.package import Package
from judge.runner.cpu.python.child import card, launches
from judge.runner.cpu.python.child.memory import Memory
from judge.runner.cpu.python.child.meter import Halted, Meter
from judge.runner.cpu.python.protocol import STEP_LIMIT, Import, Interpret, Outcome, Request


class Child:
    _hosted: Hosted
    _package: Package

    def __init__(self, shared: int) -> None:
        self._shared = shared
        self._meter = Meter()
        self._memory = Memory(self._meter)
        self._launcher = launches.install(self._meter, self._memory)
        card.install(self._meter, self._memory)

    def load(self, request: Import, fd: int) -> Outcome:
        path = Path("package.json")
        with open(fd, "rb") as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        self._package, self._memory.allowance = Package.read(path), request.allowance

        def run() -> Reply:
            self._hosted = Hosted(path, "cpu")
            return Reply()

        return self._metered(run, STEP_LIMIT)

    def call(self, request: Interpret) -> Outcome:
        memory, hosted = mmap.mmap(self._shared, 0), self._hosted
        with torch._C.DisableTorchFunction():
            tensors = {
                name: typed(_lent(memory, *place), request.layouts[name])
                for name, place in request.places.items()
            }
            self._memory.begin(tensors, request.inputs, request.zeroed)
        self._launcher.side_by_side = request.side_by_side

        def run() -> Reply:
            call = hosted.bind(request.entry, tensors)
            with hosted.watch.recording(), hosted.explaining():
                result = call()
            hosted.finish(result, tensors)
            if torch.backends.cuda.matmul.fp32_precision == "tf32":
                self._meter.unchecked.add("tf32")
            dots = tuple(self._launcher.builder.tf32_lines)
            return hosted.fill(Reply(peak_bytes=self._memory.peak, tf32_lines=dots))

        return self._metered(run, request.steps)

    def _metered(self, run: Callable[[], Reply], steps: int) -> Outcome:
        """What the meter has halted it for stands, even if the submission has caught that."""
        meter = self._meter
        try:
            with meter.counting(steps):
                reply = run()
        except RequestFailed as failure:
            reply = card.doubted(failure)
        except Halted:
            reply = Reply()
        if meter.halted:
            reply = blame(meter.fault, self._package).reply if meter.fault else Reply()
        return Outcome(
            reply,
            meter.steps,
            meter.overrun,
            meter.line,
            self._memory.conflict_line,
            self._memory.input_writes,
            tuple(meter.unchecked),
        )


def _lent(memory: mmap.mmap, offset: int, size: int) -> torch.Tensor:
    """With a storage of exactly its size, beyond which torch lets no view reach."""
    if not size:
        return torch.empty(0, dtype=torch.uint8)
    return torch.frombuffer(memory, dtype=torch.uint8, count=size, offset=offset)


def serve(channel: int, shared: int) -> None:
    judge, child = socket.socket(fileno=channel), Child(shared)
    outcome, process = Outcome(Reply()), os.getpid()
    while os.getpid() == process:  # A fork of the submission's must not answer too.
        judge.send(msgspec.json.encode(outcome))
        packet, fds, _, _ = socket.recv_fds(judge, MAX_PACKET, 1)
        if not packet:
            return
        request = msgspec.msgpack.decode(packet, type=Request)
        outcome = child.load(request, *fds) if isinstance(request, Import) else child.call(request)
