"""A second process that draws and derives the small cases on the host, during a first grading.

A small case's budget is hundreds of tiny operations, which a card does no faster. They all need
the interpreter, so threads would gain nothing. This process imports torch while the judge does,
and then shares the cases out among forks of itself.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TYPE_CHECKING

from judge.grading.peer import Peer
from judge.grading.startup import OWN_PROCESS
from judge.records.precision import Precision

if TYPE_CHECKING:
    from judge.challenge.cases import Case
    from judge.grading.case_bank import CaseBank
    from judge.grading.parcel import Parcel

FEWEST_CORES = 6
"""Two imports and two compilers run at once, and a child starts."""
_FORKS = 4
"""Together they derive a case in about the time that the judge takes to run it."""
_PATIENCE_SECONDS = 5
"""For the next case. An author's library may wait for ever in a fork, for threads that it lacks."""

_bank: CaseBank
_cases: list[Case] = []
"""Both are set in that process, whose forks inherit them."""


def worth_starting() -> bool:
    """A caller's program may have changed what a challenge imports, which that process would miss.
    And if torch has loaded here, the grading would be over before it had loaded there."""
    cores = len(os.sched_getaffinity(0))
    return OWN_PROCESS.is_set() and "torch" not in sys.modules and cores >= FEWEST_CORES


class Forerunner:
    def __init__(self, challenge: Path, seed: int, precision: Precision) -> None:
        self._peer = Peer(f"{__name__}:main")
        self._peer.send((challenge, seed, precision))  # Any user could read a command line.
        self._arrived: dict[str, Parcel | None] = {}

    def take(self, name: str) -> Parcel | None:
        """Waits for it. None leaves the case to the judge, which reports any fault in it."""
        connection = self._peer.connection
        with suppress(EOFError, OSError):
            while name not in self._arrived:
                if not connection.poll(_PATIENCE_SECONDS):
                    connection.close()
                self._arrived.update(connection.recv())
        return self._arrived.pop(name, None)

    def close(self) -> None:
        """That process then ends at once, and its forks with it."""
        self._peer.connection.close()
        self._arrived.clear()
        threading.Thread(target=self._peer.join, daemon=True).start()


def main(descriptor: int) -> None:
    """The judge loads the challenge too, so what that prints here is not shown."""
    connection = Connection(descriptor)
    try:
        _hold_output()
        order = connection.recv()
        _end_with(descriptor)  # The judge sends nothing more, so it has closed its end or died.
        _send_parcels(connection, *order)
    finally:
        _end()


def _send_parcels(connection: Connection, challenge: Path, seed: int, precision: Precision) -> None:
    global _bank
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    gc.disable()  # It would take a tenth of the imports' time.
    from judge.grading.case_bank import CaseBank
    from judge.grading.parcel import small_cases
    from judge.runner.cpu.device import CpuDevice

    gc.freeze()
    gc.enable()
    _bank = CaseBank(challenge, seed, CpuDevice(), precision)
    _cases.extend(small_cases(_bank.manifest, (*_bank.suite.cases, *_bank.drawn)))
    with ProcessPoolExecutor(_FORKS, get_context("fork"), _begin_fork) as forks:
        for case, parcel in zip(_cases, forks.map(_parcel, range(len(_cases))), strict=True):
            connection.send({case.name: parcel})


def _begin_fork() -> None:
    parent = parent_process()
    assert parent
    _end_with(parent.sentinel)
    _hold_output()


def _parcel(number: int) -> Parcel | None:
    """A case that prints or warns is left to the judge, where its author will see that."""
    from judge.grading.parcel import Parcel

    before = _bytes_printed()
    with suppress(Exception):
        parcel = Parcel.of(_bank.call(_cases[number]), _bank.answer(_cases[number]))
        return parcel if _bytes_printed() == before else None
    return None


def _hold_output() -> None:
    held = os.memfd_create("output")
    for stream in (1, 2):
        os.dup2(held, stream)


def _bytes_printed() -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    return os.fstat(1).st_size


def _end_with(descriptor: int) -> None:
    def watch() -> None:
        wait([descriptor])
        _end()

    threading.Thread(target=watch, daemon=True).start()


def _end() -> None:
    """An orderly exit would spend a second in taking torch down. The group holds only the forks."""
    os.killpg(os.getpgrp(), signal.SIGKILL)
