"""One judge's turns on a card. Judges work side by side, and each times alone."""

import atexit
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from judge.runner.gpu.tickets import Ticket

OWN_CONTEXTS: set[str] = set()
"""The cards on which this process has a context, which lasts until it ends."""


class Turns:
    """Used by one thread at a time, whose chores hold the card under the same ticket."""

    def __init__(self, card: str, drain: Callable[[], None]) -> None:
        """`drain` waits for the work that this process has queued on the card."""
        self._card, self._drain = card, drain
        self._ticket: Ticket
        self._holders = 0
        self._holding = threading.Lock()
        self._threads = ThreadPoolExecutor(thread_name_prefix="chore")
        self._chores: set[Future[None]] = set()

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """For any work on the card. Entering it, even nested, gives way to a judge that waits."""
        with self._held():
            if not self._ticket.alone and any(other.alone for other in self._ticket.others()):
                self._queue_again(alone=False)
            try:
                yield
            finally:
                self._drain()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """No other judge uses the card meanwhile, and this one's earlier chores are done."""
        with self._held():
            if self._ticket.alone:
                yield
                return
            try:
                self._queue_again(alone=True)
                yield
            finally:
                self._drain()
                self._ticket.share()

    @property
    def in_company(self) -> bool:
        """During a turn: whether other judges are at work on the card, or want to be."""
        return not self._ticket.alone and any(self._ticket.others())

    def in_background(self, chore: Callable[[], object]) -> Future[None]:
        def in_turn() -> None:
            with self._held():
                chore()

        self._chores.add(future := self._threads.submit(in_turn))
        future.add_done_callback(self._chores.discard)
        return future

    def close(self) -> None:
        self._settle()
        self._threads.shutdown()

    def _settle(self) -> None:
        while pending := [chore for chore in self._chores.copy() if not chore.done()]:
            wait(pending)  # A chore may start others.

    def _queue_again(self, alone: bool) -> None:
        self._settle()
        self._drain()
        with self._holding:
            self._ticket.close()
            self._ticket = Ticket(self._card, alone)

    @contextmanager
    def _held(self) -> Iterator[None]:
        with self._holding:
            if not self._holders:
                self._ticket = Ticket(self._card, alone=False)
            self._ticket.renew()
            self._holders += 1
        try:
            yield
        finally:
            with self._holding:
                self._holders -= 1
                if not self._holders:
                    self._ticket.close()


@atexit.register
def exit_in_turn() -> None:
    """Destroying a context uses the card. The next judge clears the tickets."""
    for card in sorted(OWN_CONTEXTS):
        Ticket(card, alone=False)
