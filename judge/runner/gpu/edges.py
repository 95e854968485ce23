"""Finds reads outside a buffer, by calls in which each buffer touches an unmapped page.

The card faults at such a read whatever becomes of the value. It does not say where, so after a
fault the buffers go to the edge one at a time.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from judge.records.errors import Skip, Stop
from judge.records.verdict import Verdict
from judge.runner.gpu.buffers import ALIGNMENT, GUARD

TIGHT_ALIGNMENT = 16
"""Enough for a vector load or a bulk copy. It is less than a submission is promised."""
START_PROBES = 8
"""A read before the start hardly depends on the sizes, so only the first calls look for it."""


@dataclass(frozen=True)
class Placement:
    """Where each buffer lies in an arena of its own."""

    touching: Collection[str]
    """The buffers at the edge. The others lie a guard band's length from it."""
    alignment: int
    at_end: bool

    @staticmethod
    def room(size: int) -> int:
        return size + 2 * GUARD + ALIGNMENT

    def offset(self, name: str, size: int, room: int) -> int:
        gap = 0 if name in self.touching else GUARD
        return (room - gap - size) // self.alignment * self.alignment if self.at_end else gap


Attempt = Callable[[Placement], Stop | None]
"""Makes the call, and returns how it failed."""


class Edges:
    """The probes of one submission."""

    def __init__(self) -> None:
        self._alignment = TIGHT_ALIGNMENT
        self.probes = 0

    def probe(self, attempt: Attempt, sizes: Mapping[str, int]) -> None:
        """Raises Stop at a stray read, and Skip if the call fails here for some other reason."""
        self.probes += 1
        self._probe(attempt, sizes, at_end=True)
        if self.probes <= START_PROBES:
            self._probe(attempt, sizes, at_end=False)

    def _probe(self, attempt: Attempt, sizes: Mapping[str, int], at_end: bool) -> None:
        placement = Placement(tuple(sizes), self._alignment, at_end)
        if not (fault := attempt(placement)):
            return None
        if attempt(replace(placement, touching=())):
            # The edge is not the cause. The submission may count on the promised alignment.
            if self._alignment < ALIGNMENT:
                self._alignment = ALIGNMENT
                return self._probe(attempt, sizes, at_end)
        elif fault.verdict is Verdict.MEMORY_ERROR:
            for name, size in sizes.items():
                if attempt(replace(placement, touching=(name,))):
                    side = "past the end" if at_end else "before the start"
                    raise Stop(
                        Verdict.MEMORY_ERROR,
                        f"read {side} of '{name}', which has {size:,} bytes. That can fault even "
                        "if the value goes unused; --sanitize or --device cpu can give the line",
                    )
        occasion = "with each buffer between unmapped pages"
        if fault.verdict is Verdict.MEMORY_ERROR:
            raise Stop(fault.verdict, f"{occasion}, {fault.message}")
        raise Skip(f"it failed only {occasion}: {fault.message}")
