"""The checks that need a challenge's tensors: each case is drawn and derived once for them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch

from judge.budget.errors import Undecidable
from judge.challenge.call import Call, case_elements, draw
from judge.challenge.cases import Case
from judge.challenge.model import Challenge
from judge.grading.answers import Answer, expect
from judge.grading.case_bank import CaseBank
from judge.records.errors import BrokenChallenge, JudgeError, Skip
from judge.records.report import Progress
from judge.validation.checks.conditioning import check_conditioning
from judge.validation.checks.passable import check_passable
from judge.validation.checks.reference import check_reference
from judge.validation.checks.repeatable import check_same_cases, check_same_inputs
from judge.validation.checks.teeth import check_teeth, try_wrong_ways
from judge.validation.checks.trivial import check_trivial_answers
from judge.validation.checks.values import ValueCheck
from judge.validation.meter import OUT_OF_MEMORY, OVER_THE_LIMIT
from judge.validation.prepared_case import PreparedCase, run_plainly
from judge.validation.records import Basis, CheckedCase, Finding, Kind, Record, Skipped
from judge.validation.work import Work


def check_cases(
    bank: CaseBank, work: Work, progress: Callable[[Progress], None], keep: bool
) -> list[Record]:
    """With `keep`, the bank holds on to the inputs and budgets, for the submissions to use."""
    challenge, cases = bank.challenge, bank.suite.cases
    again = challenge.suite(bank.seed)
    records = list(check_same_cases(bank.suite, again))
    twins = {} if records else {case.name: case for case in again.cases}
    checker = _CaseChecker(bank, work, ValueCheck(challenge))
    if not challenge.foreign:  # Or draws and references might share the global generator.
        bank.draw_ahead(cases)
    for done, case in enumerate(cases):
        progress(Progress(f"validating {bank.manifest.name}", case.name, done, len(cases)))
        start, basis = len(records), Basis.SKIPPED
        try:
            with bank.device.turn():
                for record in checker.check(case, twins.get(case.name), records):
                    records.append(record)
        except (Skip, BrokenChallenge, JudgeError, torch.OutOfMemoryError) as error:
            records.append(_explained(challenge, case, error))
            basis = Basis.UNDECIDABLE if isinstance(error, Undecidable) else basis
        if not any(isinstance(record, CheckedCase) for record in records[start:]):
            records.append(CheckedCase(case.name, basis))
        if not keep:
            bank.forget(case)
        with bank.device.turn():
            torch.cuda.empty_cache()  # Runners and other validations share the card.
    if {record.basis for record in records if isinstance(record, CheckedCase)} == {
        Basis.UNDECIDABLE
    }:
        records.append(
            Finding(Kind.UNDECIDABLE, None, "no case can be decided, so nothing can pass")
        )
    teeth = check_teeth(records, challenge.wrong_ways, bank.precision, bank.suite.performance.name)
    return [*records, *teeth, *checker.values.reached(len(cases))]


@dataclass(frozen=True)
class _CaseChecker:
    bank: CaseBank
    work: Work
    values: ValueCheck

    def check(self, case: Case, twin: Case | None, earlier: Sequence[Record]) -> Iterator[Record]:
        challenge, manifest, seed = self.bank.challenge, self.bank.manifest, self.bank.seed
        timed = case is self.bank.suite.performance
        allowance = self.work.performance if timed else self.work.case
        if case_elements(manifest, case) > allowance.elements:
            raise Skip(OVER_THE_LIMIT)
        call = self._call(case)
        if twin:
            yield from check_same_inputs(manifest, case, twin, call, seed)
        yield from self.values.obeyed(case, call, self.work.way)

        plain = run_plainly(challenge, call, allowance)
        if plain.arguments is None:
            yield Skipped(
                "the reference's writes", case.name, "its dense form does not fit the card"
            )
        elif faults := list(check_reference(challenge, case, call, plain.arguments)):
            yield from faults
            return
        answer = self._answer(case, call)
        prepared = PreparedCase(
            challenge, case, call, plain, answer, self.work, self.bank.precision
        )
        yield CheckedCase(case.name, _basis(prepared))
        if prepared.answer.note:
            yield Skipped("the budget", case.name, prepared.answer.note)

        yield from check_passable(prepared)
        if not prepared.answer.note:
            yield from try_wrong_ways(prepared, earlier)
        if timed:
            yield from check_trivial_answers(prepared, seed)
            yield from check_conditioning(prepared)

    # The bank refuses what the CPU could not emulate a kernel on, which is less than torch can do.

    def _call(self, case: Case) -> Call:
        try:
            return self.bank.call(case)
        except Skip:
            return draw(self.bank.manifest, case, self.bank.seed, self.work.device)

    def _answer(self, case: Case, call: Call) -> Answer:
        try:
            return self.bank.answer(case)
        except Undecidable:
            raise
        except Skip:
            return expect(self.bank.challenge, call, precision=self.bank.precision)


def _basis(prepared: PreparedCase) -> Basis:
    if prepared.answer.checker:
        return Basis.CHECKER
    if prepared.answer.note:
        return Basis.STATED_TOLERANCE
    floating = any(output.type.floating for output in prepared.call.signature.outputs)
    return Basis.BUDGET if floating else Basis.EXACT


def _explained(challenge: Challenge, case: Case, error: Exception) -> Record:
    match error:
        case Undecidable() if not challenge.foreign:
            advice = "change its inputs, or define check_outputs"
            return Finding(Kind.UNDECIDABLE, case.name, f"{error}; {advice}")
        case JudgeError():
            return Finding(Kind.BAD_REFERENCE, case.name, str(error))
        case BrokenChallenge():
            return Finding(Kind.BROKEN, case.name, str(error))
        case torch.OutOfMemoryError():
            return Skipped("the case", case.name, OUT_OF_MEMORY)
    return Skipped("the case", case.name, str(error))
