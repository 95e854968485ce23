"""The pieces that a report is laid out from, in the terminal and on a page alike."""

from dataclasses import dataclass
from enum import StrEnum

from judge.records.report import Diagnostic, HeatMap


class Tone(StrEnum):
    """Each value is also a class of judge.css."""

    PLAIN = "plain"
    GOOD = "good"
    BAD = "bad"
    WARN = "warn"
    MUTED = "muted"


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = Tone.PLAIN
    hint: str = ""
    """Shown where there is room for it."""
    meter: float | None = None
    """A share from 0 to 1, drawn as a bar where there is room for it."""
    detail: bool = False
    """Whether the row that this opens is a part of the one above."""


@dataclass(frozen=True)
class Grid:
    headings: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    numeric: range
    """The columns that are set flush right."""


@dataclass(frozen=True)
class Facts:
    entries: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Bullets:
    items: tuple[str, ...]


@dataclass(frozen=True)
class Folded:
    summary: str
    groups: tuple[tuple[tuple[str, ...], str], ...]
    """Names, with what is said of them all."""


@dataclass(frozen=True)
class Verbatim:
    """The judge's own lines, which are never wrapped."""

    lines: tuple[str, ...]


@dataclass(frozen=True)
class Quotation:
    """Another program's output, set apart so that it cannot pass for the judge's."""

    text: str
    brief: bool = True
    """Whether a terminal may leave out the middle of a long one."""


@dataclass(frozen=True)
class Diagnostics:
    entries: tuple[Diagnostic, ...]


Block = Grid | Facts | Bullets | Folded | Verbatim | Quotation | Diagnostics | HeatMap


@dataclass(frozen=True)
class Section:
    title: str
    blocks: tuple[Block, ...]
