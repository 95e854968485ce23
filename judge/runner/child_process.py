"""What both runners' processes share: a folder, a socket, and the verdict when they die."""

import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from judge.challenge.manifest import MIB
from judge.records.errors import JudgeError, Stop
from judge.records.verdict import Verdict
from judge.sandbox import Cap, Confined, killed_from_outside

_SECONDS_TO_END = 10


class ChildProcess:
    confined: Confined

    @contextmanager
    def _starting(self, kind: socket.SocketKind) -> Iterator[tuple[Path, int]]:
        """Yields the workdir and the child's end of the socket, with which to set `confined`."""
        self._resources = ExitStack()
        with self._resources as stack:
            try:
                workdir = stack.enter_context(TemporaryDirectory(prefix="judge-"))
            except OSError as error:
                raise JudgeError(f"cannot make a temporary directory: {error}") from None
            self._channel, theirs = socket.socketpair(type=kind)
            stack.enter_context(self._channel)
            with theirs:
                yield Path(workdir), theirs.fileno()
            stack.enter_context(self.confined)
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()


def explain_death(confined: Confined, host_limit: int, segmentation_fault: Stop) -> Stop:
    """What a segmentation fault means depends on the device, so the caller says."""
    code = confined.wait(timeout=_SECONDS_TO_END)
    if confined.exceeded is Cap.MEMORY:
        limit = f"{host_limit // MIB:,} MiB"
        return Stop(Verdict.MEMORY_LIMIT, f"took more than the limit of {limit} of host memory")
    if cap := confined.exceeded:
        cause = f"passed the limit on {cap.noun}"
    elif code is None:
        cause = "closed a descriptor that belongs to the judge"
    elif code >= 0:
        cause = f"ended its process (exit code {code}) instead of returning"
    elif killed := killed_from_outside("the submission's process", code):
        return killed
    elif code == -signal.SIGSYS:
        cause = "sent its own process a signal to end it, instead of returning"
    elif code == -signal.SIGSEGV:
        return segmentation_fault
    else:
        cause = f"crashed in host code ({signal.strsignal(-code)})"
    return Stop(Verdict.RUNTIME_ERROR, cause)
