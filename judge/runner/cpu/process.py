"""One contained emulating process, which serves calls until one of them ends it."""

import os
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from judge.challenge.manifest import MIB, Manifest
from judge.records.errors import Stop
from judge.records.verdict import Verdict
from judge.runner.child_process import ChildProcess, explain_death
from judge.runner.cpu.protocol import Reply
from judge.sandbox import Policy, spawn

BACKSTOP_SECONDS = 120
"""For what takes no steps, such as a system call that never returns."""
OWN_MEMORY = 256 * MIB
"""Stacks, tensors and the runtime, which do not count against a submission."""
_RECORD_BYTES = 6
"""What the conflict finder keeps for each byte of device memory that kernels use."""
_MOST_RECORD_BYTES = 2048 * MIB
_MOST_REPLY_BYTES = 1 << 16


class Process(ChildProcess):
    def __init__(self, executable: Path, manifest: Manifest) -> None:
        self._manifest = manifest
        with self._starting(socket.SOCK_STREAM) as (workdir, fd):
            self._tensors = os.memfd_create("tensors")
            self._resources.callback(os.close, self._tensors)
            env = {"JUDGE_CHANNEL": str(fd), "JUDGE_TENSORS": str(self._tensors)}
            memory = self._memory_cap(0)
            policy = Policy(workdir, (executable.parent,), memory_bytes=memory, disposable=True)
            self.confined = spawn([executable], policy, env, [fd, self._tensors])

    def send(self, words: Iterable[object]) -> None:
        self._channel.settimeout(BACKSTOP_SECONDS)
        with suppress(OSError):  # Its reply, or the lack of one, says why.
            self._channel.sendall(" ".join([*map(str, words), "\n"]).encode())

    def call(self, request: Iterable[object], tensors: bytearray) -> Reply:
        """Updates `tensors` in place, by a copy that the process cannot alter later."""
        os.pwrite(self._tensors, tensors, 0)
        self.send(request)
        reply = self._receive()
        if not reply.stop and os.preadv(self._tensors, [tensors], 0) != len(tensors):
            raise Stop(Verdict.RUNTIME_ERROR, "damaged a descriptor that belongs to the judge")
        return reply

    def _receive(self) -> Reply:
        reply, pending, received = Reply(), b"", 0
        deadline = time.monotonic() + BACKSTOP_SECONDS
        while not reply.ended:
            self._channel.settimeout(max(deadline - time.monotonic(), 1e-3))
            try:
                piece = self._channel.recv(_MOST_REPLY_BYTES)
            except TimeoutError:
                cause = f"a call was still running after {BACKSTOP_SECONDS} s, within its steps"
                raise Stop(Verdict.NEEDS_GPU, f"{cause}; only a GPU can time it") from None
            except ConnectionError:
                piece = b""
            if not piece:
                raise self._death()
            *lines, pending = (pending + piece).split(b"\n")
            if (received := received + len(piece)) > _MOST_REPLY_BYTES:
                lines = [b"too much"]
            for line in lines:
                reply.add(line.decode(errors="replace"))
            if reply.held_bytes:
                self.confined.limit_memory(self._memory_cap(reply.held_bytes))
        return reply

    def _memory_cap(self, device_bytes: int) -> int:
        device_bytes = min(device_bytes, self._manifest.device_memory_limit)
        records = min(_RECORD_BYTES * device_bytes, _MOST_RECORD_BYTES)
        return self._manifest.host_memory_limit + OWN_MEMORY + device_bytes + records

    def _death(self) -> Stop:
        # Once it has started, the runtime catches a segmentation fault itself.
        unloaded = Stop(Verdict.NEEDS_GPU, "its static arrays do not fit this machine's memory")
        return explain_death(self.confined, self._manifest.host_memory_limit, unloaded)
