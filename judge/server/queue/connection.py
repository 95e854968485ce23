"""A worker's end of the queue. One thread does all the talking, so grading never silences it."""

import logging
import queue
import threading
import time
from typing import Any, Self

from msgspec.structs import replace

from judge.records.report import Progress
from judge.server.queue.broker import POLL_SECONDS, UNREACHABLE, Broker
from judge.server.queue.messages import Assignment, Heartbeat, Reply

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 0.5
RETRY_SECONDS = 0.5


class BrokerConnection:
    def __init__(self, broker: Broker, introduction: Heartbeat) -> None:
        self._broker = broker
        self._state = introduction
        self._lock = threading.Lock()
        self._assignments: queue.SimpleQueue[Assignment] = queue.SimpleQueue()
        self._reply: Reply | None = None
        self._sent: Heartbeat | None = None
        self._sent_at = 0.0
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._talk, name="connection", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._update(leaving=True)
        self._wake.set()
        self._thread.join()

    def next_assignment(self, timeout: float) -> Assignment | None:
        if not self._thread.is_alive():
            raise RuntimeError("the thread that talks to the queue has ended")
        try:
            return self._assignments.get(timeout=timeout)
        except queue.Empty:
            return None

    def report_progress(self, progress: Progress) -> None:
        self._update(progress=progress)

    def withdraw(self, challenge: str) -> None:
        """Asks for no more jobs of this challenge."""
        self._update(versions={k: v for k, v in self._state.versions.items() if k != challenge})

    def reply(self, reply: Reply) -> None:
        """It is kept, and the attempt held, until the queue has taken it."""
        self._reply = reply
        self._wake.set()

    def _update(self, **changes: Any) -> None:
        with self._lock:
            self._state = replace(self._state, **changes)

    def _talk(self) -> None:
        reachable = True
        while True:
            last = self._state.leaving
            try:
                self._exchange()
                if not reachable:
                    log.info("the queue is back")
                reachable = True
            except UNREACHABLE as error:
                if reachable:
                    log.error("cannot reach the queue %s: %s", self._broker, error)
                reachable = False
            if last:
                return
            self._wake.wait(POLL_SECONDS if reachable else RETRY_SECONDS)
            self._wake.clear()

    def _exchange(self) -> None:
        if self._reply is not None and self._state.attempt is not None:
            self._broker.reply(self._state.attempt, self._reply)
            self._reply = None
            self._update(attempt=None, progress=None)
        idle = self._state.attempt is None and not self._state.leaving
        if idle and (assignment := self._broker.take(self._state.worker)):
            self._update(attempt=assignment.attempt)
            self._assignments.put(assignment)
        state = self._state
        if state != self._sent or time.monotonic() - self._sent_at >= HEARTBEAT_SECONDS:
            self._broker.beat(state)
            self._sent, self._sent_at = state, time.monotonic()
