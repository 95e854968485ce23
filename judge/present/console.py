"""The console that reports and statements are printed on."""

import io
import sys

from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

MAX_WIDTH = 100


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which means a rejection."""
        raise BrokenPipeError


def standard_error() -> Console:
    return _Console(stderr=True)


def standard_output() -> Console:
    """A character that the terminal's encoding lacks becomes '?' instead of an exception."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    return _Console(markup=False, emoji=False, highlight=False)


def print_trimmed(console: Console, renderable: RenderableType) -> None:
    """At a readable width, and without the blanks that rich pads each line of a table with."""
    options = console.options.update_width(min(console.width, MAX_WIDTH))
    segments = []
    for line in console.render_lines(renderable, options, pad=False):
        while line and not line[-1].text.strip():
            line.pop()
        if line and not (line[-1].style and line[-1].style.reverse):
            line[-1] = Segment(line[-1].text.rstrip(), line[-1].style)
        segments += [*line, Segment.line()]
    console.print(Segments(segments), crop=False)


def print_unwrapped(console: Console, line: Text) -> None:
    """For lines that people copy and programs match."""
    console.print(line, soft_wrap=True)
