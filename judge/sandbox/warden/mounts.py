"""A root file system that holds only what the policy names, read-only but for the workdir."""

# ruff: noqa: PTH102, PTH103, PTH110, PTH112, PTH120, PTH211
import os
import stat
import struct

from . import kernel, namespaces
from .orders import PIDS, Orders
from .view import HIDE, WRITE, View

_NOSUID, _NODEV, _NOEXEC, _BIND, _REC, _PRIVATE = 2, 4, 8, 1 << 12, 1 << 14, 1 << 18
_DETACH = 2
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
_OLD, _NEW = "/old", "/new"
_DESCRIPTOR_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
}


def private_directories(orders: Orders) -> list[str]:
    """Writable, in memory, and gone with the namespace."""
    return ["/dev/shm", "/tmp"] if orders.profiler else ["/dev/shm"]


def enter(orders: Orders, view: View) -> None:
    kernel.call("unshare", namespaces.NEWNS)
    kernel.call("mount", None, "/", None, _REC | _PRIVATE, None)
    # Any directory serves as a stage: the first pivot uncovers it again.
    _tmpfs(orders.workdir)
    os.mkdir(orders.workdir + _OLD)
    kernel.call("pivot_root", orders.workdir, orders.workdir + _OLD)
    os.chdir("/")

    _tmpfs(_NEW)
    for path in private_directories(orders):
        _tmpfs(_NEW + path, f"size={orders.disk_bytes},nr_inodes={orders.files}")
    covers = []
    for path, kind in view.rules.items():
        if kind != HIDE:
            _bind(_OLD + path, _NEW + path, writable=kind == WRITE)
        elif os.path.isdir(_NEW + path):
            _tmpfs(_NEW + path)
            covers.append(_NEW + path)
        else:
            _bind(_OLD + os.devnull, _NEW + path)
    for path, text in {**view.links, **_DESCRIPTOR_LINKS}.items():
        if not os.path.lexists(_NEW + path):
            os.makedirs(os.path.dirname(_NEW + path), exist_ok=True)
            os.symlink(text, _NEW + path)
    _proc(orders)
    for path in (*covers, _NEW):
        _read_only(path, 0)

    os.chdir(_NEW)
    kernel.call("pivot_root", ".", ".")
    kernel.call("umount2", ".", _DETACH)
    os.chdir("/")


def _proc(orders: Orders) -> None:
    """Only the directories of processes stay writable: CUDA names its threads there."""
    proc = f"{_NEW}/proc"
    if PIDS in orders.layers:
        os.makedirs(proc, exist_ok=True)
        kernel.call("mount", "proc", proc, "proc", _NOSUID | _NODEV | _NOEXEC, None)
        namespaces.bound_pids(proc, orders.threads)
    else:
        _bind(f"{_OLD}/proc", proc, writable=True)
    # Root needs no capability to write /proc/sys, or to read the files that are root's alone.
    for entry in list(os.scandir(proc)):
        if not (entry.name.isdigit() or entry.is_symlink()):
            public = entry.is_dir() or entry.stat().st_mode & stat.S_IROTH
            _bind(entry.path if public else _OLD + os.devnull, entry.path)


def _tmpfs(path: str, options: str = "size=1m") -> None:
    os.makedirs(path, exist_ok=True)
    kernel.call("mount", "tmpfs", path, "tmpfs", _NOSUID | _NODEV, f"mode=755,{options}")


def _bind(source: str, target: str, writable: bool = False) -> None:
    if not os.path.exists(target):
        os.makedirs(target if os.path.isdir(source) else os.path.dirname(target), exist_ok=True)
    if not os.path.exists(target):
        os.close(os.open(target, os.O_CREAT | os.O_WRONLY))
    kernel.call("mount", source, target, None, _BIND | _REC, None)
    if not writable:
        _read_only(target, _AT_RECURSIVE)


def _read_only(path: str, flags: int) -> None:
    """A device on such a mount can still be written, but not given another mode or owner."""
    attributes = struct.pack("4Q", 1, 0, 0, 0)
    kernel.call("mount_setattr", _AT_FDCWD, path, flags, attributes, len(attributes))
