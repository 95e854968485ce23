"""Loads one program into one child, lends it memory, and calls it."""

import os
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from judge.challenge.call import POISON, Call, bytes_of
from judge.challenge.manifest import MIB, Manifest
from judge.forms.cuda.driver import DriverError
from judge.forms.form import Program
from judge.forms.messages import (
    AHEAD,
    HandOn,
    Install,
    Invoke,
    Load,
    MapArena,
    Mode,
    Reply,
    Request,
    TakeBaton,
    TakeOver,
    Unchecked,
)
from judge.records.errors import Stop
from judge.records.verdict import Verdict
from judge.runner.gpu.baton import Baton, baton_file
from judge.runner.gpu.buffers import Arena, Buffers, buffer_sizes, packed, span
from judge.runner.gpu.builds import Builds
from judge.runner.gpu.edges import Placement
from judge.runner.gpu.faults import raise_fault
from judge.runner.gpu.process import START_SECONDS, Meanwhile, Process
from judge.runner.gpu.usage import MemoryAccount, Usage
from judge.runner.replies import layouts_of

PLAIN_BUILD = "plain"
_AHEAD_SECONDS = 2
"""For a call that launches nothing. It may be waiting for what a kernel would have written."""
_SMALLEST_ARENA = 64 * MIB
_SMALLEST_OWN_ARENA = 16 * MIB
_TIMED_SHIFT = 16 * MIB
"""Timed calls move their buffers by up to this much, so that no one placement sets the median."""
_PAGE = 4096
_CROWDING = 256 * MIB
"""After calls with more than this, torch's cache in the judge holds gigabytes."""


@dataclass(frozen=True)
class Staged:
    """A call laid out in the arena, with its outputs poisoned but its inputs not yet written."""

    buffers: Buffers
    request: Invoke
    scratch_bytes: int


