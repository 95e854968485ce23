"""Seccomp filters: a list of allowed calls, and refusals of what the other layers leave open.

A refusal is an errno, never a kill, since CUDA probes for things that it can do without.
"""

# ruff: noqa: PTH118, PTH120
import ctypes
import errno
import os
import resource
import struct

from . import kernel, landlock, namespaces
from .endings import FROM_OUTSIDE
from .orders import LANDLOCK, MOUNTS, NETWORK, PIDS, Orders

_ALLOW, _ERRNO, _TRAP = 0x7FFF0000, 0x00050000, 0x00030000
_NOT_EQUAL, _MASKED_EQUAL = 1, 7
_COMPARISON = struct.Struct("IIQQ")
_AF_UNIX, _SOCK_DGRAM, _SOCK_RAW = 1, 2, 3
_F_SETOWN, _F_SETOWN_EX, _FIOSETOWN, _SIOCSPGRP = 8, 15, 0x8901, 0x8902
_F_SETSIG, _CLONE_EXIT_SIGNAL = 10, 0xFF
_FS_IOC_SETFLAGS, _FS_IOC_FSSETXATTR = 0x40086602, 0x401C5820
_NAMESPACES = [value for name, value in vars(namespaces).items() if name.startswith("NEW")]

_SYSTEM_V = "shmget shmat shmdt shmctl semget semop semtimedop semctl"
_PROFILING = "symlink symlinkat link linkat inotify_init inotify_init1 inotify_add_watch"
_TRACING = "ptrace process_vm_readv process_vm_writev"
_METADATA = "chmod fchmod fchmodat chown fchown lchown fchownat utime utimes utimensat futimesat"
_ON_ANY_PROCESS = "prlimit64 sched_setaffinity sched_setparam sched_setscheduler move_pages"
_SIGNALLING = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
_SIGNAL_ARGUMENT = {"kill tkill rt_sigqueueinfo": 1, "tgkill rt_tgsigqueueinfo": 2}
# Their signal is in memory, where a filter cannot read it.
_SIGNAL_TIMERS = "timer_create timer_settime timer_gettime timer_getoverrun timer_delete"

# Calls, the action, and comparisons of arguments, all of which must hold.
Rule = tuple[str, int, bytes]


