"""Finds the strictest precision at which a submission's answers would pass, and says so."""

import torch

from judge.budget.needed import (
    like_rounded_operands,
    precision_advice,
    precision_needed,
    with_cause,
)
from judge.budget.other_gelu import other_gelu
from judge.challenge.call import case_elements
from judge.challenge.cases import Case
from judge.grading.answers import passes
from judge.grading.findings import Findings
from judge.grading.grading import Grading
from judge.grading.unwritten import lead_with
from judge.records.errors import Skip, Stop
from judge.records.precision import Precision
from judge.records.text import listed
from judge.records.verdict import Verdict


def find_precision_needed(grading: Grading) -> None:
    """From the outputs that are at hand. Only a case too large to keep them for is run again."""
    findings = grading.findings
    if not grading.first_runs or any(f.verdict != Verdict.WRONG_ANSWER for f in findings.faults):
        return
    needed = findings.precision_needed = precision_needed(lambda at: _passes(grading, at))
    if _names_other_gelu(grading):
        return
    if needed and findings.mismatch and like_rounded_operands(findings.mismatch):
        first, advice = findings.faults[0], precision_advice(needed, f"--precision {needed}")
        if needed is Precision.TF32 and findings.tf32_lines:
            advice = f"The answers are right only at tf32 precision. {_about_dots(findings)}"
        findings.faults[0] = Stop(first.verdict, f"{advice} The first to fail is {first.message}")
        findings.mismatch = with_cause(findings.mismatch, needed)
    forbidden = findings.tf32_lines and grading.bank.precision is Precision.FLOAT32
    if forbidden and findings.faults and needed is not Precision.TF32:
        findings.note_once(f"TF32 alone does not explain the failure. But {_about_dots(findings)}")


def _names_other_gelu(grading: Grading) -> bool:
    bank = grading.bank
    if not (failed := [case for case in grading.cases if case.name in grading.failed_runs]):
        return False
    cause = other_gelu(
        bank.operation_names,
        lambda: all(_case_passes(grading, case, bank.precision) for case in failed),
    )
    if cause:
        lead_with(grading, failed[0], cause)
    return bool(cause)


def _about_dots(findings: Findings) -> str:
    assert findings.program is not None
    file = findings.program.submission.name
    places = listed([f"{file}:{line}" for line in sorted(findings.tf32_lines)])
    return (
        f"tl.dot cuts its float32 operands to TF32 at {places}, as Triton does unless told "
        'otherwise. Give it input_precision="ieee" or "tf32x3", or allow it with --precision tf32.'
    )


def _passes(grading: Grading, precision: Precision) -> bool:
    """Each case costs a derivation, so the small ones that failed come first."""
    bank = grading.bank
    if precision is bank.precision:
        return not grading.failed_runs
    cases = [case for case in grading.cases if case.name in grading.first_runs]
    cases.sort(key=lambda c: (c.name not in grading.failed_runs, case_elements(bank.manifest, c)))
    return all(_case_passes(grading, case, precision) for case in cases)


def _case_passes(grading: Grading, case: Case, precision: Precision) -> bool:
    bank, failed = grading.bank, grading.failed_runs.get(case.name)
    try:
        draw = failed.draw if failed else grading.draws[case.name]
        outputs = (failed or grading.first_runs[case.name]).outputs
        outputs = outputs or grading.runner.run(bank.call(case, draw)).outputs
        return passes(bank.challenge, bank.expect(case, draw, precision), outputs)
    except (Skip, Stop, torch.OutOfMemoryError):  # Nothing is decided, so what is known stands.
        return not failed
