"""A worker's process. It builds ahead in threads, and grades one file at a time.

It receives orders, and None dismisses it.
"""

import functools
import os
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from judge.grading.options import Options
from judge.grading.pool.task import News, Order
from judge.grading.session import Session
from judge.grading.startup import take_over_process
from judge.records.errors import BadInput, Stop
from judge.records.report import Report
from judge.records.verdict import Verdict

_WATCH_SECONDS = 0.2


def main(descriptor: int, parent: int, device: str, card: int, compilers: int) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    take_over_process()
    connection = Connection(descriptor)
    with suppress(ConnectionError, KeyboardInterrupt), Session(device, card, warm=True) as session:
        desk = _Desk(session, compilers)
        threading.Thread(target=desk.receive, args=(connection,), daemon=True).start()
        try:
            desk.open()
            while order := desk.next_built():
                connection.send(News(order.number))
                if isinstance(outcome := grade(session, order), Options):
                    desk.take(replace(order, options=outcome))
                    continue
                failed = isinstance(outcome, Report) and outcome.verdict is Verdict.JUDGE_ERROR
                connection.send(News(order.number, outcome, last=failed and _context_is_lost(card)))
        finally:
            desk.close()


def grade(session: Session, order: Order) -> Report | Options | BadInput:
    try:
        return session.attempt(order.challenge, order.submission, order.options)
    except BadInput as error:
        return BadInput(str(error))
    except Exception as error:
        traceback.print_exc()
        return order.failed(f"the judge failed: {type(error).__name__}: {error}")


class _Desk:
    """The orders in hand. A slow build keeps no other file from the card."""

    def __init__(self, session: Session, compilers: int) -> None:
        self._session = session
        self._compilers = ThreadPoolExecutor(compilers, "compile")
        self._bank_for = functools.lru_cache(compilers)(session.new_bank)
        self._opened = threading.Event()
        self._changed = threading.Condition()
        self._built: list[Order] = []
        self._last: tuple[object, Options] | None = None
        self._dismissed = False

    def open(self) -> None:
        """Before the threads begin: a module that two import can reach one of them half made."""
        with suppress(Stop):  # Each grading will meet it again, and report it.
            self._session.warm_up()
        self._opened.set()

    def close(self) -> None:
        self._compilers.shutdown(wait=False, cancel_futures=True)
        self._opened.set()

    def take(self, order: Order) -> None:
        self._compilers.submit(self._build, order)

    def receive(self, connection: Connection) -> None:
        with suppress(EOFError, OSError, RuntimeError):
            while order := connection.recv():
                self.take(order)
        with self._changed:
            self._dismissed = True
            self._changed.notify()

    def next_built(self) -> Order | None:
        """By preference, one whose inputs and budgets are still those of the last."""
        with self._changed:
            self._changed.wait_for(lambda: self._built or self._dismissed)
            if self._dismissed:
                return None
            order = min(
                self._built, key=lambda o: ((o.challenge, o.options) != self._last, o.number)
            )
            self._built.remove(order)
        self._last = (order.challenge, order.options)
        return order

    def _build(self, order: Order) -> None:
        self._opened.wait()
        with suppress(Exception):  # The grading will meet it again, and report it.
            bank = self._bank_for(order.challenge, order.seed, order.options.precision)
            self._session.build_ahead(order.submission, bank, order.options.stock_build)
        with self._changed:
            self._built.append(order)
            self._changed.notify()


def _context_is_lost(card: int) -> bool:
    """After some errors, such as a reference's failed assertion, every later CUDA call fails."""
    try:
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize(card)
    except RuntimeError:
        return True
    return False


def _end_with(parent: int) -> None:
    """Or a killed batch's worker would still be on its card when the batch is resumed."""
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)
