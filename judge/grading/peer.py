"""Another process of the judge's own. It runs no submitted code, so its messages are trusted."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe

# Not multiprocessing, which would run the caller's script again, and which a daemon cannot use.
_BOOT = (
    "import json, pkgutil, sys; sys.path[:], main, *arguments = json.loads(sys.argv[1]); "
    "pkgutil.resolve_name(main)(*arguments)"
)
_CLEAN_UP_SECONDS = 3
"""After this, an interrupted worker only waits for a compiler, which ends when the worker does."""


class Peer:
    def __init__(self, main: str, *arguments: str | int) -> None:
        """`main` is `module:function`. It gets the descriptor of its connection first."""
        self.connection, theirs = Pipe()
        search_path = [os.path.abspath(entry) for entry in sys.path]  # noqa: PTH100
        start = json.dumps([search_path, main, theirs.fileno(), *arguments])
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, start],
                stdin=subprocess.DEVNULL,
                stdout=2,  # What a challenge's code prints is no part of the caller's output.
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C reaches it once, and cannot cut its clean-up.
            )

    def send(self, message: object) -> None:
        """If it has died, reading from it will show that."""
        with suppress(OSError):
            self.connection.send(message)

    def interrupt(self) -> None:
        self._process.terminate()

    def join(self, patient: bool = False) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(None if patient else _CLEAN_UP_SECONDS)
        self._process.kill()
        self._process.wait()
        self.connection.close()
