"""A report as HTML. The fragment needs judge.css, and holds no script and no inline style."""

import bisect
import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

import jinja2
from markupsafe import Markup

from judge.present import outline
from judge.present.blocks import Tone
from judge.present.templating import STYLESHEET, environment
from judge.records.report import Report
from judge.records.text import budget_share, visible
from judge.records.verdict import Verdict

HEAT_STEPS = (0.25, 1.0, 10.0, 1000.0)
"""The largest budget share of each of the classes heat-0 to heat-3 of judge.css."""


def verdict_name(verdict: Verdict) -> str:
    return verdict.replace("_", " ").capitalize()


def report_html(report: Report, example_only: bool = False) -> Markup:
    """With `example_only`, finding no fault is not shown as a pass."""
    untried = example_only and report.verdict.passed
    return Markup(
        _template("report.html").render(
            report=report,
            headline="No fault in the example" if untried else verdict_name(report.verdict),
            tone=Tone.MUTED if untried else outline.verdict_tone(report.verdict),
            context=outline.context(report),
            sections=outline.sections(report, read_from_top=True),
            replay=outline.replay(report),
        )
    )


def report_document(report: Report) -> str:
    """One file that needs no other."""
    return _template("report_document.html").render(
        report=report, fragment=report_html(report), css=Markup(STYLESHEET.read_text("utf-8"))
    )


@cache
def _template(name: str) -> jinja2.Template:
    pages = environment()
    # Escaping keeps text from becoming markup; this keeps it from hiding or reordering itself.
    pages.finalize = lambda value: visible(value) if type(value) is str else value
    pages.filters.update(
        kind=lambda block: type(block).__name__,
        heat=_heat_class,
        heat_runs=_heat_runs,
        ticks=_ticks,
        budget_share=budget_share,
    )
    return pages.get_template(name, globals={"heat_steps": HEAT_STEPS})


def _heat_runs(row: Sequence[float | None]) -> Iterator[tuple[str, int, int]]:
    """Class, start and width: neighbours of one colour are drawn as one rectangle."""
    start = 0
    for heat, cells in groupby(map(_heat_class, row)):
        width = len(list(cells))
        yield heat, start, width
        start += width


def _ticks(extent: int, pixels: float, least_gap: float) -> list[tuple[int, float]]:
    """Indices along an axis, and their places. They are a power of two apart, as tiles are."""
    step = 1 << (math.ceil(least_gap * extent / pixels) - 1).bit_length()
    return [(index, round((index + 0.5) * pixels / extent, 1)) for index in range(0, extent, step)]


def _heat_class(share: float | None) -> str:
    return "heat-nan" if share is None else f"heat-{bisect.bisect_left(HEAT_STEPS, share)}"
