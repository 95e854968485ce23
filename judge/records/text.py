"""Untrusted text made harmless, and figures as people read them."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence

# Persian, the Indic scripts and emoji need these two; they reorder and hide nothing.
_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"
_NOT_PLAIN = re.compile(r"[^ -~]")


def one_line(text: str) -> str:
    """Spells out every control (escapes, line ends, bidi overrides) as Python would: \\x1b."""

    def spelled(match: re.Match[str]) -> str:
        character = match[0]
        harmless = character in _JOINERS or unicodedata.category(character) == "Zs"
        return character if harmless or character.isprintable() else ascii(character)[1:-1]

    return _NOT_PLAIN.sub(spelled, text)


def visible(text: str) -> str:
    """As `one_line`, but lines and tab stops are kept."""
    return "\n".join(one_line(line.expandtabs(4)) for line in re.split(r"\r?\n", text))


def figure(value: float | None) -> str:
    """Three significant digits. A report stores NaN and the infinities as None."""
    return "not finite" if value is None else short_exponent(f"{value:.3g}")


def short_exponent(number: str) -> str:
    """1.5e-06 → 1.5e-6."""
    return re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", number)


OFF_THE_SCALE = 1e9
"""A share over this comes from a value that may not round at all, and only measures the floor."""


def share_figure(used: float) -> str:
    """As a plain multiple of the budget."""
    if used == math.inf:
        return "inf"
    return f">{figure(OFF_THE_SCALE)}" if used > OFF_THE_SCALE else figure(used)


def budget_share(used: float | None) -> str:
    """A percentage within the budget and a multiple beyond it, so 1.001 never reads as a pass."""
    if used is None:
        return "not finite"
    if used <= 1:
        return "<1%" if 0 < used < 0.01 else f"{used:.0%}"
    if used < 1000:
        return f"{max(used, 1.01):.3g}×" if used < 100 else f"{used:.0f}×"
    return f"{used:,.0f}×" if used < 1e7 else f"{share_figure(used)}×"


def duration(milliseconds: float) -> str:
    if milliseconds < 1:
        return f"{milliseconds * 1e3:.1f} µs"
    return f"{milliseconds:.3f} ms" if milliseconds < 1e3 else f"{milliseconds / 1e3:.3f} s"


def byte_size(count: int) -> str:
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >= 2**power:
            return f"{round(count / 2**power, 1):g} {unit}"
    return f"{count} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def describe_scalars(scalars: Mapping[str, float]) -> str:
    return ", ".join(
        f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {str(value).lower()}"
        for name, value in scalars.items()
    )
