"""One contained child on the card: forked ahead, used for one submission, then killed."""

import secrets
import select
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from judge.challenge.manifest import MIB
from judge.forms.form import Runtime
from judge.forms.messages import MAX_PACKET, Reply, Request, TakeGauge
from judge.records.errors import JudgeError, Stop
from judge.records.verdict import Verdict
from judge.runner.cards import Card
from judge.runner.child_process import ChildProcess, explain_death
from judge.runner.gpu.builds import Builds, Deadline, Gauge, RunningDeadline
from judge.runner.gpu.runtimes import NEEDS
from judge.sandbox import python_command, python_policy, spawn

START_SECONDS = 120
COMPILER_HOST_MEMORY = 8192 * MIB
"""Beyond the limit, while it compiles: nvcc takes gigabytes over torch's headers."""
_CHILD = "judge.runner.gpu.child.__main__"
_WATCH_SECONDS = 0.004

Meanwhile = Callable[[Callable[[], bool]], None]
"""Work for the judge during a request. Its argument says whether a reply is still awaited."""


class Process(ChildProcess):
    gauge: Gauge | None = None

    def __init__(
        self, card: Card, runtime: Runtime = Runtime.NATIVE, tool: Sequence[str] = ()
    ) -> None:
        """Does not wait for CUDA. `tool` is a command that runs the child, such as ncu."""
        self.needs = needs = NEEDS[runtime]
        readable = (*needs.readable(), *(Path(word).resolve().parent for word in tool[:1]))
        env = {"CUDA_VISIBLE_DEVICES": card.uuid, "CUDA_CACHE_DISABLE": "1"}
        with self._starting(socket.SOCK_SEQPACKET) as (workdir, fd):
            policy = python_policy(
                workdir, readable, gpu=True, disposable=True, profiler=bool(tool), **needs.caps
            )
            env |= needs.set_up(workdir, card.target)
            if tool:
                command = [*tool, *python_command(_CHILD, str(fd))]
                self.confined = spawn(command, policy, env, [fd])
            else:
                fork = needs.server().command(f"{_CHILD}:main", fd)
                self.confined = spawn(fork, policy, env, [fd])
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
            self._receive(0, Deadline(START_SECONDS))
        except Stop as stop:
            raise self.failure_to_start(stop) from None
        self._ready = True

    def failure_to_start(self, stop: Stop) -> JudgeError:
        self.confined.kill()
        cause = self.confined.output.strip().rpartition("\n")[2] or stop.message
        return JudgeError(f"the GPU runner did not start: {cause}")

    def limit_host_memory(self, limit: int) -> None:
        self._host_limit = limit
        self._cap_host_memory(compiling=False)

    def watch_compiling(self, builds: Builds) -> None:
        """From now on, the time that it spends compiling is charged to `builds` instead."""

        def share(fd: int) -> None:
            self.ask(TakeGauge(), START_SECONDS, [fd])

        self.gauge = Gauge(builds, share, self._cap_host_memory)

    def _cap_host_memory(self, compiling: bool) -> None:
        beyond = self.needs.own_host_bytes + (COMPILER_HOST_MEMORY if compiling else 0)
        self.confined.limit_memory(self._host_limit + beyond)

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
        deadline = RunningDeadline(seconds, self.gauge) if self.gauge else Deadline(seconds)
        if meanwhile:
            meanwhile(lambda: not self._poller.poll(0) and not deadline.passed())
        return self._receive(ticket, deadline, watch)

    def _receive(
        self, ticket: int, deadline: Deadline, watch: Callable[[], None] | None = None
    ) -> Reply:
        while not self._poller.poll(1e3 * _WATCH_SECONDS):
            if deadline.passed():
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
