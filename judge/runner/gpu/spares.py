"""Starts children before they are needed and ends them afterwards, beside the grading.

Loading Python and CuPy takes a second or more, but only of the host, so it may overlap anything.
Making or destroying a CUDA context uses the card, so it may overlap all but a timed call.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice

from judge.records.errors import JudgeError
from judge.runner.cards import Card
from judge.runner.gpu.process import Process


class Spares:
    def __init__(self, card: Card) -> None:
        self._card = card
        self._waiting: deque[Process] = deque()
        self._lock = threading.Lock()
        self._filling = threading.Lock()
        self._closed = False
        self._threads = ThreadPoolExecutor(thread_name_prefix="spares")
        self._chores: list[Future[None]] = []

    def fill(self, awake: int, asleep: int = 0) -> None:
        """Keeps `awake` children with a CUDA context, and `asleep` more without one."""
        with self._filling:
            while True:
                with self._lock:
                    for process in islice(self._waiting, awake):
                        process.wake()
                    if self._closed or len(self._waiting) >= awake + asleep:
                        return
                self._waiting.append(Process(self._card))

    def fill_soon(self, awake: int, asleep: int) -> None:
        def fill() -> None:
            with suppress(JudgeError):  # `take` will meet it again, and report it.
                self.fill(awake, asleep)

        self._in_background(fill)

    def take(self) -> Process:
        """The one that was started first. It is the caller's to close or retire."""
        with self._lock:
            while self._waiting:
                process = self._waiting.popleft()
                if process.confined.poll() is None:
                    return process
                process.close()
        return Process(self._card)

    def retire(self, process: Process) -> None:
        self._in_background(process.close)

    def settle(self) -> None:
        """Returns once no child is making or destroying a context."""
        wait(self._chores)
        with self._filling, self._lock:
            for process in [process for process in self._waiting if process.awake]:
                try:
                    process.wait_ready()
                except JudgeError:  # No concern of the grading that is under way.
                    self._waiting.remove(process)
                    process.close()

    def close(self) -> None:
        self._closed = True
        with self._filling, self._lock:
            while self._waiting:
                self.retire(self._waiting.pop())
        self._threads.shutdown()

    def _in_background(self, chore: Callable[[], None]) -> None:
        self._chores = [*(c for c in self._chores if not c.done()), self._threads.submit(chore)]
