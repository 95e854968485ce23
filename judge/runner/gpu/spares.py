"""Starts children before they are needed and ends them afterwards, beside the grading.

A child is forked from a server that has loaded its libraries, which uses only the host.
Making or destroying a CUDA context uses the card, so it is a chore, which no timed call overlaps.
"""

import threading
from collections import deque
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice

from judge.forms.form import Runtime
from judge.runner.cards import Card
from judge.runner.gpu.process import Process
from judge.runner.gpu.turns import Turns


@dataclass
class _Spare:
    process: Process
    waking: Future[None] | None = None

    def wait(self) -> None:
        wait(filter(None, [self.waking]))

    def close(self) -> None:
        self.process.confined.kill()
        self.wait()
        self.process.close()


class Spares:
    """A chore's failure goes unseen: `take` starts another child, whose user then meets it."""

    def __init__(self, card: Card, turns: Turns, runtime: Runtime = Runtime.NATIVE) -> None:
        self._card, self._turns, self._runtime = card, turns, runtime
        self._waiting: deque[_Spare] = deque()
        self._lock = threading.Lock()
        self._filling = threading.Lock()
        self._closed = False

    def fill(self, awake: int, asleep: int = 0) -> None:
        """Keeps `awake` children with a CUDA context, and `asleep` more without one."""
        with self._filling:
            while not self._closed:
                with self._lock:
                    for spare in islice(self._waiting, awake):
                        if not spare.waking:
                            spare.waking = self._turns.in_background(spare.process.wait_ready)
                    if len(self._waiting) >= awake + asleep:
                        return
                self._waiting.append(_Spare(Process(self._card, self._runtime)))

    def fill_soon(self, awake: int, asleep: int) -> None:
        self._turns.in_background(partial(self.fill, awake, asleep))

    def take(self) -> Process:
        """The one that was started first. It is the caller's to close or retire."""
        if not self._waiting:
            with self._filling:  # One may be on its way, and a second would cost a context.
                pass
        while True:
            with self._lock:
                if not self._waiting:
                    break
                spare = self._waiting[0]
                if not spare.waking or spare.waking.done():
                    self._waiting.popleft()
                    if spare.process.confined.poll() is None:
                        return spare.process
                    spare.close()
            spare.wait()
        return Process(self._card, self._runtime)

    def retire(self, process: Process) -> None:
        self._turns.in_background(process.close)

    def close(self) -> None:
        self._closed = True
        with self._filling, self._lock:
            while self._waiting:
                self._turns.in_background(self._waiting.pop().close)
