"""A table as a CSV file that a spreadsheet opens with its accents whole and its text as text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from judge.records.text import one_line

# Where the comma is the decimal mark, Excel begins a new cell at a semicolon. East Asian editions
# take the full-width signs for the plain ones.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=\s*+[=+\-@＝＋－＠])")
# 007 would lose its zeros, 1e5 become 100000, 3-4 a date, and twelve digits 1.23E+11.
_CONVERTED = re.compile(r"0\d+|\d{12,}|\d+(?:[-/.,:]\d+)+|\d+(?:\.\d+)?[eE][+-]?\d+")


def spreadsheet_csv(rows: Iterable[Sequence[str | float | None]]) -> bytes:
    """Give figures as numbers, and None for an empty cell. Text that a spreadsheet would compute
    or convert gets an apostrophe in front."""
    table = io.StringIO()
    csv.writer(table).writerows(
        [_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    # Without the byte-order mark, Excel reads the file in the system's legacy encoding.
    return table.getvalue().encode("utf-8-sig")


def _as_text(cell: str) -> str:
    text = one_line(cell)
    return f"'{text}" if _CONVERTED.fullmatch(text) else _FORMULA.sub("'", text)
