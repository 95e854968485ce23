"""A child with a submission loaded: turns calls into requests, and faults into verdicts."""

import os
import secrets
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from judge.challenge.call import Call
from judge.challenge.manifest import MIB, Manifest
from judge.forms.cuda.driver import ADDRESS_FAULTS, DriverError
from judge.forms.program import Program
from judge.forms.solve.interposer import build_interposer
from judge.records.errors import JudgeError, Stop
from judge.records.verdict import Verdict
from judge.runner.cards import Card
from judge.runner.gpu.baton import Baton, baton_file
from judge.runner.gpu.buffers import Arena, Buffers, buffer_sizes, span
from judge.runner.gpu.messages import Fault, Mode, Reply
from judge.runner.gpu.process import Meanwhile, Process
from judge.runner.gpu.usage import Usage
from judge.runner.gpu.work import describe_work

PLAIN_BUILD = "plain"
LOAD_SECONDS = 10
"""For loading a library, which runs its constructors."""
FIRST_CALL_SECONDS = 1
"""Added to the time limit of a build's first call, which loads its kernels."""
DRIVER_MEMORY = 64 * MIB
"""What the driver may take for a submission's code and streams, beyond the submission's limit."""
_SMALLEST_ARENA = 64 * MIB
_TIMED_SHIFT = 16 * MIB
"""Timed calls move their buffers by up to this much, so that no one placement sets the median."""
_PAGE = 4096


class KernelFault(Stop):
    """A kernel trapped, failed an assertion or used a bad address."""


@dataclass(frozen=True)
class Staged:
    """A call laid out in the arena, with its outputs poisoned but its inputs not yet written."""

    buffers: Buffers
    request: dict[str, Any]
    scratch_bytes: int


