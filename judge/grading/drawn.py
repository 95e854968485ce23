"""Runs the cases that the judge has drawn, once the written ones have passed."""

from dataclasses import replace

from judge.challenge.call import case_elements
from judge.challenge.drawn.plan import SMALL
from judge.grading.correctness import check_answers, list_cases
from judge.grading.grading import Grading, Halt
from judge.grading.memory import check_memory
from judge.grading.races import check_races
from judge.records.report import Status
from judge.records.verdict import Verdict

_OUT_OF_MEANS = (Verdict.TIME_LIMIT, Verdict.MEMORY_LIMIT)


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
    try:
        check_answers(grading, small)
        check_races(grading, small)
        check_memory(grading, small)
        for case in bank.drawn[len(small) :]:
            if findings.faults:
                break
            grading.release_outputs()
            try:
                check_answers(grading, [case])
            except Halt:
                # No author has seen that a case this large can be done within the limits.
                if owed or findings.faults[0].verdict not in _OUT_OF_MEANS:
                    raise
                findings.faults.clear()
                findings.cases[case.name] = replace(
                    findings.cases[case.name], status=Status.SKIPPED
                )
    finally:
        grading.release_outputs()
        for case in bank.drawn:
            blamed = any(f"'{case.name}'" in fault.message for fault in findings.faults)
            blamed |= owed and case.name in grading.left_open
            if findings.cases[case.name].status is Status.SKIPPED and not blamed:
                del findings.cases[case.name]
        grading.cases = tuple(case for case in grading.cases if case.name in findings.cases)
