"""The optional checks by NVIDIA's tools: `--sanitize` and `--profile`."""

from collections.abc import Sequence

from judge.challenge.call import case_elements
from judge.challenge.cases import Case
from judge.grading.grading import Grading
from judge.records.errors import Skip, Stop
from judge.records.report import Progress, SkippedCheck, Status
from judge.records.verdict import Verdict
from judge.runner.interface import CardRunner, ToolRun

_SANITIZED_ELEMENTS = 100_000
"""The tools slow a kernel a hundredfold, so they see the small cases and the first failed one."""


def sanitize(grading: Grading) -> None:
    findings, manifest = grading.findings, grading.bank.manifest
    if any(
        fault.verdict in (Verdict.TIME_LIMIT, Verdict.MEMORY_LIMIT) for fault in findings.faults
    ):
        findings.skipped.append(SkippedCheck("sanitize", "the submission passed a limit"))
        return
    failed = [c for c in grading.cases if findings.cases[c.name].status is Status.FAILED][:1]
    small = [c for c in grading.cases if case_elements(manifest, c) <= _SANITIZED_ELEMENTS]
    cases = list({case.name: case for case in (*failed, *small)}.values()) or grading.cases[:1]
    memcheck = _run_tool(grading, "memcheck", cases)
    if memcheck and "Invalid __" in memcheck.output:
        first = memcheck.output[memcheck.output.index("Invalid __") :].splitlines()[:2]
        message = f"memcheck: {' '.join(line.strip() for line in first)}"
        findings.faults.insert(0, Stop(Verdict.MEMORY_ERROR, message))
    racecheck = _run_tool(grading, "racecheck", cases)
    if racecheck and racecheck.errors:
        # Some hazards are harmless, such as equal writes; a race needs runs that differ.
        findings.notes.append("racecheck found hazards in shared memory; see its output.")


def profile(grading: Grading) -> None:
    _run_tool(grading, "profile", [grading.bank.suite.performance])


def _run_tool(grading: Grading, tool: str, cases: Sequence[Case]) -> ToolRun | None:
    try:
        if not isinstance(grading.runner, CardRunner):
            raise Skip("it needs a GPU")
        grading.progress(Progress(tool))
        run = grading.runner.under_tool(tool, [grading.bank.call(case) for case in cases])
    except Skip as skip:
        grading.findings.skipped.append(SkippedCheck(tool, str(skip)))
        return None
    grading.findings.tool_output[tool] = run.output
    return run
