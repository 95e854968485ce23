"""Runs every case once, and compares each output with its exact value."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import torch

from judge.challenge.cases import Case
from judge.grading.answers import Answer, assess
from judge.grading.grading import FailedRun, Grading
from judge.grading.mismatch import explain
from judge.grading.overruns import stop_if_endless, withhold_pass
from judge.records.errors import OverWorkLimit, Skip, Stop
from judge.records.report import OutputResult, Progress, Status
from judge.records.verdict import Verdict


def check_answers(grading: Grading) -> None:
    """Goes on after a wrong answer, since a later case may show a graver fault."""
    findings, overruns = grading.findings, []
    for done, case in enumerate(grading.cases):
        grading.progress(Progress("running cases", case.name, done, len(grading.cases)))
        with grading.blaming(case):
            try:
                _check_case(grading, case)
            except Skip as skip:
                if isinstance(skip, OverWorkLimit):
                    stop_if_endless(grading, case, skip)
                    overruns.append((case, skip))
                findings.cases[case.name] = replace(findings.cases[case.name], message=str(skip))
    withhold_pass(grading, overruns)


def _check_case(grading: Grading, case: Case) -> None:
    findings, answer = grading.findings, grading.bank.answer(case)
    if answer.note:
        findings.note_once(answer.note)
    run = grading.first_runs[case.name] = grading.runner.run(grading.bank.call(case))
    findings.peak_scratch_bytes = max(findings.peak_scratch_bytes or 0, run.scratch_bytes)
    results = assess(grading.bank.challenge, answer, run.outputs)
    if run.doubt and not all(result.passed for result in results):
        raise Stop(Verdict.NEEDS_GPU, f"the answer is wrong on the CPU, but {run.doubt}")
    first_failure = findings.mismatch is None
    if not record(grading, case, answer, run.outputs, results) and first_failure:
        _try_zeroed(grading, case, answer)


def record(
    grading: Grading,
    case: Case,
    answer: Answer,
    outputs: Mapping[str, torch.Tensor],
    results: Sequence[OutputResult],
    occasion: str = "",
    draw: int = 0,
) -> bool:
    """Enters a run's results as the case's, and says whether they pass."""
    findings = grading.findings
    findings.cases[case.name] = replace(
        findings.cases[case.name],
        status=Status.PASSED,
        max_abs_diff=_worst([result.max_abs_diff for result in results]),
        budget_used=_worst([result.budget_used for result in results]),
        outputs=tuple(results),
        message="",
    )
    if not (failed := next((result for result in results if not result.passed), None)):
        return True
    grading.failed_runs.setdefault(case.name, FailedRun(draw, outputs))
    message = f"mismatch in '{failed.name}'"
    if failed.budget_used is not None and failed.budget_used <= 1:
        gate = next(gate for gate in failed.gates if not gate.passed)
        message = f"the {gate.metric} of '{failed.name}' is over its limit of {gate.limit:g}"
    findings.fail(case.name, Verdict.WRONG_ANSWER, message + occasion)
    if findings.mismatch is None:
        budget = answer.budgets[failed.name]
        findings.mismatch = explain(case.name, failed.name, outputs[failed.name], budget)
    return False


def _worst(figures: list[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return max(known) if len(known) == len(figures) else None


def _try_zeroed(grading: Grading, case: Case, answer: Answer) -> None:
    with suppress(Skip):
        run = grading.runner.run(grading.bank.call(case), zeroed=True)
        if all(result.passed for result in assess(grading.bank.challenge, answer, run.outputs)):
            grading.findings.notes.append(
                f"Case '{case.name}' passes only when output and scratch start as zeros. Nothing "
                "promises that: the judge fills them with 0xFF bytes (NaN in a float, -1 in a "
                "signed integer). Write each element before you read or add to it."
            )