class Link:
    def __init__(
        self, process: Process, card: Card, usage: Usage, program: Program, manifest: Manifest
    ) -> None:
        self.process = process
        self._card, self._usage = card, usage
        self._program, self._manifest = program, manifest
        self._arena: Arena | None = None
        self._pids: list[int] = []
        self._known_pids: set[int] = set()
        self._own_bytes = 0
        self._seen_bytes = 0
        self._called: set[str] = set()
        self.builds: set[str] = set()

    def connect(self) -> None:
        """All the set-up that runs no submitted code."""
        self.process.wait_ready()
        self.process.limit_host_memory(self._manifest.host_memory_limit)
        if not self._program.plan:
            allowance = max(self._manifest.device_memory_limit - self._program.static_bytes, 0)
            try:
                self._send_files("load_interposer", [build_interposer()], allowance=allowance)
            except Stop as stop:
                raise JudgeError(f"the GPU runner did not start: {stop.message}") from None
        self._own_bytes = self._driver_account()

    @property
    def watches_memory(self) -> bool:
        return self._own_bytes > 0

    def close(self) -> None:
        self.process.close()
        self.release_memory()

    def release_memory(self) -> None:
        """The driver frees it once the child has let go of it too."""
        if self._arena:
            self._arena.close()
            self._arena = None

    def load(self, build: str = PLAIN_BUILD, device_code: Path | None = None) -> None:
        """`device_code` replaces the program's own."""
        if self._program.plan:
            self._send_files("load_kernels", [device_code or self._program.binary], build=build)
        else:
            files = [self._program.binary, *([device_code] if device_code else [])]
            self._send_files("load_library", files, build=build)
        self.builds.add(build)

    def share_baton(self) -> Baton:
        """From now on, each timed call of a `solve` waits for it."""
        fd = baton_file()
        try:
            self._raise_fault(self.process.ask({"do": "take_baton"}, LOAD_SECONDS, [fd]))
            return Baton(fd)
        finally:
            os.close(fd)

    def stage(self, call: Call, mode: Mode, build: str = PLAIN_BUILD) -> Staged:
        scratch, work = describe_work(self._program, self._manifest, call)
        room = _TIMED_SHIFT if mode is Mode.TIMED else 0
        memory = self._memory(span(buffer_sizes(call, scratch)) + room)
        shift = secrets.randbelow(room // _PAGE + 1) * _PAGE
        buffers = Buffers(memory[: len(memory) - shift], call, scratch)
        buffers.poison(zeroed=mode is Mode.ZEROED)
        request = {
            "do": "call",
            "build": build,
            "mode": mode,
            "buffers": buffers.places,
            "work": work,
            "private": False,
        }
        return Staged(buffers, request, sum(scratch.values()) + self._program.static_bytes)

    def call(
        self,
        staged: Staged,
        watched: bool = True,
        slowdown: float = 1,
        meanwhile: Meanwhile | None = None,
    ) -> Reply:
        """What the judge has queued on the card must finish before the child begins."""
        build, limit = staged.request["build"], self._manifest.time_limit
        seconds = limit * slowdown + (0 if build in self._called else FIRST_CALL_SECONDS)
        self._called.add(build)
        self._seen_bytes = 0
        try:
            watch = (lambda: self._check_memory(staged)) if watched else None
            reply = self.process.ask(staged.request, seconds, watch=watch, meanwhile=meanwhile)
        except Stop as stop:
            if stop.verdict is Verdict.TIME_LIMIT:
                stop = Stop(stop.verdict, f"did not finish within the limit of {limit:g} s a call")
            raise stop from None
        self._raise_fault(reply)
        return reply

    def inspect(self, staged: Staged) -> None:
        """After a call: raises Stop if it took too much memory, or wrote where it must not."""
        self._check_memory(staged)
        staged.buffers.verify()

    def _check_memory(self, staged: Staged) -> None:
        """The driver's account covers what no interposer sees: stacks, pools, its own calls."""
        if self.watches_memory:
            self._seen_bytes = max(self._seen_bytes, self._driver_account() - self._own_bytes)
        taken = self._seen_bytes + staged.scratch_bytes - self._program.static_bytes
        if taken > self._manifest.device_memory_limit + DRIVER_MEMORY:
            raise self._over_limit(taken)

    def peak_bytes(self, staged: Staged, reply: Reply) -> int:
        """The exact count, unless the driver has seen much more."""
        counted = reply.peak_bytes + self._program.static_bytes
        unseen = self._seen_bytes - counted
        return staged.scratch_bytes + reply.peak_bytes + (unseen if unseen > DRIVER_MEMORY else 0)

    def _driver_account(self) -> int:
        usage = self._usage.by_process()
        if not usage.keys() <= self._known_pids:  # Host code may have started another process.
            self._known_pids |= usage.keys()
            self._pids = self.process.confined.pids()
        return sum(usage.get(pid, 0) for pid in self._pids)

    def _memory(self, size: int) -> torch.Tensor:
        if self._arena and self._arena.size >= size:
            return self._arena.bytes
        self.release_memory()
        try:
            self._arena = arena = Arena(max(size, _SMALLEST_ARENA), self._card.ordinal)
        except DriverError:
            torch.cuda.empty_cache()
            self._arena = arena = Arena(size, self._card.ordinal)
        request = {"do": "map", "size": arena.size}
        self._raise_fault(self.process.ask(request, LOAD_SECONDS, [arena.fd]))
        return arena.bytes

    def _send_files(self, action: str, paths: list[Path], **details: Any) -> None:
        """As descriptors: the judge never writes where a submission can plant a link."""
        with ExitStack() as stack:
            fds = [stack.enter_context(path.open("rb")).fileno() for path in paths]
            reply = self.process.ask({"do": action, **details}, LOAD_SECONDS, fds)
        self._raise_fault(reply)

    def _raise_fault(self, reply: Reply) -> None:
        match reply.fault:
            case Fault.NONE:
                return
            case Fault.OVER_LIMIT:
                raise self._over_limit(reply.peak_bytes + self._program.static_bytes)
            case Fault.CARD_FULL:
                # Not taken on the child's word: is the rest of its allowance really not there?
                held = max(self._driver_account() - self._own_bytes, 0)
                free, _ = torch.cuda.mem_get_info()
                if free + held < self._manifest.device_memory_limit:
                    raise JudgeError(f"the card is too full: {free // MIB:,} MiB are free")
                raise self._over_limit(None)
            case Fault.GUARD:
                raise Stop(Verdict.MEMORY_ERROR, reply.detail)
            case Fault.DEVICE:
                is_address = reply.status in ADDRESS_FAULTS
                verdict = Verdict.MEMORY_ERROR if is_address else Verdict.RUNTIME_ERROR
                hint = "; --sanitize or --device cpu can give the line" if is_address else ""
                raise KernelFault(verdict, f"a kernel faulted: {reply.detail}{hint}")
        raise Stop(Verdict.RUNTIME_ERROR, reply.detail)

    def _over_limit(self, taken: int | None) -> Stop:
        amount = f"{taken / MIB:,.0f} MiB of device memory" if taken else "all the device's memory"
        limit = self._manifest.device_memory_limit // MIB
        return Stop(Verdict.MEMORY_LIMIT, f"asked for {amount}; the limit is {limit:,} MiB")
