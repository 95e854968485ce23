"""Landlock: files by path, and, as the kernel's version allows, TCP, signals, abstract sockets."""

# ruff: noqa: PTH118
import os
import stat
import struct

from . import kernel, mounts
from .orders import MOUNTS, NETWORK, PIDS, Orders
from .view import DEVICE, HIDE, READ, WRITE, View

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_CHAR, _MAKE_BLOCK, _MAKE_SYM = 1 << 6, 1 << 11, 1 << 12
_TRUNCATE, _IOCTL_DEV = 1 << 14, 1 << 15
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV
_RIGHTS_IN_ABI = {1: 13, 2: 14, 3: 15, 4: 15}
_ALL = (1 << 16) - 1
_TCP_ABI = 4
SCOPE_ABI = 6

_ACCESS = {
    READ: _EXECUTE | _READ_FILE | _READ_DIR,
    DEVICE: _READ_FILE | _WRITE_FILE | _TRUNCATE | _IOCTL_DEV,
    # The judge reads what is left in the workdir, and must not be led elsewhere by a link.
    WRITE: _ALL & ~(_MAKE_CHAR | _MAKE_BLOCK | _MAKE_SYM | _IOCTL_DEV),
}
_OWN_PROC = _READ_FILE | _READ_DIR | _WRITE_FILE | _TRUNCATE
# What CUDA and the C library read there, where the rest shows the machine's other processes.
_SHARED_PROC = "cpuinfo devices driver filesystems meminfo modules stat sys uptime version"


def abi() -> int:
    return kernel.call("landlock_create_ruleset", None, 0, 1)


def restrict(orders: Orders, view: View) -> None:
    version = abi()
    handled = (1 << _RIGHTS_IN_ABI.get(version, 16)) - 1
    own_loopback = orders.profiler and NETWORK in orders.layers
    bind_and_connect = 3 if version >= _TCP_ABI and not own_loopback else 0
    sockets_and_signals = 3 if version >= SCOPE_ABI else 0
    attributes = struct.pack("3Q", handled, bind_and_connect, sockets_and_signals)
    ruleset = kernel.call("landlock_create_ruleset", attributes, len(attributes), 0)
    for path, access in _grants(orders, view):
        try:
            beneath = os.open(path, os.O_PATH)
        except (FileNotFoundError, PermissionError):
            continue
        if not stat.S_ISDIR(os.fstat(beneath).st_mode):
            access &= _ON_FILES
        if access:
            rule = struct.pack("=Qi", access & handled, beneath)
            kernel.call("landlock_add_rule", ruleset, 1, rule, 0)
        os.close(beneath)
    kernel.call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def _grants(orders: Orders, view: View) -> list[tuple[str, int]]:
    mounted = MOUNTS in orders.layers
    hidden = [] if mounted else [path for path, kind in view.rules.items() if kind == HIDE]
    access = {**_ACCESS, WRITE: _ACCESS[WRITE] | _MAKE_SYM} if orders.profiler else _ACCESS
    grants = []
    for path, kind in view.rules.items():
        if kind != HIDE:
            grants += _around(path, access[kind], hidden)
    if mounted:
        grants += [(path, access[WRITE]) for path in mounts.private_directories(orders)]
    if PIDS in orders.layers:
        return [*grants, ("/proc", _OWN_PROC)]
    # A rule holds for one inode, and /proc makes a new one unless the old is kept open.
    os.set_inheritable(os.open("/proc/self", os.O_PATH), True)
    shared = [(f"/proc/{name}", _ACCESS[READ]) for name in _SHARED_PROC.split()]
    return [*grants, ("/proc/self", _OWN_PROC), *shared]


def _around(path: str, access: int, hidden: list[str]) -> list[tuple[str, int]]:
    """Landlock has no rule that denies, so everything beside a hidden path is granted singly."""
    if path in hidden:
        return []
    if not any(other.startswith(os.path.join(path, "")) for other in hidden):
        return [(path, access)]
    # Python lists a package's directory to import from it. This shows the hidden names, no more.
    grants = [(path, _READ_DIR)]
    for entry in list(os.scandir(path)):
        if not entry.is_symlink():
            grants += _around(entry.path, access, hidden)
    return grants
