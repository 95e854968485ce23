"""The queue for a card, which all users' judges on a machine share: one small file a place.

This is Lamport's bakery. A file is locked, then numbered by the clock, and its owner waits for
every smaller number that it cannot share the card with. The lock shows that the owner lives. A
plain readers' and writers' lock would do, except that it cannot pass over a stopped owner.
"""

import fcntl
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

DIRECTORY = Path("/dev/shm")
"""Unlike /tmp, it is the same for services and for people. No submission can see it."""
SILENT_SECONDS = 120
"""An owner that shows no progress for this long hangs, or is frozen with its container."""
_POLL_SECONDS = 0.005


@dataclass(frozen=True)
class Place:
    alone: bool
    rank: tuple[int, str]
    """The number, and the file's name to settle a tie."""


class Ticket:
    def __init__(self, card: str, alone: bool) -> None:
        """Returns when it is this ticket's turn; at once, where no ticket can be written."""
        self._prefix = f"kernel-judge.{card}."
        self._path = DIRECTORY / f"{self._prefix}{secrets.token_hex(8)}"
        self._fd: int | None = None
        self.alone = alone
        try:
            self._fd = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            fcntl.flock(self._fd, fcntl.LOCK_EX)
            os.fchmod(self._fd, 0o644)
            self._rank = (time.monotonic_ns(), self._path.name)
            self._write()
            while any(map(self._waits_for, self.others())):
                time.sleep(_POLL_SECONDS)
                self.renew()
        except BaseException as error:
            self.close()
            if not isinstance(error, OSError):
                raise

    def close(self) -> None:
        if self._fd is not None:
            with suppress(OSError):
                self._path.unlink()
            os.close(self._fd)
            self._fd = None

    def share(self) -> None:
        """Keeps its place, and lets others work beside it."""
        self.alone = False
        self._write()

    def renew(self) -> None:
        if self._fd is not None:
            os.utime(self._fd)

    def others(self) -> Iterator[Place]:
        """The places of the other judges that are running."""
        for path in DIRECTORY.glob(f"{self._prefix}*"):
            if path != self._path:
                with suppress(OSError, ValueError, OverflowError):  # Just closed, or no ticket.
                    yield from _read(path)

    def _write(self) -> None:
        if self._fd is not None:
            os.pwrite(self._fd, b"%d %d %d" % (self.alone, self._rank[0], os.getpid()), 0)

    def _waits_for(self, other: Place) -> bool:
        return other.rank < self._rank and (self.alone or other.alone)


def _read(path: Path) -> list[Place]:
    """Nothing, if the owner is dead, stopped or silent."""
    fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        words = os.read(fd, 64).split()
        try:
            fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            if abs(time.time() - os.fstat(fd).st_mtime) > SILENT_SECONDS:
                return []
            if not words:
                return [Place(True, (0, ""))]  # Its number, still to be written, may be smaller.
            alone, number, pid = map(int, words)
            return [] if _is_stopped(pid) else [Place(bool(alone), (number, path.name))]
        if words:  # Or else its owner is about to lock it.
            path.unlink()
        return []
    finally:
        os.close(fd)


def _is_stopped(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except psutil.Error:  # It is in another container, or hidden from this user.
        return False
