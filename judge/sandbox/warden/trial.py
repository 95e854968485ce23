"""Prints the name of each layer that works here, after applying it in a child."""

import os
import sys

from . import kernel, landlock, mounts, namespaces
from .orders import LANDLOCK, MOUNTS, NETWORK, PIDS, SECCOMP, Orders
from .seccomp import Filters
from .view import View


def main() -> None:
    everything = {LANDLOCK, SECCOMP, NETWORK, MOUNTS, PIDS}
    groups = [{LANDLOCK}, {SECCOMP}, {NETWORK}, {MOUNTS}, {MOUNTS, PIDS}]
    working = [everything] if _works(everything) else filter(_works, groups)
    print(*{name for group in working for name in group}, sep="\n")


def _works(layers: set[str]) -> bool:
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    status = 1
    try:
        namespaces.enter(layers)
        # Only a child is in the new PID namespace.
        if child := os.fork():
            status = int(os.waitpid(child, 0)[1] != 0)
        else:
            _apply(layers)
            status = 0
    finally:
        os._exit(status)


def _apply(layers: set[str]) -> None:
    orders = Orders(
        layers=layers,
        workdir=sys.argv[2],
        workdir_as_named=sys.argv[2],
        readable=["/usr"],
        hidden=[],
        devices=[os.devnull],
        disk_bytes=1 << 20,
        files=16,
        threads=16,
        forked=False,
        profiler=False,
        compiler=False,
    )
    view = View(orders)
    filters = Filters() if SECCOMP in layers else None
    if MOUNTS in layers:
        mounts.enter(orders, view)
    kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
    if LANDLOCK in layers:
        landlock.restrict(orders, view)
    if filters:
        filters.load(orders)
