"""The server's own processes. Each ends when its standard input does, so none outlives it."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from judge.sandbox.policy import PACKAGE

log = logging.getLogger(__name__)

GRACE_SECONDS = 10
LONGEST_PAUSE_SECONDS = 60


@contextmanager
def child(
    module: str,
    arguments: Sequence[str] = (),
    env: Mapping[str, str] = {},
    stdout: int | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    # `python -m` imports from its working directory, so that must not be the operator's. In a
    # session of its own, the child leaves Ctrl-C to the server.
    process = subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=stdout,
        bufsize=0,
        cwd=PACKAGE.parent,
        env={**os.environ, **env},
        start_new_session=True,
    )
    with process:
        try:
            yield process
        finally:
            assert process.stdin
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            process.kill()


def keep_worker(arguments: Sequence[str], queue_url: str, stop: threading.Event) -> None:
    """Runs the server's own worker, and starts it again whenever it ends."""
    pause = 0.0
    while not stop.wait(pause):
        started = time.monotonic()
        # The address may hold a password, and anyone can list a process's arguments.
        env = {"JUDGE_QUEUE": queue_url}
        with child("judge", ["worker", "--attached", *arguments], env) as process:
            while process.poll() is None:
                if stop.wait(0.25):
                    return
        lasted = time.monotonic() - started > LONGEST_PAUSE_SECONDS
        pause = 1.0 if lasted else min(2 * pause or 1.0, LONGEST_PAUSE_SECONDS)
        log.error("the worker ended with status %d; restarting in %g s", process.returncode, pause)
