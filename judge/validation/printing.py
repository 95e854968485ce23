"""A validation in the terminal: the matrix of ways against cases, then skips and findings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from judge.present.console import print_trimmed, print_unwrapped
from judge.records.text import counted, figure, one_line, share_figure, visible
from judge.validation.checks.passable import MOST_USED
from judge.validation.checks.teeth import LEAST_EXCESS
from judge.validation.records import Basis, Family, Skipped, Trial, Validation

_HEADINGS = {
    Family.HONEST: f"honest ways (at most {MOST_USED:g})",
    Family.WRONG: f"wrong ways (somewhere {LEAST_EXCESS:g} or more)",
    Family.TRIVIAL: "trivial answers (over 1)",
}
_KEY = (
    f"budget used: . up to {MOST_USED:g}  o up to 1  + under {LEAST_EXCESS:g}  # more  "
    "? skipped  - n/a"
)


def print_validation(validation: Validation, console: Console) -> None:
    outcome = ("valid", "bold green") if validation.valid else ("not valid", "bold red")
    if validation.valid and validation.teeth_open:
        outcome = ("valid as far as it ran, but its teeth were not all checked", "bold yellow")
    print_unwrapped(console, Text.assemble((one_line(validation.name), "bold"), ": ", outcome))
    if validation.trials:
        _print_matrix(validation, console)
    for measured in validation.conditioning:
        ratio = f"{figure(measured.ratio)} of its spread (at most {figure(measured.limit)})"
        _paragraph(console, Text(f"largest tolerance of '{one_line(measured.output)}': {ratio}"))
    if validation.submissions:
        graded = counted(len(validation.submissions), "file")
        _paragraph(console, Text(f"graded {graded}, starters included"))
    for line in _skipped_lines(validation.skipped):
        _paragraph(console, Text.assemble(("skipped ", "yellow"), one_line(line)))
    for finding in validation.findings:
        where = f" in '{one_line(finding.case)}'" if finding.case else ""
        text = Text.assemble(
            "  ", (finding.kind, "bold red"), f"{where}: ", visible(finding.message)
        )
        print_unwrapped(console, text)
    console.print()


def _paragraph(console: Console, text: Text) -> None:
    print_trimmed(console, Padding(text, (0, 0, 0, 2), expand=False))


def _print_matrix(validation: Validation, console: Console) -> None:
    cases = [examined.case for examined in validation.cases]
    unseen = {c.case for c in validation.cases if c.basis in (Basis.SKIPPED, Basis.UNDECIDABLE)}
    skipped = {(entry.check, entry.case) for entry in validation.skipped}
    rows: dict[tuple[Family, str], dict[str, Trial]] = defaultdict(dict)
    for trial in validation.trials:
        rows[trial.family, trial.way][trial.case] = trial
    labels = [*_HEADINGS.values(), *(f"  {one_line(way)}" for _, way in rows)]
    width = max(map(len, labels)) + 2

    def line(label: str, *rest: str | Text, style: str = "") -> None:
        print_unwrapped(console, Text.assemble("  ", label.ljust(width), *rest, style=style))

    numbers = [str(n).rjust(len(str(len(cases)))) for n in range(1, len(cases) + 1)]
    for digits in zip(*numbers, strict=True):
        line("", "".join(digits), style="dim")
    for family, heading in _HEADINGS.items():
        ways = {way: trials for (of, way), trials in rows.items() if of is family}
        if ways:
            print_unwrapped(console, Text(f"  {heading}", "bold"))
        for way, trials in ways.items():
            absent = {c: "?" if c in unseen or (way, c) in skipped else "-" for c in cases}
            marks = [_mark(trials[c]) if c in trials else Text(absent[c], "dim") for c in cases]
            worst = max(trials.values(), key=lambda trial: trial.share)
            share = share_figure(worst.share)
            line(f"  {one_line(way)}", *marks, f"  {share} on {one_line(worst.case)}")
    _paragraph(console, Text(_KEY, "dim"))
    legend = ", ".join(f"{n}:{one_line(case)}" for n, case in enumerate(cases, 1))
    _paragraph(console, Text(f"cases {legend}", "dim"))


def _mark(trial: Trial) -> Text:
    share = trial.share
    symbol = (
        "." if share <= MOST_USED else "o" if share <= 1 else "+" if share < LEAST_EXCESS else "#"
    )
    if trial.family is Family.HONEST:
        return Text(symbol, "green" if symbol == "." else "bold red")
    return Text(symbol, "green" if symbol == "#" else "")


def _skipped_lines(entries: Sequence[Skipped]) -> Iterable[str]:
    """Checks that were skipped on the same cases for the same reason share a line."""
    cases: dict[tuple[str, str], list[str]] = defaultdict(list)
    for entry in entries:
        cases[entry.check, entry.reason] += [entry.case] if entry.case else []
    checks: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (check, reason), names in cases.items():
        checks[", ".join(names), reason].append(check)
    for (names_listed, reason), group in checks.items():
        what = "; ".join(group) if len(group) <= 3 else f"{group[0]} and {len(group) - 1} more"
        yield f"{what}{f' [{names_listed}]' if names_listed else ''}: {reason}"
