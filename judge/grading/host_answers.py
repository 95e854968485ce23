"""Lets a second process answer the small drawn cases on the host, during a first grading.

A small case's budget is hundreds of tiny operations, which a card does no faster. They all need
the interpreter, so a thread would gain nothing. That process imports torch while this one does.
"""

from __future__ import annotations

import os
import sys
import threading
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judge.grading.peer import Peer
from judge.grading.startup import take_over_process, while_torch_loads
from judge.records.errors import Skip
from judge.records.precision import Precision

if TYPE_CHECKING:
    from judge.challenge.call import Call
    from judge.grading.answers import Answer

_FEWEST_CORES = 6
"""Two imports and two compilers run at once, and a child starts."""

_Key = tuple[str, str, str]


def worth_starting() -> bool:
    """If torch has loaded here, the grading would be over before it had loaded there."""
    return "torch" not in sys.modules and len(os.sched_getaffinity(0)) >= _FEWEST_CORES


class HostAnswers:
    def __init__(self, challenge: Path, seed: int, precision: Precision) -> None:
        self._arrived: dict[_Key, tuple[list[tuple[str, Any, Any, bool]], int]] = {}
        self._peer = Peer(f"{__name__}:main")
        self._peer.send((challenge, seed, precision))  # Any user could read a command line.
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._arrived.update(self._peer.connection.recv())

    def take(self, call: Call, precision: Precision) -> Answer | None:
        """Only one that has already arrived, and that is for these very inputs."""
        import torch

        from judge.budget.derive import Budget
        from judge.challenge.drawn.plan import SMALL
        from judge.grading.answers import Answer

        if not self._arrived or sum(t.numel() for t in call.contents.values()) > SMALL[0]:
            return None
        if not (sent := self._arrived.pop(_key(call, precision), None)):
            return None
        parts, operations = sent
        placed = partial(torch.as_tensor, device=call.device)
        budgets = {
            name: Budget(placed(exact), placed(tolerance), summed)
            for name, exact, tolerance, summed in parts
        }
        return Answer(budgets, operations=operations)

    def close(self) -> None:
        self._peer.interrupt()
        self.reader.join()
        self._peer.join()
        self._arrived.clear()


def _key(call: Call, precision: Precision) -> _Key:
    """By content, since an author's generator may ignore its seed."""
    from judge.challenge.call import fingerprint

    return precision, repr((call.scalars, call.shapes)), fingerprint(call.contents)


def main(descriptor: int) -> None:
    """The judge derives whatever this leaves out, and reports any fault of the challenge."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    take_over_process()
    with while_torch_loads("cpu", lambda: None):
        connection = Connection(descriptor)
        challenge, seed, precision = connection.recv()
    from judge.challenge.call import case_elements
    from judge.challenge.drawn.plan import SMALL
    from judge.grading.case_bank import CaseBank
    from judge.runner.cpu.device import CpuDevice

    bank = CaseBank(challenge, seed, CpuDevice(), precision)
    assert not bank.challenge.stated_tolerance, "an answer that is sent leaves out its part"
    for case in (case for case in bank.drawn if case_elements(bank.manifest, case) <= SMALL[0]):
        with suppress(Skip):
            answer = bank.answer(case)
            if answer.expectation and answer.expectation.is_plain:
                whole = {name: budget.whole() for name, budget in answer.budgets.items()}
                parts = [
                    (name, budget.exact.numpy(), budget.tolerance.numpy(), budget.summed)
                    for name, budget in whole.items()
                ]
                connection.send({_key(bank.call(case), precision): (parts, answer.operations)})
    os._exit(0)  # An orderly exit would spend a second in taking torch down.
