"""What a report says, and in what order. The terminal and the page only lay it out."""

import dataclasses
import shlex
from collections.abc import Iterator

from judge.forms.table import FORMS
from judge.present.blocks import (
    Block,
    Bullets,
    Cell,
    Diagnostics,
    Facts,
    Grid,
    Quotation,
    Section,
    Tone,
    Verbatim,
)
from judge.present.case_table import cases_section
from judge.records.mismatch_text import comparison_lines, mismatch_facts
from judge.records.precision import Precision
from judge.records.report import CaseResult, Mismatch, Race, Report, Status, Timing
from judge.records.text import byte_size, counted, describe_scalars, duration, figure
from judge.records.verdict import Verdict


def verdict_tone(verdict: Verdict) -> Tone:
    return Tone.GOOD if verdict.passed else Tone.WARN if verdict.undecided else Tone.BAD


def context(report: Report) -> str:
    """What was graded, and where."""
    parts = (
        report.challenge,
        report.file,
        FORMS[report.form].title if report.form else "",
        report.device,
        _precisions(report),
    )
    return " · ".join(part for part in parts if part)


def _precisions(report: Report) -> str:
    needed = report.precision_needed
    if needed in (None, report.precision):
        return "" if report.precision is Precision.FLOAT32 else f"precision {report.precision}"
    remark = f"{needed} would do" if report.verdict.passed else f"it needs {needed}"
    return f"precision {report.precision} ({remark})"


def replay(report: Report) -> str:
    """The options of `judge run` that draw the same inputs again, and grade them alike."""
    words = ["--seed", str(report.seed)]
    if failed := _failed_case(report):
        words += ["--case", failed.name]
    if report.precision is not Precision.FLOAT32:
        words += ["--precision", report.precision]
    return shlex.join(words)


def sections(report: Report, read_from_top: bool) -> Iterator[Section]:
    """The long table of cases must not hide the findings, and a terminal shows its end first."""
    cases = [cases_section(report.cases)] if report.cases else []
    findings = list(_findings(report))
    yield from findings + cases if read_from_top else cases + findings
    yield from _appendices(report)


def _findings(report: Report) -> Iterator[Section]:
    failed = _failed_case(report)
    if failed and not report.mismatch and not report.race:
        yield _fault(failed, report.message)
    if report.race:
        yield _race(report.race, _case(report, report.race.case))
    if mismatch := report.mismatch:
        if report.verdict is Verdict.RACE:
            # The cause is known, so a guess from the errors' pattern would only mislead.
            mismatch = dataclasses.replace(mismatch, suggests="")
        yield _mismatch(mismatch, _case(report, mismatch.case))
    if report.compiler_output.strip() or report.diagnostics:
        yield _compiler(report)
    if report.output.strip():
        yield Section("What the submission printed", (Quotation(report.output),))
    if report.timing:
        yield _timing(report.timing)
    if check := report.suite_check:
        said = {True: "would pass", False: "would fail", None: "was not tried"}[check.passed]
        yield Section("KernelBench's own check", (_facts((f"It {said}", check.detail)),))


def _appendices(report: Report) -> Iterator[Section]:
    if report.kernels or report.peak_scratch_bytes:
        yield _resources(report)
    for tool, output in report.tool_output.items():
        yield Section(tool, (Quotation(output, brief=False),))
    if report.skipped_checks:
        checks = tuple(f"{skipped.check}: {skipped.reason}" for skipped in report.skipped_checks)
        yield Section("Checks that were skipped", (Bullets(checks),))
    if report.notes:
        yield Section("Notes", (Bullets(report.notes),))


def _case(report: Report, name: str) -> CaseResult | None:
    return next((case for case in report.cases if case.name == name), None)


def _failed_case(report: Report) -> CaseResult | None:
    """The one that the report explains."""
    if explained := report.race or report.mismatch:
        return _case(report, explained.case)
    return next((case for case in report.cases if case.status is Status.FAILED), None)


