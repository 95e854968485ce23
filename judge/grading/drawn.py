"""Runs the cases that the judge has drawn, once the written ones have passed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import torch

from judge.challenge.call import case_elements
from judge.challenge.cases import Case
from judge.challenge.drawn.plan import MEDIUM, SMALL
from judge.grading.correctness import check_answers, list_cases
from judge.grading.grading import Grading, Halt
from judge.grading.memory import check_memory
from judge.grading.races import check_races
from judge.grading.timing import timed_draws
from judge.records.report import Status
from judge.records.verdict import Verdict
from judge.runner.interface import CardRunner

_OUT_OF_MEANS = (Verdict.TIME_LIMIT, Verdict.MEMORY_LIMIT, Verdict.NEEDS_GPU)


def check_drawn_cases(grading: Grading) -> None:
    """Smallest first. One that cannot be decided is dropped, and leaves no trace in the report.

    A format's own drawn cases have the written sizes, and are all the teeth that it has. So one of
    those is dropped only if the reference has no answer to it.
    """
    bank, findings, owed = grading.bank, grading.findings, bool(grading.bank.suite.drawn)
    small = [case for case in bank.drawn if case_elements(bank.manifest, case) <= SMALL[0]]
    grading.cases += tuple(bank.drawn)
    list_cases(bank, bank.drawn, findings)
    bank.draw_ahead(bank.drawn)
    if isinstance(grading.runner, CardRunner):  # The timing comes next, so its inputs queue behind.
        bank.draw_ahead([bank.suite.performance], timed_draws(bank))
    try:
        _check(grading, small, repeat=True)
        for case in bank.drawn[len(small) :]:
            if findings.faults or not _check_large(grading, case):
                break
    finally:
        grading.release_outputs()
        for case in bank.drawn:
            blamed = any(f"'{case.name}'" in fault.message for fault in findings.faults)
            blamed |= owed and case.name in grading.left_open
            if findings.cases[case.name].status is Status.SKIPPED and not blamed:
                del findings.cases[case.name]
        grading.cases = tuple(case for case in grading.cases if case.name in findings.cases)


def _check(grading: Grading, cases: Sequence[Case], repeat: bool) -> None:
    check_answers(grading, cases)
    if repeat:
        check_races(grading, cases)
        check_memory(grading, cases)


def _check_large(grading: Grading, case: Case) -> bool:
    """No author has seen that a case this large can be done within the limits, so it is dropped
    if it passes one. Says whether to go on, which is no use once time has run out."""
    findings, halt = grading.findings, None
    grading.release_outputs()
    if grading.bank.suite.drawn:
        check_answers(grading, [case])
        return True
    with suppress(torch.OutOfMemoryError):
        try:
            _check(grading, [case], case_elements(grading.bank.manifest, case) <= MEDIUM[0])
        except Halt as raised:
            halt = raised
    verdicts = {fault.verdict for fault in findings.faults}
    if verdicts and verdicts.issubset(_OUT_OF_MEANS):
        findings.faults.clear()
        findings.cases[case.name] = replace(findings.cases[case.name], status=Status.SKIPPED)
    elif halt:
        raise halt
    return verdicts <= {Verdict.MEMORY_LIMIT}
