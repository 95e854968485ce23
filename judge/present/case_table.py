"""A report's cases as a table, with the skipped ones folded away."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from judge.present.blocks import Block, Cell, Facts, Folded, Grid, Section, Tone
from judge.records.report import CaseResult, Origin, OutputResult, Status
from judge.records.text import budget_share, counted, describe_scalars, figure

METRICS = {"nmse": "NMSE", "relative_error": "relative error"}
_HEADINGS = _CASE, _RESULT, _DIFF, _BUDGET = "case", "result", "max abs diff", "budget used"


def cases_section(cases: Sequence[CaseResult]) -> Section:
    drawn = [case for case in cases if case.origin is Origin.DRAWN and len(cases) > 1]
    failed = [case for case in drawn if case.status is Status.FAILED]
    cases = [case for case in cases if case not in drawn]
    counts = {status: sum(case.status is status for case in cases) for status in Status}
    blocks: list[Block] = []
    if graded := [case for case in cases if case.status is not Status.SKIPPED]:
        blocks.append(_grid(graded + failed[:1]))
    if drawn:
        used = budget_share(max(case.budget_used or 0 for case in drawn))
        outcome = f"at most {used} of the budget used"
        if failed:
            outcome = f"{len(failed)} failed; the smallest is shown"
        elif any(map(_by_checker, drawn)):
            outcome = "by the challenge's checker"
        blocks.append(Facts((("Drawn cases", f"{len(drawn) - len(failed)} passed, {outcome}"),)))

    skipped = defaultdict(list)
    for case in cases:
        if case.status is Status.SKIPPED:
            skipped[case.message].append(case.name)
    if skipped:
        groups = tuple((tuple(names), why) for why, names in skipped.items())
        blocks.append(Folded(f"{counted(counts[Status.SKIPPED], 'case')} skipped", groups))
    tally = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    return Section(f"Cases: {tally}", tuple(blocks))


def _grid(cases: Sequence[CaseResult]) -> Grid:
    """Gates and a stated tolerance get a column each, where a challenge has them."""
    rows = [row for case in cases for row in _rows(case)]
    headings = tuple(dict.fromkeys([*_HEADINGS, *(heading for row in rows for heading in row)]))
    cells = tuple(tuple(row.get(heading, Cell("")) for heading in headings) for row in rows)
    return Grid(headings, cells, numeric=range(2, len(headings)))


def _by_checker(case: CaseResult) -> bool:
    return any(output.by_checker for output in case.outputs)


def _rows(case: CaseResult) -> Iterator[dict[str, Cell]]:
    """Cells by heading. A lone output shares its case's row."""
    name = Cell(case.name, hint=f"{describe_scalars(case.scalars)}. {case.reason}")
    row = {_CASE: name, _RESULT: _result(case.status is Status.PASSED)}
    if _by_checker(case):  # It judges the outputs together, and measures nothing.
        yield row | {_BUDGET: Cell("by checker", Tone.MUTED)}
        return
    if case.outputs or case.max_abs_diff is not None:
        row |= _errors(case)
    if len(case.outputs) == 1:
        yield row | _whole_output_checks(case.outputs[0])
        return
    yield row
    for output in case.outputs:
        label = {_CASE: Cell(output.name, Tone.MUTED, detail=True), _RESULT: _result(output.passed)}
        yield label | _errors(output) | _whole_output_checks(output)


def _whole_output_checks(output: OutputResult) -> dict[str, Cell]:
    cells = {}
    for gate in output.gates:
        heading = f"{METRICS.get(gate.metric, gate.metric)} ≤ {figure(gate.limit)}"
        cells[heading] = Cell(figure(gate.value), Tone.PLAIN if gate.passed else Tone.BAD)
    if (stated := output.stated_tolerance_passed) is not None:
        # Beside a derived budget it decides nothing, so it never has the colour of a failure.
        outcome = Cell("would pass", Tone.MUTED) if stated else Cell("would fail", Tone.WARN)
        cells["stated tolerance"] = outcome
    return cells


def _result(passed: bool) -> Cell:
    return Cell("passed", Tone.GOOD) if passed else Cell("failed", Tone.BAD)


def _errors(result: CaseResult | OutputResult) -> dict[str, Cell]:
    used = result.budget_used
    tone, meter = (Tone.PLAIN, used) if used is not None and used <= 1 else (Tone.BAD, 1.0)
    return {
        _DIFF: Cell(figure(result.max_abs_diff)),
        _BUDGET: Cell(budget_share(used), tone, meter=meter),
    }
