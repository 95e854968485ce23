"""Counts recent events by key, in memory."""

import math
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from http import HTTPStatus

from judge.server.limits import Refusal

WINDOW_SECONDS = 60


class RateLimit:
    def __init__(
        self, per_minute: int, what: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._limit, self._what, self._clock = per_minute, what, clock
        self._events: OrderedDict[str, deque[float]] = OrderedDict()
        self._lock = threading.Lock()

    def count(self, key: str) -> None:
        with self._lock:
            now = self._clock()
            # Keys are kept in the order of their latest event, so the expired ones come first.
            while self._events and next(iter(self._events.values()))[-1] <= now - WINDOW_SECONDS:
                self._events.popitem(last=False)
            events = self._events.setdefault(key, deque(maxlen=self._limit))
            if len(events) == self._limit and events[0] > now - WINDOW_SECONDS:
                wait = math.ceil(events[0] + WINDOW_SECONDS - now)
                message = (
                    f"The limit is {self._limit} {self._what} a minute. Try again in {wait} s."
                )
                raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, message, wait)
            events.append(now)
            self._events.move_to_end(key)
