"""A grading's progress, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from judge.present.console import standard_error
from judge.records.report import Progress
from judge.records.text import one_line


@contextmanager
def progress_display(console: Console | None = None) -> Iterator[Callable[[Progress], None]]:
    """On a terminal, one line that is gone afterwards; in a log, a line for each new stage."""
    console = console or standard_error()
    if not console.is_interactive:
        stages: set[str] = set()

        def log(progress: Progress) -> None:
            if progress.stage not in stages:
                stages.add(progress.stage)
                console.print(Text(f"{one_line(progress.stage)}..."), soft_wrap=True)

        yield log
        return

    spinner = Spinner("dots" if console.encoding.startswith("utf") else "line", style="cyan")
    # Standard output is left alone: it may be carrying JSON.
    with Live(
        spinner, console=console, transient=True, refresh_per_second=8, redirect_stdout=False
    ):
        yield lambda progress: spinner.update(text=_line(progress))


def _line(progress: Progress) -> Text:
    count = f" {progress.done}/{progress.total}" if progress.total else ""
    return Text.assemble(
        one_line(progress.stage), (count, "cyan"), (f"  {one_line(progress.detail)}", "dim")
    )
