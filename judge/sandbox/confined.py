"""The judge's handle on a confined command."""

import contextlib
import marshal
import os
import select
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from io import FileIO
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from judge.records.errors import JudgeError
from judge.sandbox.forks import Fork
from judge.sandbox.policy import Policy
from judge.sandbox.probe import layers
from judge.sandbox.warden import orders as protocol
from judge.sandbox.warden.endings import FROM_OUTSIDE
from judge.sandbox.warden.tree import Tree
from judge.sandbox.wardens import Warden, executed, forked

_NO_VARIABLES: Mapping[str, str] = MappingProxyType({})
# A killed process can stay in the card's driver while its context is torn down.
_SECONDS_TO_DIE = 60


class Cap(Enum):
    MEMORY = protocol.MEMORY
    PROCESSES = protocol.PROCESSES
    FILE_SIZE = protocol.FILE_SIZE
    TIME = protocol.TIME

    @property
    def noun(self) -> str:
        """For a message: 'the limit on file size'."""
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Finished:
    returncode: int
    output: str
    exceeded: Cap | None


def killed_from_outside(what: str, returncode: int) -> JudgeError | None:
    """For a command that passed no cap, and that the judge did not kill."""
    if -returncode not in FROM_OUTSIDE:
        return None
    return JudgeError(
        f"{what} was killed from outside ({signal.Signals(-returncode).name}), perhaps because "
        "the machine ran out of memory; grade the file again"
    )


class Confined:
    """A command and all that it starts. They end together, at the latest when the judge does."""

    def __init__(
        self, orders: protocol.Orders, output_bytes: int, start: Callable[..., Warden]
    ) -> None:
        self._output_bytes = output_bytes
        self._printed = bytearray()
        self._dropped = 0
        self._reports: dict[str, str] = {}
        self._lock = threading.RLock()
        self._answered = threading.Event()
        self._ended = threading.Event()
        # Reports come on standard error, which the command does not inherit.
        (stdin, lifeline), (output, stdout), (reports, stderr) = os.pipe(), os.pipe(), os.pipe()
        self._lifeline = FileIO(lifeline, "w")
        self._output_pipe, self._report_pipe = FileIO(output), FileIO(reports)
        with FileIO(stdin), FileIO(stdout, "w"), FileIO(stderr, "w"):
            self._warden = start((stdin, stdout, stderr), orders.pass_fds)
        for pipe in (self._output_pipe, self._report_pipe):
            os.set_blocking(pipe.fileno(), False)
        self._report_text = bytearray()
        threading.Thread(target=self._follow, name="sandbox", daemon=True).start()
        try:
            self._send(vars(orders))
            self._answered.wait()
            if protocol.STARTED not in self._reports:
                cause = self._reports.get(
                    protocol.FAILED, self._report_text.decode(errors="replace")
                )
                raise JudgeError(f"{orders.argv[0]} could not be started in the sandbox: {cause}")
        except BaseException:
            self.kill()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def pids(self) -> list[int]:
        """Its live processes, as the judge's /proc numbers them."""
        return [] if self._ended.is_set() else list(Tree(self._warden.pid).commands())

    def poll(self) -> int | None:
        return self.wait(0)

    def wait(self, timeout: float | None = None) -> int | None:
        """The return code (negative for a signal) once the whole tree is gone, or else None."""
        if not self._ended.wait(timeout):
            return None
        return int(self._reports.get(protocol.ENDED, -signal.SIGKILL))

    def kill(self) -> None:
        self._send((protocol.KILL, 0))
        if not self._ended.wait(_SECONDS_TO_DIE):
            self._warden.kill()
            self._ended.wait()

    def limit_memory(self, memory_bytes: int) -> None:
        self._send((protocol.MEMORY, int(memory_bytes)))

    @property
    def exceeded(self) -> Cap | None:
        """Known before the tree is killed for it, so before its descriptors close."""
        self._collect()
        name = self._reports.get(protocol.EXCEEDED)
        return Cap(name) if name else None

    @property
    def output(self) -> str:
        """Standard output and error so far."""
        with self._lock:
            self._collect()
            note = f"\n[{self._dropped:,} more bytes were dropped]\n" if self._dropped else ""
            return self._printed.decode(errors="replace") + note

    def _send(self, message: dict[str, Any] | tuple[str, int]) -> None:
        body = marshal.dumps(message)
        rest = len(body).to_bytes(protocol.HEADER_BYTES) + body
        with self._lock, contextlib.suppress(BrokenPipeError):
            while rest and not self._lifeline.closed:
                rest = rest[self._lifeline.write(rest) :]

    def _collect(self) -> bool:
        """Takes what the pipes hold. False once the warden has ended."""
        with self._lock:
            if self._report_pipe.closed:
                return False
            reported = self._report_pipe.read(1 << 16)
            # The most that a pipe can be made to hold without privileges.
            printed = self._output_pipe.read(1 << 20) or b""
            kept = printed[: self._output_bytes - len(self._printed)]
            self._printed += kept
            self._dropped += len(printed) - len(kept)
            self._report_text += reported or b""
            for line in self._report_text.decode(errors="replace").split("\n")[:-1]:
                kind, _, value = line.partition(" ")
                self._reports[kind] = value
            if protocol.STARTED in self._reports:
                self._answered.set()
            return reported != b""

    def _follow(self) -> None:
        poller = select.poll()
        poller.register(self._output_pipe, select.POLLIN)
        poller.register(self._report_pipe, select.POLLIN)
        try:
            while self._collect():
                poller.poll()
        finally:
            self._warden.wait()
            with self._lock:
                for pipe in (self._lifeline, self._output_pipe, self._report_pipe):
                    pipe.close()
            self._ended.set()
            self._answered.set()


