"""One contained child on the card: started ahead, used for one submission, then killed."""

import secrets
import select
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from judge.challenge.manifest import MIB
from judge.forms.cuda.toolchain import find_toolkit
from judge.forms.messages import MAX_PACKET, Reply, Request
from judge.records.errors import JudgeError, Stop
from judge.records.verdict import Verdict
from judge.runner.cards import Card
from judge.runner.child_process import ChildProcess, explain_death
from judge.sandbox import python_command, python_policy, spawn

START_SECONDS = 120
OWN_HOST_MEMORY = 512 * MIB
"""Python, CuPy and the driver, which do not count against a submission."""
_WATCH_SECONDS = 0.004

Meanwhile = Callable[[Callable[[], bool]], None]
"""Work for the judge during a request. Its argument says whether a reply is still awaited."""


class Process(ChildProcess):
    def __init__(self, card: Card, tool: Sequence[str] = ()) -> None:
        """Returns at once. `tool` is a command that runs the child, such as compute-sanitizer."""
        readable = (find_toolkit().lib, *(Path(word).resolve().parent for word in tool[:1]))
        env = {"CUDA_VISIBLE_DEVICES": card.uuid, "CUDA_CACHE_DISABLE": "1"}
        with self._starting(socket.SOCK_SEQPACKET) as (workdir, fd):
            policy = python_policy(
                workdir, readable, gpu=True, disposable=True, profiler=bool(tool)
            )
            command = python_command("judge.runner.gpu.child.__main__", str(fd))
            self.confined = spawn([*tool, *command], policy, env, [fd])
        self._poller = select.poll()
        self._poller.register(self._channel, select.POLLIN)
        self._ready = False
        self._host_limit = 0

    def finish(self, seconds: float) -> str:
        """Lets the child end by itself, as a tool needs to report; returns all that was printed."""
        self._channel.close()
        self.confined.wait(seconds)
        return self.confined.output

    def wait_ready(self) -> None:
        """Lets the child start CUDA. No submitted code has run, so any failure is the judge's."""
        if self._ready:
            return
        with suppress(OSError):  # It has died, and the lack of a reply says why.
            self._channel.send(b"!", socket.MSG_NOSIGNAL)
        try:
            self._receive(0, time.monotonic() + START_SECONDS)
        except Stop as stop:
            self.confined.kill()
            cause = self.confined.output.strip().rpartition("\n")[2] or stop.message
            raise JudgeError(f"the GPU runner did not start: {cause}") from None
        self._ready = True

    def limit_host_memory(self, limit: int) -> None:
        self._host_limit = limit
        self.confined.limit_memory(limit + OWN_HOST_MEMORY)

    def ask(
        self,
        request: Request,
        seconds: float,
        fds: Sequence[int] = (),
        watch: Callable[[], None] | None = None,
        meanwhile: Meanwhile | None = None,
    ) -> Reply:
        """Raises Stop if the child dies, misbehaves or takes longer than `seconds`.

        `watch` is called every few milliseconds.
        """
        ticket = secrets.randbits(62)
        packet = msgspec.msgpack.encode((ticket, request))
        try:
            socket.send_fds(self._channel, [packet], fds, socket.MSG_NOSIGNAL)
        except OSError:
            raise self._death() from None
        deadline = time.monotonic() + seconds
        if meanwhile:
            meanwhile(lambda: time.monotonic() < deadline and not self._poller.poll(0))
        return self._receive(ticket, deadline, watch)

    def _receive(
        self, ticket: int, deadline: float, watch: Callable[[], None] | None = None
    ) -> Reply:
        while not self._poller.poll(1e3 * _WATCH_SECONDS):
            if time.monotonic() > deadline:
                raise Stop(Verdict.TIME_LIMIT, "did not finish in time")
            if watch:
                watch()
        try:
            packet = self._channel.recv(MAX_PACKET)
        except ConnectionError:
            packet = b""
        if not packet:
            raise self._death()
        with suppress(ValueError, RecursionError):
            if (reply := msgspec.json.decode(packet, type=Reply)).ticket == ticket:
                return reply
        raise Stop(Verdict.RUNTIME_ERROR, "wrote to a descriptor that belongs to the judge")

    def _death(self) -> Stop:
        crash = (
            f"crashed in host code ({signal.strsignal(signal.SIGSEGV)}); "
            "remember that host code cannot read or write through a device pointer"
        )
        return explain_death(self.confined, self._host_limit, Stop(Verdict.RUNTIME_ERROR, crash))
