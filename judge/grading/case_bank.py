"""A challenge's cases under one seed, each drawn and derived once however many files take it."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch

from judge.budget.derive import parts_of
from judge.budget.errors import Spreads, Undecidable
from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call, bytes_of, case_elements, draw
from judge.challenge.cases import Case, DrawnCase
from judge.challenge.catalogue import load_challenge
from judge.challenge.drawn.admission import within_limits
from judge.challenge.drawn.plan import plan_cases
from judge.grading.answers import Answer, expect, expect_as_stated
from judge.records.errors import BadInput, BrokenChallenge, JudgeError, Skip, did_you_mean
from judge.records.precision import Precision
from judge.records.verdict import SkipReason
from judge.runner.interface import Device

_DRAWN_SHARE = 12
"""Where work is limited, a drawn case gets this much less than a written one: they are many."""
_Key = tuple[str, int]

REDRAWS = range(1001, 1004)
"""The draws that stand in for one on which near-ties spread. Timed calls take lower indices."""


class _Unanswerable(Skip):
    """Of a drawn case. Unlike a written one that cannot be decided, it is not run."""

    code = SkipReason.UNDECIDABLE


class CaseBank:
    """A case's `index` picks one of its independent draws: 0 is the one that is graded."""

    def __init__(
        self, directory: Path, seed: int, device: Device, precision: Precision = Precision.FLOAT32
    ) -> None:
        self.challenge = load_challenge(directory)
        self.manifest = self.challenge.manifest
        self.seed = seed
        self.precision = precision
        self.suite = self.challenge.suite(seed)
        self.device = device
        self._drawers = ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0))), "draw")
        self._drawing: dict[_Key, Future[Call]] = {}
        self._calls: dict[_Key, Call] = {}
        self._answers: dict[_Key, Answer | Skip] = {}

    @cached_property
    def drawn(self) -> list[DrawnCase]:
        with authors_code(self.manifest.directory):
            return plan_cases(self.manifest, self.suite, self.seed)

    def close(self) -> None:
        self._drawers.shutdown(wait=False, cancel_futures=True)

    def select(self, name: str | None) -> tuple[Case, ...]:
        if name is None:
            return self.suite.cases
        by_name = {case.name.casefold(): case for case in (*self.suite.cases, *self.drawn)}
        if (key := name.strip().casefold()) not in by_name:
            raise BadInput(f"unknown case '{name}'; {did_you_mean(name, by_name)}")
        return (by_name[key],)

    def draw_ahead(self, cases: Iterable[Case], indices: Iterable[int] = (0,)) -> None:
        """numpy draws without the interpreter's lock, so threads do it while the card works."""
        for case, index in ((case, index) for index in indices for case in cases):
            key = (case.name, index)
            if key not in self._calls and key not in self._drawing and self._fits(case):
                arguments = (self.manifest, case, self.seed, "cpu", index)
                self._drawing[key] = self._drawers.submit(draw, *arguments)

    def call(self, case: Case, index: int = 0) -> Call:
        """Raises Skip for a case that is too large for the device."""
        if (key := (case.name, index)) not in self._calls:
            if not self._fits(case):
                raise Skip("its tensors are too large for the CPU's work limit")
            self.draw_ahead([case], [index])
            call, place = self._drawing.pop(key).result(), self.device.tensor_device
            contents = {name: tensor.to(place) for name, tensor in call.contents.items()}
            self._calls[key] = replace(call, contents=contents, device=place)
        return self._calls[key]

    def answer(self, case: Case, index: int = 0) -> Answer:
        """Raises Skip where it is too much work for the device, or cannot be decided."""
        if (key := (case.name, index)) not in self._answers:
            try:
                self._answers[key] = self.expect(case, index, self.precision)
            except Skip as skip:
                self._answers[key] = skip.with_traceback(None)
        if isinstance(answer := self._answers[key], Skip):
            raise type(answer)(*answer.args)
        return answer

    def expect(self, case: Case, index: int, precision: Precision) -> Answer:
        """As `answer`, but at any precision, and not kept."""
        operations = self._operations()
        if not isinstance(case, DrawnCase):
            return expect(self.challenge, self.call(case, index), operations, precision)
        try:
            if not within_limits(self.challenge, call := self.call(case, index)):
                raise _Unanswerable("it breaks a limit")
            answer = expect(
                self.challenge, call, operations and operations // _DRAWN_SHARE, precision
            )
        except (
            BrokenChallenge,
            JudgeError,
            MemoryError,
            torch.OutOfMemoryError,
            Undecidable,
        ) as error:
            raise _Unanswerable(f"the challenge cannot answer it: {error}") from None
        if answer.note:  # A fixed tolerance was chosen for the suite's own inputs.
            raise _Unanswerable("it has no error budget")
        parts = (part for budget in answer.budgets.values() for part in parts_of(budget))
        if not all(
            part.exact.isfinite().all() and part.tolerance.isfinite().all() for part in parts
        ):
            raise _Unanswerable("its answer is not finite")
        return answer

    def expect_of(self, call: Call) -> Answer:
        """For a call that has been changed since it was drawn."""
        return expect(self.challenge, call, self._operations(), self.precision)

    def expect_as_stated(self, case: Case, index: int) -> Answer:
        """The last resort where near-ties spread. Raises Spreads if no tolerance is stated."""
        if not self.challenge.stated_tolerance or isinstance(case, DrawnCase):
            raise Spreads
        why = f"in case '{case.name}' {Spreads.REASON}"
        return expect_as_stated(self.challenge, self.call(case, index), self._operations(), why)

    def draws(self, case: Case) -> Iterator[int]:
        """The graded draw, and then others unless the inputs are fixed."""
        yield 0
        if isinstance(case, DrawnCase):  # It can simply be dropped.
            return
        first, other = (self.call(case, index).contents for index in (0, REDRAWS[0]))
        if not all(torch.equal(bytes_of(first[name]), bytes_of(other[name])) for name in first):
            yield from REDRAWS

    def forget(self, case: Case) -> None:
        """Frees the memory of all the case's draws."""
        for store in (self._drawing, self._calls, self._answers):
            for key in [key for key in store if key[0] == case.name]:
                del store[key]

    def _operations(self) -> int | None:
        return self.device.work_limit.operations if self.device.work_limit else None

    def _fits(self, case: Case) -> bool:
        limit = self.device.work_limit
        return limit is None or case_elements(self.manifest, case) <= limit.elements
