"""`fork_server FD JUDGE PRELOAD ARGS...` loads libraries, then forks a warden for each request."""

import fcntl
import gc
import marshal
import os
import select
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from judge.sandbox.wardens import become_warden

_MAX_PACKET = 2**16
_MAX_DESCRIPTORS = 16
_LOOK_SECONDS = 0.1


def serve(channel: socket.socket, judge: int) -> None:
    functions: dict[str, Callable[..., int | None]] = {}
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # So that Linux reaps the wardens.
    channel.send(b"0")
    # A process that the judge forked can hold the socket open after the judge is gone.
    while os.getppid() == judge:
        if not select.select([channel], [], [], _LOOK_SECONDS)[0]:
            continue
        packet, fds, _, _ = socket.recv_fds(channel, _MAX_PACKET, _MAX_DESCRIPTORS)
        if not packet:
            return
        name, args, numbers = marshal.loads(packet)
        if name not in functions:
            functions[name] = resolve_name(name)
            _require_nothing_shared()
            gc.freeze()  # Or each child's first collection would copy every page of the heap.
        if not (warden := os.fork()):
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                tempfile.tempdir = None
                _renumber(fds, [0, 1, 2, *numbers])
                become_warden(partial(functions[name], *args), numbers)
            finally:
                os._exit(1)
        for fd in fds:
            os.close(fd)
        channel.send(b"%d" % warden)


def _renumber(fds: Sequence[int], numbers: Sequence[int]) -> None:
    above = max(*fds, *numbers) + 1
    moved = [fcntl.fcntl(fd, fcntl.F_DUPFD, above) for fd in fds]
    for fd, number in zip(moved, numbers, strict=True):
        os.dup2(fd, number)


def _require_nothing_shared() -> None:
    """Children would meet in shared memory, and none could use a card that the server has used."""
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        if line.split()[1] in ("rw-s", "rwxs"):
            sys.exit(f"a library made shared memory as it was imported ({line.split()[-1]})")
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if str(descriptor.readlink()).startswith("/dev/nvidia-uvm"):
                sys.exit("a library started CUDA as it was imported")


if __name__ == "__main__":
    _, fd, judge, preload, *arguments = sys.argv
    gc.disable()  # Imports leave little garbage, and are quicker so.
    resolve_name(preload)(*arguments)
    gc.enable()
    serve(socket.socket(fileno=int(fd)), int(judge))
    os._exit(0)