def _facts(*entries: tuple[str, str]) -> Facts:
    return Facts(tuple(entry for entry in entries if entry[1]))


def _fault(case: CaseResult, said_already: str) -> Section:
    facts = _facts(
        ("Arguments", describe_scalars(case.scalars)),
        ("This case probes", case.reason),
        ("What happened", "" if case.message in said_already else case.message),
    )
    return Section(f"First failed case: {case.name}", (facts,))


def _mismatch(mismatch: Mismatch, case: CaseResult | None) -> Section:
    scalars = [describe_scalars(case.scalars)] if case and case.scalars else []
    comparison = (*scalars, *comparison_lines(mismatch))
    facts = _facts(*mismatch_facts(mismatch), ("This case probes", case.reason if case else ""))
    blocks = (Verbatim(comparison), facts, mismatch.heat_map)
    return Section(f"First failed case: {mismatch.case}", blocks)


def _race(race: Race, case: CaseResult | None) -> Section:
    rows = tuple(
        (
            Cell(str(number)),
            Cell(run.schedule),
            Cell(run.hash[:16]),
            Cell("within budget", Tone.GOOD) if run.passed else Cell("wrong", Tone.BAD),
        )
        for number, run in enumerate(race.runs, start=1)
    )
    facts = _facts(
        ("Arguments", describe_scalars(case.scalars) if case else ""),
        ("Runs differ in", f"{counted(race.differing_elements, 'element')} of '{race.output}'"),
        ("Where", race.where),
        ("This case probes", case.reason if case else ""),
    )
    runs = Grid(("run", "schedule", "output's hash", "result"), rows, numeric=range(0))
    return Section(f"Same inputs, different answers: {race.case}", (runs, facts))


def _compiler(report: Report) -> Section:
    blocks: list[Block] = [Diagnostics(report.diagnostics)] if report.diagnostics else []
    if report.compiler_output.strip():
        blocks.append(Quotation(report.compiler_output))
    return Section("Compiler output", tuple(blocks))


def _timing(timing: Timing) -> Section:
    interval = f"95% interval {duration(timing.low_ms)} to {duration(timing.high_ms)}"
    ratio = f"{figure(timing.speedup)}× the speed of {timing.baseline}"
    share, own = timing.share_of_limit, timing.own_kernel_share
    basis = f" ({timing.limit_method})" if timing.limit_method else ""
    facts = _facts(
        ("Median", f"{duration(timing.median_ms)} ({interval}, {counted(timing.calls, 'call')})"),
        ("PyTorch", f"{duration(timing.baseline_ms)}; this runs at {ratio}"),
        ("torch.compile", _against(timing.compiled_ms, timing.median_ms)),
        ("Throughput", "" if timing.tflops is None else f"{figure(timing.tflops)} TFLOP/s"),
        ("Card's limit", "" if share is None else f"{figure(100 * share)}% reached{basis}"),
        ("Own kernels", "" if own is None else f"{own:.0%} of its time on the card"),
        ("Method", timing.method),
    )
    return Section("Timing", (facts,))


def _against(other_ms: float | None, own_ms: float) -> str:
    if other_ms is None:
        return ""
    return f"{duration(other_ms)}; this runs at {figure(other_ms / own_ms)}× its speed"


def _resources(report: Report) -> Section:
    rows = tuple(
        (
            Cell(kernel.name),
            Cell(str(kernel.registers)),
            Cell(byte_size(kernel.shared_bytes)),
            Cell(byte_size(kernel.stack_bytes)),
            Cell(byte_size(kernel.spill_bytes), Tone.WARN if kernel.spill_bytes else Tone.PLAIN),
        )
        for kernel in report.kernels
    )
    headings = ("kernel", "registers", "static shared", "stack", "spills")
    blocks: list[Block] = [Grid(headings, rows, numeric=range(1, 5))] if rows else []
    if report.peak_scratch_bytes is not None:
        blocks.append(_facts(("Peak scratch", byte_size(report.peak_scratch_bytes))))
    return Section("Resources", tuple(blocks))
