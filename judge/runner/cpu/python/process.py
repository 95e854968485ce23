"""One contained Python process, which serves a submission's calls on the CPU."""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from judge.challenge.manifest import MIB, Manifest
from judge.forms.messages import MAX_PACKET
from judge.forms.python.package import COMPILE_SECONDS
from judge.forms.python.server import torch_server
from judge.records.errors import JudgeError, Stop
from judge.records.verdict import Verdict
from judge.runner.child_process import ChildProcess, explain_death
from judge.runner.cpu.python.protocol import Outcome, Request
from judge.sandbox import python_policy, spawn

OWN_MEMORY = 1024 * MIB
"""torch, Triton's compiler and the tensors, which do not count against a submission."""
_SERVE = "judge.runner.cpu.python.child.main:serve"


class Process(ChildProcess):
    def __init__(self, manifest: Manifest) -> None:
        """Raises JudgeError unless it comes up: no submitted code has run by then."""
        self._manifest = manifest
        memory = manifest.host_memory_limit + manifest.device_memory_limit + OWN_MEMORY
        with self._starting(socket.SOCK_SEQPACKET) as (workdir, fd):
            self._tensors = os.memfd_create("tensors")
            self._resources.callback(os.close, self._tensors)
            policy = python_policy(workdir, memory_bytes=memory, disposable=True)
            command = torch_server().command(_SERVE, fd, self._tensors)
            env = {"TRITON_CACHE_DIR": str(workdir.resolve() / "triton")}
            self.confined = spawn(command, policy, env, [fd, self._tensors])
        self._channel.settimeout(COMPILE_SECONDS)
        try:
            self._receive()
        except Stop as stop:
            self.close()
            cause = self.confined.output.strip().rpartition("\n")[2] or stop.message
            raise JudgeError(f"Python's runner did not start: {cause}") from None

    def ask(self, request: Request, fds: Sequence[int] = ()) -> Outcome:
        with suppress(OSError):  # Its reply, or the lack of one, says why.
            packet = msgspec.msgpack.encode(request)
            socket.send_fds(self._channel, [packet], fds, socket.MSG_NOSIGNAL)
        return self._receive()

    def call(self, request: Request, tensors: bytearray) -> Outcome:
        """Updates `tensors` in place, by a copy that the process cannot alter later."""
        os.pwrite(self._tensors, tensors, 0)
        outcome = self.ask(request)
        if os.preadv(self._tensors, [tensors], 0) != len(tensors):
            raise Stop(Verdict.RUNTIME_ERROR, "damaged a descriptor that belongs to the judge")
        return outcome

    def _receive(self) -> Outcome:
        try:
            packet = self._channel.recv(MAX_PACKET)
        except TimeoutError:
            cause = f"it was still compiling or running after {COMPILE_SECONDS} s, within its steps"
            raise Stop(Verdict.NEEDS_GPU, f"{cause}; only a GPU can time it") from None
        except ConnectionError:
            packet = b""
        if not packet:
            crash = Stop(Verdict.RUNTIME_ERROR, "crashed in host code (Segmentation fault)")
            raise explain_death(self.confined, self._manifest.host_memory_limit, crash)
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(packet, type=Outcome)
        raise Stop(Verdict.RUNTIME_ERROR, "wrote to a descriptor that belongs to the judge")