class Filters:
    """Compiled while libseccomp and the list are within reach, and loaded last of all."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libseccomp.so.2")
        self._library.seccomp_init.restype = ctypes.c_void_p
        listing = kernel.read(os.path.join(os.path.dirname(__file__), "syscalls.txt")).decode()
        self._allowed = " ".join(line.partition("#")[0] for line in listing.splitlines())

    def load(self, orders: Orders) -> None:
        allowed = [self._allowed]
        if NETWORK in orders.layers:
            allowed.append(_SYSTEM_V)
        if orders.profiler:
            allowed.append(_PROFILING)
        if orders.profiler and orders.layers & {PIDS, LANDLOCK}:
            allowed.append(_TRACING)
        if orders.profiler or orders.compiler:
            allowed.append(_SIGNAL_TIMERS)
        else:
            self._load(_ALLOW, _posing_as_outsider())
            self._load(_ALLOW, _suicides())
        self._load(_ALLOW, _refusals(orders))
        self._load(_ERRNO | errno.ENOSYS, [(names, _ALLOW, b"") for names in allowed])

    def _load(self, default: int, rules: list[Rule]) -> None:
        library = self._library
        context = ctypes.c_void_p(library.seccomp_init(default))
        for names, action, comparison in rules:
            for name in names.split():
                number = library.seccomp_syscall_resolve_name(name.encode())
                if number >= 0:
                    count = len(comparison) // _COMPARISON.size
                    _check(
                        library.seccomp_rule_add_array(context, action, number, count, comparison)
                    )
        _check(library.seccomp_load(context))


def _check(result: int) -> None:
    if result < 0:
        raise OSError(-result, f"libseccomp: {os.strerror(-result)}")


def _equal(argument: int, value: int, mask: int = 0xFFFFFFFF) -> bytes:
    """Masked, since the kernel ignores the upper half of an int and a comparison would not."""
    return _COMPARISON.pack(argument, _MASKED_EQUAL, mask, value)


def _not_equal(argument: int, value: int) -> bytes:
    return _COMPARISON.pack(argument, _NOT_EQUAL, value, 0)


def _posing_as_outsider() -> list[Rule]:
    """Every way to send, or have the kernel send, a signal that must mean a kill from outside."""
    refuse = _ERRNO | errno.EPERM
    rules = []
    for number in FROM_OUTSIDE:
        rules += [(names, refuse, _equal(at, number)) for names, at in _SIGNAL_ARGUMENT.items()]
        rules.append(("fcntl", refuse, _equal(1, _F_SETSIG) + _equal(2, number)))
        rules.append(("clone", refuse, _equal(0, number, _CLONE_EXIT_SIGNAL)))
    for limit in (resource.RLIMIT_CPU, resource.RLIMIT_RTTIME):
        rules.append(("setrlimit", refuse, _equal(0, limit)))
        rules.append(("prlimit64", refuse, _equal(1, limit) + _not_equal(2, 0)))
    return rules


def _suicides() -> list[Rule]:
    """A command that plainly means to end itself does end, by SIGSYS, which outranks a refusal."""
    return [
        (names, _TRAP, _equal(0, target) + _equal(at, number))
        for names, at in _SIGNAL_ARGUMENT.items()
        for target in (0, os.getpid())
        for number in FROM_OUTSIDE
    ]


def _refusals(orders: Orders) -> list[Rule]:
    layers = orders.layers
    refuse = _ERRNO | errno.EPERM
    rules = [
        *(("clone", refuse, _equal(0, flag, flag)) for flag in _NAMESPACES),
        # That would close its /proc entries to the warden.
        ("prctl", refuse, _equal(0, kernel.PR_SET_DUMPABLE)),
        # With FALLOC_FL_KEEP_SIZE it takes space past the limit on a file's size.
        ("fallocate", _ERRNO | errno.EOPNOTSUPP, _not_equal(1, 0)),
    ]
    if not (orders.profiler and NETWORK in layers):
        rules.append(("socket socketpair", refuse, _not_equal(0, _AF_UNIX)))
    if not orders.profiler:
        # Landlock does not guard Unix sockets with a path. CUDA looks for the socket of an MPS
        # daemon, and goes on if there is none. A datagram needs no connect().
        rules.append(("connect", _ERRNO | errno.ENOENT, b""))
        for kind in (_SOCK_DGRAM, _SOCK_RAW):
            rules.append(("socket socketpair", refuse, _equal(1, kind, 0xF)))
    # In a fork, /proc/self/exe still leads to the interpreter on the machine's own, writable mount.
    if MOUNTS not in layers or orders.forked:
        # Landlock guards neither a file's metadata nor, before ABI 3, its truncation by a reader.
        rules.append((_METADATA, refuse, b""))
        rules += [("ioctl", refuse, _equal(1, n)) for n in (_FS_IOC_SETFLAGS, _FS_IOC_FSSETXATTR)]
        for name, flags in (("open", 1), ("openat", 2)):
            for mode in (os.O_RDONLY, os.O_ACCMODE):
                truncating = _equal(flags, os.O_TRUNC | mode, os.O_TRUNC | os.O_ACCMODE)
                rules.append((name, refuse, truncating))
    if PIDS not in layers:
        # The tree stays one process group, which one signal ends however fast it forks.
        rules.append(("setsid setpriority", refuse, b""))
        rules.append(("setpgid", _ERRNO, b""))  # It seems to work, or ninja could start nothing.
        rules.append((_ON_ANY_PROCESS, refuse, _not_equal(0, 0)))
    if PIDS not in layers and not (LANDLOCK in layers and landlock.abi() >= landlock.SCOPE_ABI):
        rules.append((_SIGNALLING, refuse, _not_equal(0, os.getpid())))
        # The owner of a descriptor is sent SIGIO.
        rules += [("fcntl", refuse, _equal(1, command)) for command in (_F_SETOWN, _F_SETOWN_EX)]
        rules += [("ioctl", refuse, _equal(1, request)) for request in (_FIOSETOWN, _SIOCSPGRP)]
    return rules
