"""What the judge and the warden say to each other."""

from types import SimpleNamespace

LANDLOCK = "Landlock"
SECCOMP = "seccomp"
NETWORK = "network namespace"
MOUNTS = "mount namespace"
PIDS = "PID namespace"

MEMORY = "memory"
PROCESSES = "processes"
FILE_SIZE = "file_size"
TIME = "time"

# To the warden: marshalled values, each after its length. The orders, then (KILL or MEMORY, n).
HEADER_BYTES = 4
KILL = "kill"

# From the warden: lines of a word and a value.
STARTED = "started"
FAILED = "failed"
EXCEEDED = "exceeded"
ENDED = "ended"


class Orders(SimpleNamespace):
    """A policy and a command, as plain values."""

    argv: list[str]
    forked: bool
    env: dict[str, str]
    pass_fds: list[int]
    parent: int
    """The judge, or its fork server."""
    layers: set[str]
    workdir: str
    workdir_as_named: str
    readable: list[str]
    hidden: list[str]
    devices: list[str]
    memory_bytes: int
    disk_bytes: int
    files: int
    processes: int
    threads: int
    seconds: float
    profiler: bool
    compiler: bool
    disposable: bool
