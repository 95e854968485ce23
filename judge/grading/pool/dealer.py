"""Deals tasks to the workers from a thread of its own, and settles their futures."""

import itertools
import os
import socket
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from typing import Self

from judge.grading.peer import Peer
from judge.grading.pool.backlog import Backlog
from judge.grading.pool.task import News, Order, Task
from judge.records.errors import BadInput, JudgeError
from judge.records.report import Report
from judge.records.verdict import Verdict
from judge.runner.cards import NO_CARD, card_count
from judge.runner.devices import check_device

MOST_CPU_WORKERS = 8
_WORKER = "judge.grading.pool.worker:main"
_CORES_FOR_GRADING = 4
"""Of a worker's share, left free of compilers so that its clock stays steady."""


def count_cards(device: str) -> int:
    """0 for the CPU. Raises JudgeError if the chosen device cannot be had."""
    check_device(device)
    cards = 0 if device == "cpu" else card_count()
    if device == "gpu" and not cards:
        raise JudgeError(NO_CARD)
    return cards


def count_workers(device: str) -> int:
    return count_cards(device) or min(MOST_CPU_WORKERS, len(os.sched_getaffinity(0)))


@dataclass
class _Seat:
    card: int
    process: Peer | None
    """None from a worker's death until there is work for the next."""
    owed: dict[int, tuple[Task, Order]] = field(default_factory=dict)
    grading: int | None = None


class Dealer:
    """Safe from threads. On a GPU, worker n has card n."""

    def __init__(self, device: str, workers: int, warn: Callable[[str], None]) -> None:
        cores = max(len(os.sched_getaffinity(0)) // workers, 1)
        self._compilers = max(cores - _CORES_FOR_GRADING, min(cores, 2))
        self._device, self._warn, self._owner = device, warn, os.getpid()
        self._backlog, self._numbers = Backlog(workers), itertools.count()
        self._warned: set[int] = set()
        self._lock = threading.Lock()
        self._closing = self._cancelled = False
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)
        self._seats = [_Seat(card, self._start(card)) for card in range(workers)]
        self._thread = threading.Thread(target=self._run, name="dealer", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.close(cancel=error is not None)

    def add(self, tasks: Iterable[Task]) -> None:
        if os.getpid() != self._owner:
            raise RuntimeError("a Grader does not survive a fork; make one in each process")
        with self._lock:
            if self._closing:
                raise RuntimeError("this Grader is closed")
            for task in tasks:
                self._backlog.add(task)
        self._ring()

    def close(self, cancel: bool = False) -> None:
        """Waits for the tasks, unless told to cancel them."""
        if os.getpid() != self._owner:
            return
        with self._lock:
            self._closing = True
            self._cancelled |= cancel
        self._ring()
        try:
            if threading.current_thread() is not self._thread:
                self._thread.join()
        except KeyboardInterrupt:
            if not cancel:
                self.close(cancel=True)
            raise

    def _ring(self) -> None:
        with suppress(OSError):  # It has been rung enough, or the thread has ended.
            self._bell.send(b"\0")

    def _start(self, card: int) -> Peer:
        return Peer(_WORKER, os.getpid(), self._device, card, self._compilers)

    def _run(self) -> None:
        cause: BaseException = CancelledError()
        try:
            while not self._cancelled:
                self._deal()
                with self._lock:
                    if self._closing and not (self._backlog or any(s.owed for s in self._seats)):
                        break
                self._listen()
        except BaseException as error:  # No future may be left waiting.
            cause = error
        self._end(cause)

    def _deal(self) -> None:
        """Each worker holds enough files to keep its compilers busy while it grades one."""
        seats = list(self._seats)
        while seats := [seat for seat in seats if len(seat.owed) <= self._compilers]:
            seat = min(seats, key=lambda seat: len(seat.owed))
            with self._lock:
                share = self._backlog.share(seat.card)
            if not share:
                seats.remove(seat)
            for task in share:
                self._hand(seat, task)

    def _hand(self, seat: _Seat, task: Task) -> None:
        if not (task.future.running() or task.future.set_running_or_notify_cancel()):
            return
        try:
            order = Order(next(self._numbers), task.challenge, task.read(), task.options)
            seat.process = seat.process or self._start(seat.card)
        except (BadInput, OSError) as error:
            task.future.set_exception(error)
            return
        seat.owed[order.number] = (task, order)
        seat.process.send(order)

    def _listen(self) -> None:
        seats = {seat.process.connection: seat for seat in self._seats if seat.process}
        ready = wait([self._ear, *seats])
        if self._ear in ready:
            self._ear.recv(4096)
        for connection, seat in seats.items():
            if connection in ready:
                try:
                    news = connection.recv()
                except (EOFError, OSError):
                    self._bury(seat)
                else:
                    self._hear(seat, news)

    def _hear(self, seat: _Seat, news: News) -> None:
        seat.grading = news.number if news.outcome is None else None
        if news.outcome is not None:
            self._settle(seat, news.number, news.outcome)
        if news.last:
            self._vacate(seat)

    def _bury(self, seat: _Seat) -> None:
        """Each death fails one file, so a worker that cannot even start is not started for ever."""
        if seat.owed:
            number = min(seat.owed) if seat.grading is None else seat.grading
            self._settle(seat, number, seat.owed[number][1].failed("the judge's worker died"))
        self._vacate(seat)

    def _vacate(self, seat: _Seat) -> None:
        assert seat.process
        seat.process.interrupt()
        seat.process.join()
        with self._lock:
            for task, _ in seat.owed.values():
                self._backlog.add(task)
        seat.process, seat.owed, seat.grading = None, {}, None

    def _settle(self, seat: _Seat, number: int, outcome: Report | BadInput) -> None:
        task, _ = seat.owed.pop(number)
        if isinstance(outcome, BadInput):
            task.future.set_exception(outcome)
            return
        if outcome.verdict is Verdict.JUDGE_ERROR:
            task.failures[seat.card] = outcome
            if len(task.failures) < len(self._seats):
                with self._lock:
                    self._backlog.add(task)
                return
        else:
            for card in sorted(task.failures.keys() - self._warned):
                self._warned.add(card)
                cause = task.failures[card].message
                self._warn(f"worker {card} failed where another did not: {cause}")
        task.future.set_result(outcome)

    def _end(self, cause: BaseException) -> None:
        with self._lock:
            self._closing = True
            left = self._backlog.drain()
        left += [task for seat in self._seats for task, _ in seat.owed.values()]
        for future in (task.future for task in left):
            if future.cancel():
                future.set_running_or_notify_cancel()  # Only this wakes those in `wait`.
            else:
                future.set_exception(cause)
        abrupt = self._cancelled or bool(left)
        processes = [seat.process for seat in self._seats if seat.process]
        for process in processes:
            process.interrupt() if abrupt else process.send(None)
        for process in processes:
            process.join(patient=not abrupt)
        self._bell.close()
        self._ear.close()
