"""A manifest: a table of files, as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from judge.forms.submission import read_source
from judge.records.errors import BadInput

MAX_MANIFEST_BYTES = 64 * 2**20
_DELIMITERS = ",;\t"
_COLUMNS = ("file", "challenge", "student")
_MOST_TITLE_LINES = 20


@dataclass(frozen=True)
class Row:
    line: int
    file: str
    challenge: str
    student: str


def read_rows(manifest: Path) -> list[Row]:
    lines = _lines(manifest)
    start, delimiter, header = _header(manifest, lines)
    if twice := [name for name in _COLUMNS if header.count(name) > 1]:
        raise BadInput(f"{manifest}:{start + 1}: two columns are named '{twice[0]}'")
    space_after_quote = re.compile(rf'"[^\S\n{delimiter}]++(?={delimiter}|$)')
    below = (space_after_quote.sub('"', line) for line in lines[start + 1 :])
    # Strictly, or a quote left open would swallow the rows after it.
    table = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        for cells in table:
            if header[-1] == "student":  # Li, Bo without its quotes.
                last = len(header) - 1
                cells[last:] = [f"{delimiter} ".join(filter(str.strip, cells[last:]))]
            named = dict(zip(header, map(str.strip, cells), strict=False))
            file, challenge, student = (named.get(name, "") for name in _COLUMNS)
            student = unicodedata.normalize("NFC", " ".join(student.split()))
            if any(map(str.strip, cells)):
                rows.append(Row(start + 1 + table.line_num, file, challenge, student))
    except csv.Error as error:
        line = start + 1 + table.line_num
        raise BadInput(f"{manifest}:{line}: {error}; is a quote left open?") from None
    return rows


def _lines(manifest: Path) -> list[str]:
    data = read_source(manifest, MAX_MANIFEST_BYTES)
    if len(data) > MAX_MANIFEST_BYTES:
        raise BadInput(f"{manifest} is larger than the limit of 64 MiB")
    try:
        if b"\0" not in data:  # UTF-16 without its mark is valid UTF-8.
            return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").readlines()
    except UnicodeDecodeError:
        pass
    raise BadInput(
        f"{manifest} is not a CSV file in UTF-8; in Excel, choose Save As, "
        'and then "CSV UTF-8" as the type'
    )


def _header(manifest: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its place below any title or blank lines, the delimiter that it shows, and its names."""
    filled = [number for number, line in enumerate(lines) if line.strip(_DELIMITERS + " \n")]
    for number in filled[:_MOST_TITLE_LINES]:
        for delimiter in _DELIMITERS:
            line = lines[number][: csv.field_size_limit()]
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if "file" in (header := [cell.strip().lower() for cell in cells]):
                return number, delimiter, header
    raise BadInput(
        f"{manifest}: a manifest's first line names the columns 'file' and (without --challenge) "
        "'challenge', separated by commas, semicolons or tabs"
    )
