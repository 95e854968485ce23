"""Entering namespaces, with or without privileges."""

import os
import struct

from . import kernel
from .orders import MOUNTS, NETWORK, PIDS

NEWNS = 0x00020000
NEWUTS = 0x04000000
NEWIPC = 0x08000000
NEWUSER = 0x10000000
NEWPID = 0x20000000
NEWNET = 0x40000000

# Once the numbers wrap around, the kernel hands out none below this.
_RESERVED_PIDS = 300


def enter(layers: set[str]) -> bool:
    """All but the mount namespace, which is for init alone. True if it took a user namespace."""
    if not layers & {NETWORK, MOUNTS}:
        return False
    flags = NEWUTS | NEWNET | NEWIPC if NETWORK in layers else NEWUTS
    flags |= NEWPID if PIDS in layers else 0
    try:
        kernel.call("unshare", flags)
        return False
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        kernel.call("unshare", flags | NEWUSER)
    kernel.write("/proc/self/setgroups", "deny")
    kernel.write("/proc/self/uid_map", f"{user} {user} 1")
    kernel.write("/proc/self/gid_map", f"{group} {group} 1")
    return True


def bound_pids(proc: str, threads: int) -> None:
    """Stops a fork bomb between two looks of the warden, even root's, which no rlimit binds."""
    # Before Linux 6.14 there is one pid_max, the whole machine's, and it must be left alone.
    if os.getpid() == 1 and kernel.version() >= (6, 14):
        kernel.write(f"{proc}/sys/kernel/pid_max", str(_RESERVED_PIDS + 2 * threads))


def raise_loopback() -> None:
    """The namespace's own, which reaches nothing outside it."""
    af_inet, sock_dgram, siocsifflags, iff_up = 2, 2, 0x8914, 1
    socket = kernel.call("socket", af_inet, sock_dgram, 0)
    kernel.call("ioctl", socket, siocsifflags, struct.pack("16sH22x", b"lo", iff_up))
    os.close(socket)
