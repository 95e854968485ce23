"""Repeats cases on the same inputs under other schedules, and compares the runs with each other."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import torch

from judge.budget.boxes import slices
from judge.budget.clusters import Marks
from judge.budget.compare import blocks
from judge.budget.derive import AnyBudget
from judge.challenge.call import bytes_of, same_bytes
from judge.challenge.cases import Case
from judge.grading.answers import assess
from judge.grading.correctness import record
from judge.grading.grading import Grading
from judge.grading.unwritten import shared_memory_explains
from judge.records.errors import Skip
from judge.records.report import Progress, Race, RunHash, Status
from judge.records.verdict import Verdict
from judge.runner.interface import PLAIN, Schedule

_HASHED_AT_ONCE = 2**26

_VARIES = (
    "The output varies from run to run, within the budget, as sums by float atomics do. "
    "That is allowed."
)
_CHECKER_ALLOWS = "The output varies from run to run, and the challenge's checker accepts each."


@dataclass(frozen=True)
class _Attempt:
    schedule: Schedule
    outputs: Mapping[str, torch.Tensor]
    passed: bool


def check_races(grading: Grading, cases: Sequence[Case]) -> None:
    cases = [case for case in cases if case.name in grading.first_runs]
    for done, case in enumerate(cases):
        grading.progress(Progress("looking for races", case.name, done, len(cases)))
        with grading.blaming(case):
            _repeat(grading, case)
        if grading.findings.race:
            return


def _repeat(grading: Grading, case: Case) -> None:
    bank, findings, run = grading.bank, grading.findings, grading.first_runs[case.name]
    draw = grading.draws[case.name]
    call, answer = bank.call(case, draw), bank.answer(case, draw)
    first = _Attempt(PLAIN, run.outputs, findings.cases[case.name].status is Status.PASSED)
    attempts = [first]
    for schedule in grading.runner.repeats(run, failed=not first.passed):
        # The runner lists what it skipped. Nor is it a race if near-ties spread another way.
        with suppress(Skip):
            outputs = grading.runner.run(call, schedule).outputs
            if all(same_bytes(outputs[name], first.outputs[name]) for name in outputs):
                attempts.append(_Attempt(schedule, first.outputs, first.passed))
                del outputs  # Before the next run makes as much again.
                continue
            assessment = assess(bank.challenge, answer, outputs)
            attempts.append(_Attempt(schedule, outputs, assessment.passed))
            # Two runs within the budget may be two budgets apart, and are no race.
            if first.passed and assessment.passed:
                findings.note_once(
                    _CHECKER_ALLOWS if answer.checker else _VARIES, *assessment.notes
                )
                continue
            # Where many answers are right, one fault can give many wrong ones.
            if answer.checker and not (first.passed or assessment.passed):
                continue
            if first.passed:
                record(grading, case, assessment, outputs, draw, f" (schedule: {schedule.name})")
            # An output that passed in both may still differ, by how its ties fell.
            results = (*findings.cases[case.name].outputs, *assessment.results)
            for name in dict.fromkeys(result.name for result in results if not result.passed):
                budget = answer.budgets[name]
                if (differing := differences(first.outputs[name], outputs[name], budget)).count:
                    if shared_memory_explains(grading, case, draw, run):
                        return None
                    return _report(grading, case, name, attempts, differing)
    return None


def differences(one: torch.Tensor, other: torch.Tensor, budget: AnyBudget) -> Marks:
    """Where two runs are further apart than the budget. NaN in both is no difference."""
    marks = Marks(budget.shape, budget.device)
    for box, values, part in blocks(one, budget):
        a, b = values.double(), other[slices(box)].double()
        marks.add(box, ~(((a - b).abs() <= part.tolerance) | (a == b) | (a.isnan() & b.isnan())))
    return marks


def _report(
    grading: Grading, case: Case, output: str, attempts: list[_Attempt], differing: Marks
) -> None:
    runs = tuple(RunHash(a.schedule.name, output_hash(a.outputs), a.passed) for a in attempts)
    count = differing.count
    grading.findings.race = Race(case.name, output, runs, count, differing.describe())
    if (mismatch := grading.findings.mismatch) and mismatch.case == case.name:
        grading.findings.mismatch = replace(mismatch, suggests="a race: other runs differ")
    message = f"two runs on the same inputs differ in {count:,} of the elements of '{output}'."
    grading.findings.fail(
        case.name, Verdict.RACE, f"{message} {attempts[-1].schedule.meaning}".strip()
    )


def output_hash(outputs: Mapping[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in outputs.values():
        for chunk in bytes_of(tensor).split(_HASHED_AT_ONCE):
            digest.update(chunk.cpu().numpy().data)
    return digest.hexdigest()[:12]
