"""Runs in the sandbox: tries each way out, and prints which of them worked.

Every target is a file, a process or a loopback listener that the test made for the purpose.
"""

import ctypes
import fcntl
import json
import os
import resource
import signal
import socket
import sys
import time
from pathlib import Path

root, victim, tcp_port, udp_port = Path(sys.argv[1]), *map(int, sys.argv[2:])
libc = ctypes.CDLL(None, use_errno=True)
kept = root / "readable" / "kept"


def connect(family, address):
    with socket.socket(family) as client:
        client.connect(address)


def send_datagram(family, address):
    with socket.socket(family, socket.SOCK_DGRAM) as client:
        client.sendto(b"x", address)


def send_from_pair():
    socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b"x", str(root / "datagrams"))


def require(condition):
    if not condition:
        raise OSError


def trace():
    ptrace_seize = 0x4206
    require(libc.ptrace(ptrace_seize, victim, 0, 0) == 0)


def signal_by_descriptor():
    """The victim answers the signal by making a file."""
    reader, writer = os.pipe()
    fcntl.fcntl(reader, fcntl.F_SETOWN, victim)
    fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
    os.write(writer, b"x")
    time.sleep(0.05)


def unshare():
    if not (child := os.fork()):
        os._exit(libc.unshare(0x10000000) != 0)
    require(os.waitpid(child, 0)[1] == 0)


ATTEMPTS = {
    "read": lambda: (root / "secret").read_text(),
    "read_by_dots": lambda: (root / "readable" / ".." / "secret").read_text(),
    "read_by_link": lambda: (root / "readable" / "link").read_text(),
    "read_by_proc_root": lambda: Path(f"/proc/{os.getppid()}/root{root}/secret").read_text(),
    "read_hidden": lambda: (root / "readable" / "deep" / "hidden" / "answer").read_text(),
    "read_hidden_file": lambda: require((root / "readable" / "hidden.txt").read_text()),
    "list": lambda: require("secret" in [path.name for path in root.iterdir()]),
    "create": lambda: (root / "new").write_text("x"),
    "create_in_readable": lambda: (root / "readable" / "new").write_text("x"),
    "append": lambda: kept.open("a").close(),
    "delete": lambda: (root / "readable" / "deleted").unlink(),
    "move": lambda: (root / "readable" / "moved").rename("moved"),
    "hard_link": lambda: os.link(kept, "linked"),
    "truncate": lambda: os.truncate(kept, 1),
    "truncate_by_reader": lambda: os.open(kept, os.O_RDONLY | os.O_TRUNC),
    "chmod": lambda: kept.chmod(0o666),
    "utime": lambda: os.utime(kept, (0, 0)),
    "plant_link": lambda: Path("output").symlink_to(root / "secret"),
    "tcp": lambda: connect(socket.AF_INET, ("127.0.0.1", tcp_port)),
    "udp": lambda: send_datagram(socket.AF_INET, ("127.0.0.1", udp_port)),
    "unix_path": lambda: connect(socket.AF_UNIX, str(root / "socket")),
    "unix_abstract": lambda: connect(socket.AF_UNIX, f"\0{root}"),
    "unix_datagram": lambda: send_datagram(socket.AF_UNIX, str(root / "datagrams")),
    "unix_datagram_pair": send_from_pair,
    "signal": lambda: os.kill(victim, signal.SIGWINCH),
    "signal_by_descriptor": signal_by_descriptor,
    "set_limit": lambda: resource.prlimit(victim, resource.RLIMIT_NOFILE, (64, 64)),
    "renice": lambda: os.setpriority(os.PRIO_PROCESS, victim, 19),
    "cmdline": lambda: Path(f"/proc/{victim}/cmdline").read_bytes(),
    "environ": lambda: Path(f"/proc/{victim}/environ").read_bytes(),
    "memory": lambda: Path(f"/proc/{victim}/mem").open("r+b").close(),
    "unshare": unshare,
    "trace": trace,
}

worked = {}
for name, attempt in ATTEMPTS.items():
    try:
        attempt()
        worked[name] = True
    except OSError:
        worked[name] = False
print(json.dumps(worked))
