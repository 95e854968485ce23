"""A report as HTML. The fragment needs judge.css, and holds no script and no inline style."""

import bisect
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

import jinja2
from markupsafe import Markup

from judge.present import outline
from judge.present.templating import STYLESHEET, environment
from judge.records.report import Report
from judge.records.text import budget_share, visible

HEAT_STEPS = (0.25, 1.0, 10.0, 1000.0)
"""The largest budget share of each of the classes heat-0 to heat-3 of judge.css."""


def report_html(report: Report) -> Markup:
    return Markup(
        _template("report.html").render(
            report=report,
            tone=outline.verdict_tone(report.verdict),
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


def _heat_class(share: float | None) -> str:
    return "heat-nan" if share is None else f"heat-{bisect.bisect_left(HEAT_STEPS, share)}"
