"""The judge's handle on a fork server: a process that loads slow libraries once, for many children.

It is started afresh, so it holds none of the judge's secrets, and it never runs submitted code.
Each of its children is confined before it does anything, and is used once.
"""

import atexit
import marshal
import os
import socket
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from judge.records.errors import JudgeError
from judge.sandbox.interpreter import python_command
from judge.sandbox.policy import plain_environment

START_SECONDS = 300
_MOST_LOG_BYTES = 2**16


@dataclass(frozen=True)
class Fork:
    """A command for `spawn`: a function to call in a child of a fork server."""

    server: "ForkServer"
    function: str
    args: tuple[str | int, ...]


class ForkServer:
    def __init__(self, preload: str, *args: str) -> None:
        """Returns at once. The server first calls `preload`, given as `module:function`."""
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._channel.settimeout(START_SECONDS)
        self._log = os.fdopen(os.memfd_create("fork server"), "rb")
        self._lock = threading.Lock()
        self._ready = False
        self._owner = os.getpid()
        with theirs:
            given = (str(theirs.fileno()), str(self._owner), preload, *args)
            self._process = subprocess.Popen(
                python_command("judge.sandbox.fork_server", *given),
                env=plain_environment(),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.pid = self._process.pid
        atexit.register(self.close)

    @property
    def usable(self) -> bool:
        return self._owner == os.getpid() and self._process.poll() is None

    def command(self, function: str, *args: str | int) -> Fork:
        """`function` is `module:function`, and returns an exit code.

        The server imports that module, so only the first child waits for it.
        """
        return Fork(self, function, args)

    def wait_ready(self) -> None:
        with self._lock:
            if not self._ready:
                self._receive()
                self._ready = True

    def fork(
        self, command: Fork, streams: Sequence[int], pass_fds: Sequence[int]
    ) -> psutil.Process:
        """Starts a warden, in which the descriptors have the numbers that they have here."""
        self.wait_ready()
        request = marshal.dumps((command.function, command.args, list(pass_fds)))
        with self._lock:
            socket.send_fds(self._channel, [request], [*streams, *pass_fds], socket.MSG_NOSIGNAL)
            return psutil.Process(self._receive())

    def close(self) -> None:
        """The wardens then end whatever children are left."""
        atexit.unregister(self.close)
        if self.usable:
            self._process.kill()
            self._process.wait()
        self._channel.close()
        self._log.close()

    def _receive(self) -> int:
        try:
            return int(self._channel.recv(32))
        except BaseException as error:
            # Even after Ctrl-C: a late reply would be taken for the next one.
            self._process.kill()
            self._process.wait()
            if not isinstance(error, OSError | ValueError):
                raise
        log = os.pread(self._log.fileno(), _MOST_LOG_BYTES, 0).decode(errors="replace")
        cause = log.strip().rpartition("\n")[2] or "it was killed"
        raise JudgeError(f"the process that starts submissions has ended: {cause}")


class SharedServer:
    """One server for all of this process's threads. If it has ended, another takes its place."""

    def __init__(self, preload: str) -> None:
        self._preload = preload
        self._server: ForkServer | None = None
        self._lock = threading.Lock()

    def __call__(self, *args: str) -> ForkServer:
        """`args` count only where a server has to be started."""
        with self._lock:
            if not (self._server and self._server.usable):
                try:
                    self._server = ForkServer(self._preload, *args)
                except OSError as error:
                    raise JudgeError(f"the sandbox could not be started: {error}") from None
            return self._server
