"""A form that is sent twice, by a double click or after a lost answer, takes effect once."""

import hashlib
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

WINDOW_SECONDS = 300


@dataclass
class _Sending:
    at: float
    lock: threading.Lock = field(default_factory=threading.Lock)
    done: bool = False
    result: str = ""


class Repeats:
    """In memory alone, since a result may be a token's secret."""

    def __init__(self) -> None:
        self._sendings: OrderedDict[bytes, _Sending] = OrderedDict()
        self._lock = threading.Lock()

    def once(self, form: object, action: Callable[[], str | None]) -> str:
        """A repeat waits for the first, and gets its result. An action that raises is not kept."""
        key, now = hashlib.sha256(ascii(form).encode()).digest(), time.monotonic()
        with self._lock:
            while self._sendings and next(iter(self._sendings.values())).at < now - WINDOW_SECONDS:
                self._sendings.popitem(last=False)
            sending = self._sendings.setdefault(key, _Sending(now))
        with sending.lock:
            try:
                if not sending.done:
                    sending.result, sending.done = action() or "", True
            finally:
                if not sending.done:
                    with self._lock:
                        self._sendings.pop(key, None)
            return sending.result
