"""Runs every case once, and compares each output with its exact value."""

from collections.abc import Sequence
from dataclasses import replace

from judge.budget.errors import Spreads, Undecidable
from judge.budget.mismatch import explain
from judge.budget.settlements import Outputs
from judge.challenge.call import POISON, case_scalars
from judge.challenge.cases import Case, DrawnCase
from judge.grading.answers import Assessment, YieldsNaN, assess
from judge.grading.case_bank import CaseBank
from judge.grading.findings import Findings
from judge.grading.grading import FailedRun, Grading
from judge.grading.overruns import stop_if_endless, withhold_pass
from judge.grading.unwritten import name_unwritten
from judge.records.errors import OverWorkLimit, Skip, Stop
from judge.records.report import CaseResult, Origin, Progress, Status
from judge.records.verdict import SkipReason, Verdict
from judge.runner.interface import Run


def list_cases(bank: CaseBank, cases: Sequence[Case], findings: Findings) -> None:
    for case in cases:
        scalars = dict(case_scalars(bank.manifest, case))
        origin = Origin.DRAWN if isinstance(case, DrawnCase) else Origin.WRITTEN
        findings.cases[case.name] = CaseResult(
            case.name, Status.SKIPPED, case.reason, scalars, origin=origin
        )
        findings.skip(case.name, "the grading ended before it", SkipReason.NOT_REACHED)


def check_answers(grading: Grading, cases: Sequence[Case]) -> None:
    """Goes on after a wrong answer, since a later case may show a graver fault."""
    findings, overruns = grading.findings, []
    for done, case in enumerate(cases):
        grading.progress(Progress("running cases", case.name, done, len(cases)))
        with grading.blaming(case):
            try:
                _check_case(grading, case)
            except Skip as skip:
                if isinstance(skip, OverWorkLimit):
                    stop_if_endless(grading, case, skip)
                    overruns.append((case, skip))
                findings.skip(case.name, str(skip), skip.code)
    withhold_pass(grading, overruns)


def _check_case(grading: Grading, case: Case) -> None:
    findings = grading.findings
    try:
        grading.bank.answer(case)
    except Undecidable:
        grading.runner.run(grading.bank.call(case))  # It may still show a fault.
        raise
    try:
        draw, run, assessment = _decided_run(grading, case)
    except Undecidable:
        grading.left_open.add(case.name)
        raise
    except YieldsNaN as cause:
        raise Skip(cause.message) if isinstance(case, DrawnCase) else cause from None
    bank, first_failure = grading.bank, not assessment.passed and not grading.failed_runs
    planned = isinstance(case, DrawnCase) and not bank.suite.drawn
    if first_failure and planned and not bank.reference_passes(case):
        raise Skip("the reference itself fails it")
    grading.first_runs[case.name], grading.draws[case.name] = run, draw
    findings.observe(run)
    if run.doubt and not assessment.passed:
        raise Stop(Verdict.NEEDS_GPU, f"the answer is wrong on the CPU, but {run.doubt}")
    if not record(grading, case, assessment, run.outputs, draw) and first_failure:
        name_unwritten(grading, case, draw, run)


def _decided_run(grading: Grading, case: Case) -> tuple[int, Run, Assessment]:
    """Draws the case again for as long as near-ties leave a failure open."""
    bank = grading.bank
    for draw in bank.draws(case):
        run = grading.runner.run(bank.call(case, draw))
        try:
            assessment = assess(bank.challenge, bank.answer(case, draw), run.outputs)
        except Spreads:
            if grading.findings.faults:  # The verdict is known, and each draw takes long.
                raise
            continue
        if draw:
            assessment.notes.append(f"Case '{case.name}' was drawn again, since {Spreads.REASON}.")
        return draw, run, assessment
    return draw, run, assess(bank.challenge, bank.expect_as_stated(case, draw), run.outputs)


def record(
    grading: Grading,
    case: Case,
    assessment: Assessment,
    outputs: Outputs,
    draw: int,
    occasion: str = "",
) -> bool:
    """Enters a run's results as the case's, and says whether they pass."""
    findings, results = grading.findings, assessment.results
    findings.note_once(*assessment.notes)
    findings.cases[case.name] = replace(
        findings.cases[case.name],
        status=Status.PASSED,
        max_abs_diff=_worst([result.max_abs_diff for result in results]),
        budget_used=_worst([result.budget_used for result in results]),
        outputs=results,
        message="",
        skip_reason=None,
    )
    if not (failed := next((result for result in results if not result.passed), None)):
        return True
    grading.failed_runs.setdefault(case.name, FailedRun(draw, outputs))
    message = f"mismatch in '{failed.name}'"
    if assessment.objection:
        message = f"the challenge's checker rejects the outputs: {assessment.objection}"
    elif failed.budget_used is not None and failed.budget_used <= 1:
        gate = next(gate for gate in failed.gates if not gate.passed)
        message = f"the {gate.metric} of '{failed.name}' is over its limit of {gate.limit:g}"
    findings.fail(case.name, Verdict.WRONG_ANSWER, message + occasion)
    if findings.mismatch is None and not assessment.objection:
        name, inputs = failed.name, grading.bank.call(case, draw).contents.values()
        budget = assessment.budgets[name]
        findings.mismatch = explain(case.name, name, outputs[name], budget, POISON, inputs)
    return False


def _worst(figures: list[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return max(known) if len(known) == len(figures) else None
