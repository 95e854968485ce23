"""Children started ahead of need, since CUDA takes about a second to start."""

import threading
from collections import deque

from judge.runner.cards import Card
from judge.runner.gpu.process import Process


class Spares:
    def __init__(self, card: Card) -> None:
        self._card = card
        self._waiting: deque[Process] = deque()
        self._lock = threading.Lock()
        self._closed = False

    def fill(self, count: int) -> None:
        with self._lock:
            while len(self._waiting) < count and not self._closed:
                self._waiting.append(Process(self._card))

    def take(self) -> Process:
        """The one that was started first. It is the caller's to close."""
        with self._lock:
            while self._waiting:
                process = self._waiting.popleft()
                if process.confined.poll() is None:
                    return process
                process.close()
        return Process(self._card)

    def wait_ready(self) -> None:
        with self._lock:
            for process in self._waiting:
                process.wait_ready()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._waiting:
                self._waiting.pop().close()
