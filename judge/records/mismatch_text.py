"""A mismatch in words, for a report and for `judge.compare` alike."""

from judge.records.report import Mismatch
from judge.records.text import counted, figure


def comparison_lines(mismatch: Mismatch) -> tuple[str, ...]:
    largest = mismatch.max_abs_diff
    unbounded = "nan" if "nan" in mismatch.worst.value else "inf"
    return (
        f"Mismatch in '{mismatch.output}'",
        f"Expected: {mismatch.expected}",
        f"Got:      {mismatch.got}",
        f"Max abs diff: {unbounded if largest is None else figure(largest)}",
    )


def mismatch_facts(mismatch: Mismatch) -> tuple[tuple[str, str], ...]:
    worst = mismatch.worst
    element = f"{mismatch.output}{list(worst.index) or ''}"
    return (
        ("Worst element", f"{element} is {worst.value}"),
        ("Exact value", f"{worst.exact}, with tolerance {figure(worst.tolerance)}"),
        ("Failed", f"{mismatch.failed_elements:,} of {counted(mismatch.elements, 'element')}"),
        ("Where", mismatch.where),
        ("This suggests", mismatch.suggests),
    )