def spawn(
    command: Sequence[str | Path] | Fork | Callable[[], int],
    policy: Policy,
    env: Mapping[str, str] = _NO_VARIABLES,
    pass_fds: Sequence[int] = (),
    *,
    _without: Collection[str] = (),
) -> Confined:
    """Returns once the command is running, or raises JudgeError.

    A function is run in a fork of this process, which must hold no secret and no CUDA context.
    Every layer that the machine has is applied or nothing runs. `_without` names layers to leave
    out, to show what each of the others does alone.
    """
    present = {layer.name for layer in layers() if layer.present}.difference(_without)
    start: Callable[..., Warden]
    argv, parent = ["a fork"], os.getpid()
    if isinstance(command, Fork):
        start, parent = partial(command.server.fork, command), command.server.pid
    elif callable(command):
        start = partial(forked, command)
    else:
        start, argv = executed, list(map(str, command))
    if protocol.MOUNTS not in present:
        present.discard(protocol.PIDS)
    try:
        if policy.gpu:
            _load_driver()
        orders = protocol.Orders(
            argv=argv,
            forked=start is not executed,
            env={**policy.environment(), **{name: str(value) for name, value in env.items()}},
            pass_fds=list(pass_fds),
            parent=parent,
            layers=present,
            workdir=str(policy.workdir.resolve()),
            workdir_as_named=str(policy.workdir.absolute()),
            readable=policy.readable_paths(),
            hidden=policy.hidden_paths(),
            devices=policy.devices(),
            memory_bytes=int(policy.memory_bytes),
            disk_bytes=policy.disk_bytes,
            files=policy.files,
            processes=policy.processes,
            threads=policy.threads,
            seconds=float("inf" if policy.seconds is None else policy.seconds),
            profiler=policy.profiler,
            compiler=policy.compiler,
            disposable=policy.disposable,
        )
        return Confined(orders, policy.output_bytes, start)
    except OSError as error:
        raise JudgeError(f"the sandbox could not be started: {error}") from None


def _load_driver() -> None:
    """CUDA's first use after a boot runs this set-uid tool, which cannot work from inside."""
    if not Path("/dev/nvidia-uvm").exists() and (tool := shutil.which("nvidia-modprobe")):
        subprocess.run([tool, "-u", "-c=0"], capture_output=True, check=False)


def run(
    argv: Sequence[str | Path],
    policy: Policy,
    timeout: float,
    env: Mapping[str, str] = _NO_VARIABLES,
    *,
    _without: Collection[str] = (),
) -> Finished:
    with spawn(argv, replace(policy, seconds=timeout), env, _without=_without) as confined:
        confined.wait(timeout + _SECONDS_TO_DIE)
    returncode = confined.wait()
    assert returncode is not None
    return Finished(returncode, confined.output, confined.exceeded)
