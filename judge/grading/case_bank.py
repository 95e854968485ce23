"""A challenge's cases under one seed, each drawn and derived once however many files take it."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch

from judge.budget.derive import parts_of
from judge.budget.errors import Spreads, Undecidable
from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call, case_elements, case_scalars, draw, same_bytes
from judge.challenge.cases import Case, DrawnCase
from judge.challenge.catalogue import load_challenge
from judge.challenge.drawn import admission
from judge.challenge.drawn.plan import COSTLIER, plan_cases
from judge.grading.answers import Answer, expect, expect_as_stated, reference_passes
from judge.grading.parcel import Parcel, small_cases
from judge.records.errors import BadInput, BrokenChallenge, JudgeError, Skip, did_you_mean
from judge.records.precision import Precision
from judge.records.verdict import SkipReason
from judge.runner.interface import Device

_DRAWN_SHARE = 12
"""Where work is limited, a drawn case gets this much less than a written one: they are many."""
_WEIGHTY_SHARE = 3
_FEW_OPERATIONS = 10**9
"""A card takes a few milliseconds for these, so a drawn case gets them in any event."""
_NO_ANSWER = (BrokenChallenge, JudgeError, MemoryError, torch.OutOfMemoryError, Undecidable)
_Key = tuple[str, int]

_MOST_KEPT = 2**25
"""Elements of a bulky case. Past this, only the latest draw stays on the card."""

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
        self.challenge = load_challenge(directory, seed)
        self.manifest = self.challenge.manifest
        self.seed = seed
        self.precision = precision
        self.suite = self.challenge.suite(seed)
        self.device = device
        self._drawers = ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0))), "draw")
        self._drawing: dict[_Key, Future[Call]] = {}
        self._due: dict[_Key, Callable[[str], Parcel | None]] = {}
        self._calls: dict[_Key, Call] = {}
        self._answers: dict[_Key, Answer | Skip] = {}
        self._passing: _Key | None = None
        self.operation_names: set[str] = set()
        """Those that the reference has used in any answer so far."""

    @cached_property
    def drawn(self) -> list[DrawnCase]:
        with authors_code(self.manifest.location):
            return plan_cases(self.manifest, self.suite, self.seed)

    def close(self) -> None:
        self._drawers.shutdown(wait=False, cancel_futures=True)
        self._calls.clear()  # At once: the next bank may need all of the card.
        self._answers.clear()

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
            if key in self._calls or key in self._drawing or key in self._due:
                continue
            if not self.fits(case):
                continue
            if self.challenge.warm_up and not self._calls and not self._drawing:
                self._drawers.submit(self.challenge.warm_up)  # The reference reports a failure.
            if not case.bulky:
                arguments = (self.manifest, case, self.seed, "cpu", index)
                self._drawing[key] = self._drawers.submit(draw, *arguments)

    def stop_drawing(self) -> None:
        """Drops the draws that have not begun, and waits for the others."""
        self._drawing = {key: each for key, each in self._drawing.items() if not each.cancel()}
        wait(self._drawing.values())

    def call(self, case: Case, index: int = 0) -> Call:
        """Raises Skip for a case that is too large for the device."""
        self._receive(case, index)
        if (key := (case.name, index)) not in self._calls:
            if not self.fits(case):
                raise Skip("its tensors are too large for the CPU's work limit")
            if case.bulky:
                return self._draw_on_device(case, index)
            self.draw_ahead([case], [index])
            call, place = self._drawing.pop(key).result(), self.device.tensor_device
            contents = {name: tensor.to(place) for name, tensor in call.contents.items()}
            self._calls[key] = replace(call, contents=contents, device=place)
        return self._calls[key]

    def await_parcels(self, take: Callable[[str], Parcel | None]) -> None:
        """Leaves the small cases to another process, bar those for which `take` gives nothing."""
        cases = small_cases(self.manifest, (*self.suite.cases, *self.drawn))
        self._due = {(case.name, 0): take for case in cases}

    def _receive(self, case: Case, index: int) -> None:
        take = self._due.pop(key := (case.name, index), None)
        if not (take and (parcel := take(case.name))):
            return
        if parcel.scalars != case_scalars(self.manifest, case):  # The author ignores the seed.
            return
        call, answer = parcel.opened(self.manifest, self.device.tensor_device)
        self._calls[key] = call
        if not isinstance(case, DrawnCase) or self._indices_fit(call):
            self._answers[key] = answer

    def keeps(self, case: Case) -> bool:
        return not case.bulky or case_elements(self.manifest, case) <= _MOST_KEPT

    def _draw_on_device(self, case: Case, index: int) -> Call:
        """That is quick, so a draw that has been dropped is simply made again."""
        key = (case.name, index)
        if index or not self.keeps(case):
            if self._passing:
                self._calls.pop(self._passing, None)
                self._answers.pop(self._passing, None)
            self._passing = key
        self._calls[key] = draw(self.manifest, case, self.seed, self.device.tensor_device, index)
        return self._calls[key]

    def answer(self, case: Case, index: int = 0) -> Answer:
        """Raises Skip where it is too much work for the device, or cannot be decided."""
        self._receive(case, index)
        if (key := (case.name, index)) not in self._answers:
            try:
                self._answers[key] = self.expect(case, index, self.precision)
            except Skip as skip:
                self._answers[key] = skip.with_traceback(None)
        if isinstance(answer := self._answers[key], Skip):
            raise type(answer)(*answer.args)
        self.operation_names |= answer.operation_names
        return answer

    def expect(self, case: Case, index: int, precision: Precision) -> Answer:
        """As `answer`, but at any precision, and not kept."""
        if not isinstance(case, DrawnCase):
            return expect(self.challenge, self.call(case, index), self.operations, precision)
        try:
            return self._expect_drawn(case, self.call(case, index), precision)
        except _NO_ANSWER as error:
            if self.suite.drawn and isinstance(error, MemoryError | torch.OutOfMemoryError):
                raise  # Without this case, a pass would show too little.
            raise _Unanswerable(f"the challenge cannot answer it: {error}") from None

    def _expect_drawn(self, case: DrawnCase, call: Call, precision: Precision) -> Answer:
        if not admission.inputs_within_limits(self.challenge, call):
            raise _Unanswerable("it breaks a limit")
        if not self._indices_fit(call):
            raise _Unanswerable("an index is out of range")
        operations = self.operations if self.suite.drawn else self.drawn_operations
        if case.weighty and self.operations:
            operations = self.operations // _WEIGHTY_SHARE
        answer = expect(self.challenge, call, operations, precision)
        if not admission.measures_within_limits(self.challenge, call):
            raise _Unanswerable("it breaks a limit")
        if answer.note and not case.usual_scale:  # Its tolerance suits the suite's own inputs.
            raise _Unanswerable("it has no error budget")
        parts = (part for budget in answer.budgets.values() for part in parts_of(budget))
        if self.keeps(case) and not all((p.exact + p.tolerance).isfinite().all() for p in parts):
            raise _Unanswerable("its answer is not finite")
        return answer

    def _indices_fit(self, call: Call) -> bool:
        return bool(self.suite.drawn) or admission.indices_within(self._index_bounds, call)

    @cached_property
    def _index_bounds(self) -> dict[str, str]:
        written = (self.call(case) for case in self.suite.cases if self.fits(case))
        return admission.index_bounds(self.manifest.signature, written)

    @property
    def operations(self) -> int | None:
        """The most that the reference may take on a written case."""
        return self.device.work_limit.operations if self.device.work_limit else None

    @cached_property
    def drawn_operations(self) -> int:
        if self.operations:
            return self.operations // _DRAWN_SHARE
        most = _FEW_OPERATIONS
        for case in self.suite.cases:
            with suppress(Skip):
                most = max(most, COSTLIER * self.answer(case).operations)
        return most

    def reference_passes(self, case: Case) -> bool:
        return reference_passes(self.challenge, self.call(case), self.answer(case))

    def expect_of(self, call: Call) -> Answer:
        """For a call that has been changed since it was drawn."""
        return expect(self.challenge, call, self.operations, self.precision)

    def expect_as_stated(self, case: Case, index: int) -> Answer:
        """The last resort where near-ties spread. Raises Spreads if no tolerance is stated."""
        unusual = isinstance(case, DrawnCase) and not case.usual_scale
        if not self.challenge.stated_tolerance or unusual:
            raise Spreads
        why = f"in case '{case.name}' {Spreads.REASON}"
        return expect_as_stated(self.challenge, self.call(case, index), self.operations, why)

    def draws(self, case: Case) -> Iterator[int]:
        """The graded draw, and then others unless the inputs are fixed."""
        yield 0
        if isinstance(case, DrawnCase):  # It can simply be dropped.
            return
        first, other = (self.call(case, index).contents for index in (0, REDRAWS[0]))
        if not all(same_bytes(first[name], other[name]) for name in first):
            yield from REDRAWS

    def forget(self, case: Case) -> None:
        """Frees the memory of all the case's draws."""
        for store in (self._drawing, self._calls, self._answers):
            for key in [key for key in store if key[0] == case.name]:
                del store[key]

    def fits(self, case: Case) -> bool:
        limit, problem = self.device.work_limit, self.manifest.problem
        weights = problem.weight_bytes // 4 if problem else 0
        return limit is None or case_elements(self.manifest, case) + weights <= limit.elements
