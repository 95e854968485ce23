"""Changes to the whole process that several threads may want at once."""

import os
import threading
from collections.abc import Callable


def fork_safe(lock: "threading.RLock") -> "threading.RLock":
    """A fork waits for it. Copied while another thread held it, it would never be released."""
    release = lock.release
    os.register_at_fork(before=lock.acquire, after_in_parent=release, after_in_child=release)
    return lock


class Pinned:
    """A setting of the whole process, held at one value while any thread is inside."""

    def __init__(self, pin: Callable[[], Callable[[], None]]) -> None:
        """`pin` sets it, and returns the way to put it back."""
        self._pin, self._lock = pin, fork_safe(threading.RLock())
        self._inside = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._restore = self._pin()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._restore()
