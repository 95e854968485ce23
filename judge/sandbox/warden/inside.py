"""Init, and the steps by which the command locks itself in."""

import os
import resource
import signal
import struct

from . import endings, kernel, landlock, mounts, namespaces
from .orders import FAILED, LANDLOCK, MOUNTS, NETWORK, PIDS, SECCOMP, Orders
from .seccomp import Filters
from .view import View

_MAX_DESCRIPTORS = 4096
_CAPABILITY_VERSION_3 = 0x20080522
_IGNORED = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ)


def ignore_signals() -> None:
    """What ends the judge must not end those who clear up after it."""
    for number in _IGNORED:
        signal.signal(number, signal.SIG_IGN)


def init(orders: Orders, own_users: bool, start_pipe: int, status_pipe: int) -> None:
    """Returns only in the command's process, confined. A failure goes into the start pipe."""
    try:
        os.setsid()
        if PIDS in orders.layers:
            kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        else:
            signal.signal(signal.SIGTERM, lambda *_: os.killpg(0, signal.SIGKILL))
            kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGTERM)
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(1, 2)
        view = View(orders)
        filters = Filters() if SECCOMP in orders.layers else None
        if orders.profiler and NETWORK in orders.layers:
            namespaces.raise_loopback()
        if MOUNTS in orders.layers:
            mounts.enter(orders, view)
        command = os.fork()
        if command == 0:
            return _confine(orders, view, filters, own_users)
        for descriptor in (start_pipe, *orders.pass_fds):
            os.close(descriptor)
        os.write(status_pipe, b"%d %d" % endings.wait_for(command, traced=orders.compiler))
    except Exception as error:
        os.write(start_pipe, f"{FAILED} {error}".encode(errors="replace"))
    os._exit(0)


def _confine(orders: Orders, view: View, filters: Filters | None, own_users: bool) -> None:
    kernel.prctl(kernel.PR_SET_DUMPABLE, 1)
    if orders.compiler:
        endings.be_traced()
    # If the machine runs short of memory first, the kernel kills this and not the judge.
    if os.access("/proc/self/oom_score_adj", os.W_OK):
        kernel.write("/proc/self/oom_score_adj", "1000")
    os.chdir(orders.workdir)
    for number in _IGNORED:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    _set_limits(orders, own_users)
    kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
    if LANDLOCK in orders.layers:
        landlock.restrict(orders, view)
    # With no_new_privs, not even root regains a capability by executing.
    kernel.call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))
    if filters:
        filters.load(orders)


def _set_limits(orders: Orders, own_users: bool) -> None:
    """None on address space: CUDA reserves far more of it than it uses."""
    limits = {
        # A limit of 0 does not stop a dump that is piped to a crash reporter; exactly 1 does.
        resource.RLIMIT_CORE: 1,
        resource.RLIMIT_FSIZE: orders.disk_bytes,
        resource.RLIMIT_NOFILE: max([_MAX_DESCRIPTORS, *(fd + 1 for fd in orders.pass_fds)]),
    }
    # Elsewhere this would count all of the user's processes on the machine.
    if own_users and kernel.version() >= (5, 14):
        limits[resource.RLIMIT_NPROC] = 2 * orders.threads
    for kind, wanted in limits.items():
        _, hard = resource.getrlimit(kind)
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(kind, (limit, limit))
