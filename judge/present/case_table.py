"""A report's cases as a table, with the skipped ones folded away."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from judge.build.launches import describe_scalars
from judge.grading.report import CaseResult, OutputResult, Status
from judge.present.blocks import Block, Cell, Folded, Grid, Section, Tone
from judge.present.text import budget_share, counted, figure

METRICS = {"nmse": "NMSE", "relative_error": "relative error"}
_BLANK = Cell("")


def cases_section(cases: Sequence[CaseResult]) -> Section:
    counts = {status: sum(case.status is status for case in cases) for status in Status}
    blocks: list[Block] = []
    if rows := [row for case in cases if case.status is not Status.SKIPPED for row in _rows(case)]:
        headings = ("case", "result", "max abs diff", "budget used")
        blocks.append(Grid(headings, tuple(rows), numeric=range(2, 4)))

    skipped = defaultdict(list)
    for case in cases:
        if case.status is Status.SKIPPED:
            skipped[case.message].append(case.name)
    if skipped:
        groups = tuple((tuple(names), why) for why, names in skipped.items())
        blocks.append(Folded(f"{counted(counts[Status.SKIPPED], 'case')} skipped", groups))
    tally = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    return Section(f"Cases: {tally}", tuple(blocks))


def _rows(case: CaseResult) -> Iterator[tuple[Cell, ...]]:
    name = Cell(case.name, hint=f"{describe_scalars(case.scalars)}. {case.reason}")
    compared = bool(case.outputs) or case.max_abs_diff is not None
    errors = _errors(case) if compared else (_BLANK, _BLANK)
    yield (name, _result(case.status is Status.PASSED), *errors)

    for output in case.outputs:
        indent = "  "
        if len(case.outputs) > 1:
            yield (Cell(indent + output.name, Tone.MUTED), _result(output.passed), *_errors(output))
            indent *= 2
        for gate in output.gates:
            metric = METRICS.get(gate.metric, gate.metric)
            relation = "≤" if gate.passed else "over"
            label = f"{indent}{metric} {figure(gate.value)} {relation} {figure(gate.limit)}"
            yield (Cell(label, Tone.MUTED), _result(gate.passed), _BLANK, _BLANK)
        if (stated := output.stated_tolerance_passed) is not None:
            # It decides nothing here, so it is never shown in the colour of a failure.
            outcome = Cell("would pass", Tone.MUTED) if stated else Cell("would fail", Tone.WARN)
            yield (Cell(f"{indent}LeetGPU's atol and rtol", Tone.MUTED), outcome, _BLANK, _BLANK)


def _result(passed: bool) -> Cell:
    return Cell("passed", Tone.GOOD) if passed else Cell("failed", Tone.BAD)


def _errors(result: CaseResult | OutputResult) -> tuple[Cell, Cell]:
    used = result.budget_used
    tone, meter = (Tone.PLAIN, used) if used is not None and used <= 1 else (Tone.BAD, 1.0)
    return Cell(figure(result.max_abs_diff)), Cell(budget_share(used), tone, meter=meter)
