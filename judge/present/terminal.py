"""A report in the terminal. Every string goes through `Text`, so none is read as markup."""

import io
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from judge.present import outline
from judge.present.blocks import (
    Block,
    Bullets,
    Cell,
    Diagnostics,
    Facts,
    Folded,
    Grid,
    Quotation,
    Tone,
    Verbatim,
)
from judge.present.console import MAX_WIDTH, print_trimmed, print_unwrapped, standard_output
from judge.records.report import Report
from judge.records.text import counted, listed, one_line, visible

STYLES = {
    Tone.PLAIN: "",
    Tone.GOOD: "green",
    Tone.BAD: "red",
    Tone.WARN: "yellow",
    Tone.MUTED: "dim",
}
# A compiler's first errors matter most, and a program's last words.
FIRST_LINES, LAST_LINES = 40, 10
FOLDED_GROUPS = 6


def print_report(report: Report, console: Console | None = None) -> None:
    console = console or standard_output()
    style = f"bold {STYLES[outline.verdict_tone(report.verdict)]}"
    verdict = Text(report.verdict.value, style)
    print_trimmed(console, labelled([(verdict, Text(visible(report.message)))], gap=2))
    print_trimmed(console, Text(one_line(outline.context(report)), "dim"))

    for section in outline.sections(report, read_from_top=False):
        console.line()
        print_trimmed(console, Text(one_line(section.title), "bold"))
        quoted = any(isinstance(block, Quotation) for block in section.blocks)
        for block in section.blocks:
            # The compiler's own output has every diagnostic already.
            if not (quoted and isinstance(block, Diagnostics)):
                _print_block(console, block)

    # Said again, since a long report has pushed the first line off the screen.
    console.line()
    replay = Text(f"  To replay, add: {one_line(outline.replay(report))}", "dim")
    print_unwrapped(console, Text.assemble(verdict, replay))


def report_text(report: Report) -> str:
    """The same in any terminal, notebook or environment."""
    text = io.StringIO()
    plain = Console(
        file=text, width=MAX_WIDTH, color_system=None, force_terminal=False, force_jupyter=False
    )
    print_report(report, plain)
    return text.getvalue()


def labelled(rows: Iterable[tuple[Text, RenderableType]], gap: int = 1) -> Table:
    """Two columns, of which the second wraps."""
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, gap, 0, 0))
    for row in rows:
        table.add_row(*row)
    return table


def plain_table(headings: Iterable[str], numeric: range = range(0)) -> Table:
    table = Table(box=None, header_style="dim", pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(
            Text(one_line(heading)),
            justify="right" if index in numeric else "left",
            overflow="fold",
        )
    return table


def _print_block(console: Console, block: Block) -> None:
    def indented(renderable: RenderableType) -> None:
        print_trimmed(console, Padding(renderable, (0, 0, 0, 2), expand=False))

    match block:
        case Grid(headings, rows, numeric):
            table = plain_table(headings, numeric)
            for row in rows:
                table.add_row(*(_cell(cell) for cell in row))
            indented(table)
        case Facts(entries):
            indented(labelled(((Text(k, "dim"), Text(visible(v))) for k, v in entries), gap=2))
        case Bullets(items):
            indented(labelled((Text("-", "dim"), Text(visible(item))) for item in items))
        case Folded(summary, groups):
            indented(Text(f"{summary}:", "dim"))
            indented(labelled((Text("-", "dim"), Text(line, "dim")) for line in _folded(groups)))
        case Verbatim(lines):
            for line in lines:
                print_unwrapped(console, Text(one_line(line)))
            console.line()
        case Quotation(text, brief):
            _quote(console, visible(text).strip("\n").split("\n"), brief)
        case Diagnostics(entries):
            messages = tuple(f"line {d.line}: {d.severity}: {d.message}" for d in entries)
            _print_block(console, Bullets(messages))


def _cell(cell: Cell) -> Text:
    return Text(("  " if cell.detail else "") + one_line(cell.text), STYLES[cell.tone])


def _folded(groups: Sequence[tuple[Sequence[str], str]]) -> Iterator[str]:
    for names, why in groups[:FOLDED_GROUPS]:
        yield visible(listed(names) + (f": {why}" if why else ""))
    if others := [name for names, _ in groups[FOLDED_GROUPS:] for name in names]:
        yield visible(f"{listed(others)}: --json and --html say why")


def _quote(console: Console, lines: list[str], brief: bool) -> None:
    hidden = len(lines) - FIRST_LINES - LAST_LINES
    shown = [Text.assemble(("  |", "dim"), f" {line}".rstrip()) for line in lines]
    if brief and hidden > 1:
        gap = Text(f"  ... {counted(hidden, 'line')} left out; --json and --html have them", "dim")
        shown[FIRST_LINES:-LAST_LINES] = [gap]
    for line in shown:
        print_unwrapped(console, line)
