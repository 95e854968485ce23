"""A worker, as its pool sees it."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe

from judge.grading.pool.task import Order

# Not multiprocessing, which would run the caller's script again, and which a daemon cannot use.
_BOOT = (
    "import json, sys; sys.path[:], *arguments = json.loads(sys.argv[1]); "
    "from judge.grading.pool.worker import main; main(*arguments)"
)
_CLEAN_UP_SECONDS = 3
"""After this, an interrupted worker only waits for a compiler, which ends when the worker does."""


class WorkerProcess:
    def __init__(self, device: str, card: int, compilers: int) -> None:
        self.connection, theirs = Pipe()
        search_path = [os.path.abspath(entry) for entry in sys.path]  # noqa: PTH100
        arguments = [search_path, theirs.fileno(), os.getpid(), device, card, compilers]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, json.dumps(arguments)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # What a challenge's code prints is no part of the caller's output.
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C reaches it once, and cannot cut its clean-up.
            )

    def send(self, order: Order | None) -> None:
        """None dismisses it. If it has died, reading from it will show that."""
        with suppress(OSError):
            self.connection.send(order)

    def interrupt(self) -> None:
        self._process.terminate()

    def join(self, patient: bool = False) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(None if patient else _CLEAN_UP_SECONDS)
        self._process.kill()
        self._process.wait()
        self.connection.close()
