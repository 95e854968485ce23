"""Repeats cases on the same inputs under other schedules, and compares the runs with each other."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import torch

from judge.challenge.cases import Case
from judge.grading.answers import assess
from judge.grading.clusters import describe_cluster
from judge.grading.correctness import record
from judge.grading.grading import Grading
from judge.records.errors import Skip
from judge.records.report import Progress, Race, RunHash, Status
from judge.records.verdict import Verdict
from judge.runner.interface import PLAIN, Schedule

_VARIES = (
    "The output varies from run to run, within the budget, as sums by float atomics do. "
    "That is allowed."
)


@dataclass(frozen=True)
class _Attempt:
    schedule: Schedule
    outputs: Mapping[str, torch.Tensor]
    passed: bool


def check_races(grading: Grading) -> None:
    cases = [case for case in grading.cases if case.name in grading.first_runs]
    for done, case in enumerate(cases):
        grading.progress(Progress("looking for races", case.name, done, len(cases)))
        with grading.blaming(case):
            _repeat(grading, case)
        if grading.findings.race:
            return


def _repeat(grading: Grading, case: Case) -> None:
    bank, findings, run = grading.bank, grading.findings, grading.first_runs[case.name]
    answer = bank.answer(case)
    first = _Attempt(PLAIN, run.outputs, findings.cases[case.name].status is Status.PASSED)
    attempts = [first]
    for schedule in grading.runner.repeats(run, failed=not first.passed):
        with suppress(Skip):  # The runner lists what it skipped.
            outputs = grading.runner.run(bank.call(case), schedule).outputs
            if all(
                torch.equal(_bytes(outputs[name]), _bytes(first.outputs[name])) for name in outputs
            ):
                attempts.append(_Attempt(schedule, first.outputs, first.passed))
                continue
            results = assess(bank.challenge, answer, outputs)
            attempts.append(_Attempt(schedule, outputs, all(result.passed for result in results)))
            # Two runs within the budget may be two budgets apart, and are no race.
            if first.passed and attempts[-1].passed:
                findings.note_once(_VARIES)
                continue
            if first.passed:
                record(grading, case, answer, outputs, results, f" (schedule: {schedule.name})")
            for name, budget in answer.budgets.items():
                differing = differences(first.outputs[name], outputs[name], budget.tolerance)
                if differing.any():
                    return _report(grading, case, name, attempts, differing)
    return None


def differences(one: torch.Tensor, other: torch.Tensor, tolerance: torch.Tensor) -> torch.Tensor:
    """Where two runs are further apart than the budget. NaN in both is no difference."""
    one, other = one.double(), other.double()
    agree = ((one - other).abs() <= tolerance) | (one == other) | (one.isnan() & other.isnan())
    return ~agree


def _report(
    grading: Grading, case: Case, output: str, attempts: list[_Attempt], differing: torch.Tensor
) -> None:
    runs = tuple(RunHash(a.schedule.name, output_hash(a.outputs), a.passed) for a in attempts)
    count = int(differing.sum())
    grading.findings.race = Race(case.name, output, runs, count, describe_cluster(differing))
    message = f"two runs on the same inputs differ in {count:,} of the elements of '{output}'."
    grading.findings.fail(
        case.name, Verdict.RACE, f"{message} {attempts[-1].schedule.meaning}".strip()
    )


def output_hash(outputs: Mapping[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in outputs.values():
        digest.update(_bytes(tensor).cpu().numpy().data)
    return digest.hexdigest()[:12]


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.reshape(-1).view(torch.uint8)
