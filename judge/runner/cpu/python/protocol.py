"""What the judge and a Python submission's process on the CPU say to each other."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from judge.forms.messages import Entry, Layout, Places, Reply

STEP_LIMIT = 5_000_000
"""For one call. A step is a line of host code; child/meter.py prices the rest."""


class Import(Struct, tag=True):
    """The package comes as a descriptor."""

    allowance: int
    """Bytes, beyond the arguments."""


class Interpret(Struct, tag=True):
    entry: Entry
    places: Places
    """In the memory that both processes share."""
    layouts: dict[str, Layout]
    inputs: tuple[str, ...]
    steps: int
    zeroed: bool
    """What torch.empty gives holds zeros, and not poison."""
    side_by_side: bool
    """Programs run last first, and none sees another's plain stores."""


Request = Import | Interpret


class Overrun(StrEnum):
    STUCK = "stuck"
    """In a loop whose end is not in sight."""
    BUSY = "busy"
    WIDE = "wide"
    """The programs of a launch were ending one after another, but they are too many."""


class Outcome(Struct, frozen=True):
    reply: Reply
    steps: Annotated[int, Meta(ge=0, le=2**62)] = 0
    overrun: Overrun | None = None
    line: int = 0
    """Where the steps ran out."""
    conflict_line: int | None = None
    """Where a program used a word that another of its launch used too, and one of them wrote."""
    input_writes: dict[str, int] = {}
    """By input, the first line that wrote to it."""
    unchecked: tuple[str, ...] = ()
    """Keys of the runner's table of skipped checks."""
