"""The warden: starts the tree, holds it to its caps, and leaves nothing of it."""

import marshal
import os
import select
import signal
import time

from . import inside, kernel, namespaces, usage
from . import orders as protocol
from .orders import Orders
from .tree import Tree

_LIFELINE, _REPORTS = 0, 2
# A thread touches new pages at a few GB/s, so it passes its cap by about 100 MB at this period.
_PERIOD = 0.025
# A tree that used no CPU time since the last look is measured only this often.
_IDLE_PERIOD = 0.5
_ORPHANED = "orphaned"


def main() -> None:
    """Starts a program in a confined process. The start pipe closes as it executes."""
    orders, start_pipe = confined_process()
    # os.execvpe would import a module, and by now the standard library may be out of reach.
    program = orders.argv[0]
    places = [] if "/" in program else orders.env["PATH"].split(":")
    program = next(filter(os.path.isfile, (f"{place}/{program}" for place in places)), program)
    try:
        os.execve(program, orders.argv, orders.env)
    except (OSError, ValueError) as error:
        os.write(start_pipe, f"{protocol.FAILED} {error}".encode(errors="replace"))


def confined_process() -> tuple[Orders, int]:
    """Becomes the warden, and returns in a confined descendant, which must close the start pipe."""
    inside.ignore_signals()
    received = _receive()
    if not isinstance(received, dict):
        os._exit(0)
    orders = Orders(**received)
    start_pipe, start_end = os.pipe()
    status_pipe, status_end = os.pipe()
    try:
        own_users = namespaces.enter(orders.layers)
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
        kernel.prctl(kernel.PR_SET_DUMPABLE, 0)
        init = os.fork()
    except OSError as error:
        _report(f"{protocol.FAILED} {error}")
        os._exit(0)
    if init == 0:
        inside.init(orders, own_users, start_end, status_end)
        return orders, start_end

    tree = Tree(os.getpid())
    try:
        for descriptor in (start_end, status_end, *orders.pass_fds):
            os.close(descriptor)
        failure = os.read(start_pipe, 4096).decode(errors="replace")
        _report(failure or protocol.STARTED)
        reason = None if failure else _watch(orders, tree, status_pipe)
        if reason not in (None, _ORPHANED):
            _report(f"{protocol.EXCEEDED} {reason}")
    finally:
        _end(tree, init)

    ending = os.read(status_pipe, 64).split() or (-signal.SIGKILL, 0)
    returncode, most_resident = map(int, ending)
    if reason is None and (returncode == -signal.SIGXFSZ or usage.exceeded(orders, [])):
        _report(f"{protocol.EXCEEDED} {protocol.FILE_SIZE}")
    elif reason is None and returncode == -signal.SIGKILL and most_resident > orders.memory_bytes:
        _report(f"{protocol.EXCEEDED} {protocol.MEMORY}")  # The OOM killer was the quicker.
    _report(f"{protocol.ENDED} {returncode}")
    if reason == _ORPHANED and orders.disposable:
        import shutil

        shutil.rmtree(orders.workdir, ignore_errors=True)
    os._exit(0)


def _watch(orders: Orders, tree: Tree, status_pipe: int) -> str | None:
    """Returns when the tree must end: the cap that it passed, _ORPHANED, or None."""
    poller = select.poll()
    poller.register(_LIFELINE, select.POLLIN)
    poller.register(status_pipe, select.POLLIN)
    started = measured = time.monotonic()
    ticks: dict[int, int] = {}
    while True:
        ready = dict(poller.poll(_PERIOD * 1000))
        message = _receive() if _LIFELINE in ready else ()
        # A process that the judge forked can hold the lifeline open after the judge is gone.
        if message is None or os.getppid() != orders.parent:
            return _ORPHANED
        match message:
            case (protocol.KILL, _):
                return None
            case (protocol.MEMORY, int(memory_bytes)):
                orders.memory_bytes, ticks = memory_bytes, {}
        if status_pipe in ready:
            return None
        now = time.monotonic()
        if now - started > orders.seconds:
            return protocol.TIME
        before, ticks = ticks, tree.commands()
        if ticks != before or now - measured > _IDLE_PERIOD:
            measured = now
            if cap := usage.exceeded(orders, list(ticks)):
                return cap


def _end(tree: Tree, init: int) -> None:
    """Killing init ends its PID namespace. Without one, the rest are hunted down."""
    # Until it is reaped, init's number cannot pass to another process or group.
    _kill(-init)
    _kill(init)
    os.waitpid(init, 0)
    while True:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        for pid in tree.members():
            _kill(pid)
        time.sleep(0.001)


def _kill(target: int) -> None:
    try:
        os.kill(target, signal.SIGKILL)
    except ProcessLookupError:
        return


def _receive() -> object:
    """The judge's next message, or None if the judge is gone."""
    size = int.from_bytes(_read(protocol.HEADER_BYTES))
    return marshal.loads(body) if (body := _read(size)) else None


def _read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := os.read(_LIFELINE, size - len(data))):
            return b""
        data += more
    return data


def _report(line: str) -> None:
    try:
        os.write(_REPORTS, line.replace("\n", " ").encode(errors="replace") + b"\n")
    except BrokenPipeError:
        return