class Caller:
    def __init__(
        self, process: Process, usage: Usage, program: Program, manifest: Manifest, builds: Builds
    ) -> None:
        self.process, self._program, self._manifest = process, program, manifest
        self._needs, self._builds = process.needs, builds
        limit, pids = manifest.device_memory_limit, process.confined.pids
        self.memory = MemoryAccount(
            usage, pids, limit, program.static_bytes, self._needs.driver_bytes
        )
        self.unchecked: set[Unchecked] = set()
        self._arenas: dict[str, Arena] = {}
        """By the buffer that owns it. The one that buffers share has no name."""
        self._called: set[object] = set()
        self.builds: set[str] = set()
        self.stretch = 1.0
        """How much a program that takes no turns slows the card, and so lengthens a time limit."""

    def connect(self) -> None:
        """All the set-up that runs no submitted code."""
        self.process.wait_ready()
        self.process.limit_host_memory(self._manifest.host_memory_limit)
        form, allowance = self._program.form, max(self.memory.limit - self.memory.static_bytes, 0)
        try:
            self._send_files(Install(form.name, allowance), form.support(), START_SECONDS)
            if self._needs.compiles:
                self.process.watch_compiling(self._builds)
        except Stop as stop:
            raise self.process.failure_to_start(stop) from None
        self.memory.own_bytes = self.memory.held()

    def close(self) -> None:
        self.process.close()
        self.release_memory()

    def release_memory(self) -> None:
        """The driver frees it once the child has let go of it too."""
        while self._arenas:
            self._arenas.popitem()[1].close()

    def load(
        self,
        build: str = PLAIN_BUILD,
        device_code: Path | None = None,
        meanwhile: Meanwhile | None = None,
    ) -> Reply:
        """`device_code` replaces the program's own."""
        if not self.builds and self._builds.archive is not None:
            self._ask(TakeOver(), [self._builds.archive])
        paths = [self._program.binary, *filter(None, [device_code])]
        problem = self._manifest.problem
        seconds = self._needs.load_seconds + (problem.build_seconds if problem else 0)
        try:
            reply = self._send_files(Load(build), paths, seconds, meanwhile)
        except Stop as stop:
            if stop.verdict is Verdict.TIME_LIMIT:
                stop = Stop(stop.verdict, f"did not load within the limit of {seconds:g} s")
            raise stop from None
        self.builds.add(build)
        return reply

    def hand_on(self) -> None:
        """Keeps what this child has compiled for the grading's later children."""
        if self._needs.compiles:
            self._builds.keep(lambda fd: self._ask(HandOn(), [fd]))

    def share_baton(self) -> Baton:
        """From now on, each timed call of host code waits for it."""
        fd = baton_file()
        try:
            self._ask(TakeBaton(), [fd])
            return Baton(fd)
        finally:
            os.close(fd)

    def stage(
        self, call: Call, mode: Mode, build: str = PLAIN_BUILD, private: bool = False
    ) -> Staged:
        work = self._program.form.work(self._program, self._manifest, call.scalars)
        room = _TIMED_SHIFT if mode is Mode.TIMED else 0
        memory = self._lend(span(buffer_sizes(call, work.scratch)) + room)
        shift = secrets.randbelow(room // _PAGE + 1) * _PAGE
        buffers = Buffers(memory[: len(memory) - shift], call, work.scratch)
        buffers.poison(zeroed_scratch=mode is Mode.ZEROED)
        if len(memory) > _CROWDING and torch.cuda.mem_get_info()[0] < self.memory.limit:
            torch.cuda.empty_cache()  # The child may need what the judge has finished with.
        request = Invoke(
            build, mode, buffers.places, work.entries, private, layouts=layouts_of(call)
        )
        return Staged(buffers, request, sum(work.scratch.values()))

    def call(
        self,
        staged: Staged,
        watched: bool = True,
        slowdown: float = 1,
        meanwhile: Meanwhile | None = None,
    ) -> Reply:
        """What the judge has queued on the card must finish before the child begins."""
        return self._invoke(staged.request, staged.scratch_bytes, watched, slowdown, meanwhile)

    def call_apart(self, call: Call, placement: Placement) -> None:
        """With each buffer in an arena of its own. Only a fault counts, so no output is read."""
        work = self._program.form.work(self._program, self._manifest, call.scalars)
        places = {}
        for name, size in buffer_sizes(call, work.scratch).items():
            memory = self._lend(placement.room(size), name)
            offset = placement.offset(name, size, len(memory))
            places[name] = offset, size
            if name in call.contents:
                memory[offset : offset + size].copy_(bytes_of(call.contents[name]))
            else:
                memory[offset : offset + size].fill_(POISON)
        torch.cuda.synchronize()
        layouts = layouts_of(call)
        request = Invoke(
            PLAIN_BUILD, Mode.POISONED, places, work.entries, apart=True, layouts=layouts
        )
        self._invoke(request, sum(work.scratch.values()))

    def call_ahead(self, call: Call) -> None:
        """On zeros, only for the child to note what it would compile. An exception is no matter."""
        work = self._program.form.work(self._program, self._manifest, call.scalars)
        sizes = buffer_sizes(call, work.scratch)
        self._lend(span(sizes))[: span(sizes)].zero_()
        torch.cuda.synchronize()
        request = Invoke(AHEAD, Mode.TIMED, packed(sizes), work.entries, layouts=layouts_of(call))
        self.process.ask(request, _AHEAD_SECONDS + self._needs.first_call_seconds)

    def _invoke(
        self,
        request: Invoke,
        scratch_bytes: int,
        watched: bool = True,
        slowdown: float = 1,
        meanwhile: Meanwhile | None = None,
    ) -> Reply:
        limit = self._manifest.time_limit
        sizes = (request.entries, *request.layouts.values()) if self._needs.compiles else ()
        first = 0 if (request.build, sizes) in self._called else self._needs.first_call_seconds
        seconds = limit * slowdown * self.stretch + first
        self._called.add((request.build, sizes))
        self.memory.seen_bytes = 0
        try:
            watch = partial(self.memory.watch, scratch_bytes) if watched else None
            reply = self.process.ask(request, seconds, watch=watch, meanwhile=meanwhile)
        except Stop as stop:
            if stop.verdict is Verdict.TIME_LIMIT:
                stop = Stop(stop.verdict, f"did not finish within the limit of {limit:g} s a call")
            raise stop from None
        return self._accepted(reply)

    def inspect(self, staged: Staged) -> None:
        """After a call: raises Stop if it took too much memory, or wrote where it must not."""
        self.memory.check(staged.scratch_bytes)
        staged.buffers.verify()

    def _lend(self, size: int, owner: str = "") -> torch.Tensor:
        if arena := self._arenas.get(owner):
            if arena.size >= size:
                return arena.bytes
            self._arenas.pop(owner).close()
        try:
            arena = Arena(max(size, _SMALLEST_OWN_ARENA if owner else _SMALLEST_ARENA))
        except DriverError:
            torch.cuda.empty_cache()
            arena = Arena(size)
        self._arenas[owner] = arena
        self._ask(MapArena(arena.size, owner), [arena.fd])
        return arena.bytes

    def _send_files(
        self,
        request: Request,
        paths: list[Path],
        seconds: float,
        meanwhile: Meanwhile | None = None,
    ) -> Reply:
        """As descriptors: the judge never writes where a submission can plant a link."""
        with ExitStack() as stack:
            fds = [stack.enter_context(path.open("rb")).fileno() for path in paths]
            return self._accepted(self.process.ask(request, seconds, fds, meanwhile=meanwhile))

    def _ask(self, request: Request, fds: Sequence[int]) -> None:
        self._accepted(self.process.ask(request, self._needs.load_seconds, fds))

    def _accepted(self, reply: Reply) -> Reply:
        raise_fault(reply, self.memory)
        self.unchecked |= reply.unchecked
        return reply
