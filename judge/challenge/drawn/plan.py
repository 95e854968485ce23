"""Chooses the drawn cases: each family with each mode and kind of shape, then general patterns."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from itertools import chain, combinations, cycle, islice, zip_longest
from random import Random
from typing import Any

from judge.challenge.call import case_elements, case_scalars
from judge.challenge.cases import Case, DrawnCase
from judge.challenge.drawn.families import Family, find_families
from judge.challenge.drawn.sizes import HUGE, LONG, SHORT, Cost, Rank, Sizes
from judge.challenge.drawn.traits import WARP, Coverage
from judge.challenge.expressions import Scalars
from judge.challenge.manifest import Manifest
from judge.challenge.model import Suite
from judge.challenge.patterns import (
    REPEATED,
    SORTED,
    SPARSE,
    SPREAD,
    STRIDED,
    WHOLE,
    Pattern,
    patterns,
)

SMALL: Cost = (40_000, 4_300_000)
LEAN: Cost = (12_000, 700_000)
"""Most small cases need no more, and the emulator's time goes by this cost."""
MEDIUM: Cost = (400_000, 2**62)
"""As many elements as the CPU runs."""
MOST_SMALL = 96
BLOCK = 128
COSTLIER = 2
"""A drawn case may cost so many times as much as the costliest written one."""
CHEAP: Cost = (2**23, 2**34)
"""A corner may cost this much in any event."""
CHEAP_CORNERS, COSTLY_CORNERS = 8, 2

Row = tuple[Case, Scalars, Pattern | None]


class Kind(Enum):
    RAGGED = auto()
    WHOLE_TILES = auto()
    SMALL = auto()


def plan_cases(manifest: Manifest, suite: Suite, seed: int) -> list[DrawnCase]:
    """Smallest first. The same for a seed on every device, which leaves out those too large."""
    if suite.drawn:
        return list(suite.drawn)
    families = find_families(suite.families or (suite.performance, *suite.functional))
    if not families:
        return []
    planner = _Planner(manifest, suite, families, seed)
    # In turns, so that the limit leaves no family out altogether.
    pairs = filter(None, chain(*zip_longest(*map(planner.pairs, families))))
    rows = [
        *islice(pairs, MOST_SMALL),
        *planner.patterned(general := general_patterns(manifest)),
        *islice(planner.awkward(), MOST_SMALL),
        *planner.long(general),
        *planner.full_size(),
        *planner.corners(),
        *(wide := list(planner.wide())),
        *planner.roomy(),
    ]

    def named(number: int, row: Row) -> DrawnCase:
        source, scalars, pattern = row
        reason = f"{pattern.reason} " if pattern else ""
        reason += f"Its inputs are drawn like those of '{source.name}'."
        name = f"drawn_{number}"
        case = DrawnCase(name, reason, scalars, source.inputs, pattern, shapes=source.shapes)
        return replace(case, weighty=any(row is other for other in wide))

    rows.sort(key=lambda row: case_elements(manifest, named(0, row)))
    taken = {case.name.casefold() for case in suite.cases}
    cases = (named(number, row) for number, row in enumerate(rows, 1))
    return [case for case in cases if case.name not in taken]


def general_patterns(manifest: Manifest) -> list[Pattern]:
    inputs = manifest.signature.inputs
    bounded = {limit.name for limit in manifest.limits.values}
    return patterns(len(inputs), all(t.name in bounded for t in inputs if t.type.floating))


class _Planner:
    def __init__(
        self, manifest: Manifest, suite: Suite, families: Sequence[Family], seed: int
    ) -> None:
        self._random, self._timed = Random(seed), suite.performance
        self._written = [case_scalars(manifest, case) for case in suite.cases]
        self._sizes = sizes = Sizes(manifest, self._written, self._random)
        self._coverage = Coverage(sizes)
        self._free = {*sizes.sizes, *sizes.choices}
        self._main = [name for name in sizes.sizes if name in sizes.extents][:2]
        self._family = min(families, key=lambda family: min(len(held) for _, held in family.uses))
        """The one that leaves most scalars free; the timed case's, if that will do."""
        cases = (case for family in families for case, _ in family.uses)
        self._by_size = sorted(
            ((case_elements(manifest, case), case) for case in cases), key=lambda pair: -pair[0]
        )

    def pairs(self, family: Family) -> Iterator[Row]:
        """Each mode and each kind of shape that its written cases lack."""
        met = {pair for case, _ in family.uses for pair in self._pairs(case.scalars)}
        telling = cycle([Kind.RAGGED, Kind.WHOLE_TILES])
        modes = [(name, value) for name in self._sizes.modes for value in self._sizes.choices[name]]
        self._random.shuffle(modes)
        for name, value in (mode for mode in modes if mode not in met):
            kind = next((k for k in (Kind.RAGGED, Kind.WHOLE_TILES) if k not in met), next(telling))
            if row := self._shaped(family, {name: value}, kind, met):
                met |= self._pairs(row[1])
                yield self._counted(row)
        for kind in (kind for kind in Kind if kind not in met):
            row = self._shaped(family, {}, kind, met)
            if row and kind in self._pairs(row[1]):
                yield self._counted(row)

    def patterned(self, general: Sequence[Pattern]) -> Iterator[Row]:
        """Where sizes cannot vary: on the largest small case, and on each of the others in turn."""
        small = [case for size, case in self._by_size if size <= SMALL[0]]
        largest, others = (small or [self._by_size[-1][1]])[0], cycle(small[1:4])
        met: set[Hashable] = set()
        for pattern in general:
            row = self._shaped(self._family, {}, Kind.RAGGED, met)
            if row and self._sizes.sizes:
                met |= self._pairs(row[1])
                yield self._counted((row[0], row[1], pattern))
            else:
                yield from ((c, c.scalars, pattern) for c in (largest, *islice(others, 1)))

    def awkward(self) -> Iterator[Row]:
        """Until every trait that a small case can have has been met."""

        def rank(scalars: Scalars, name: str, value: Any) -> Any:
            usual = name in self._sizes.choices or 1 < value <= 40
            return not self._coverage.is_new(name, value), not usual

        for goal in filter(self._coverage.lacks, self._coverage.goals(self._random)):
            row = self._row(self._family, goal, LEAN, rank)
            if row := row or self._row(self._family, goal, SMALL, partial(self._extreme, ())):
                yield self._counted(row)

    def long(self, general: Sequence[Pattern]) -> Iterator[Row]:
        """One size at a time is past what a block covers, and then as long as the CPU can run."""
        sizes = self._sizes
        for name in sizes.sizes:
            values = [size for size in sizes.values(name, {}, LONG) if size >= LONG[0]]
            middle = [size for size in values if 1024 < size < 8192] or values[-1:]
            longest = [size for size in values[::-1] if size % WARP] + values[::-1]
            wanted = [(middle, None), (longest, WHOLE)]
            if len(sizes.sizes) <= 2:
                wanted += [(longest, REPEATED), (middle, SORTED), (middle, STRIDED)]
            if SPREAD in general:
                wanted.append((middle, SPREAD))
            for lengths, pattern in wanted:
                self._random.shuffle(middle)
                goals = ({name: length} for length in lengths)
                rows = (self._row(self._family, goal, MEDIUM, self._few) for goal in goals)
                if row := next(filter(None, rows), None):
                    yield row[0], row[1], pattern

    def wide(self) -> Iterator[Row]:
        """Two sizes at a time are just past the threads of a usual block. The others are least."""
        for one, other in combinations(past := self._past_a_block(), 2):
            goals = ({one: a, other: b} for a in past[one] for b in past[other])
            yield from self._first(goals, partial(self._extreme, ()))

    def roomy(self) -> Iterator[Row]:
        """The last such size meets a second full round of the first, and then many blocks."""
        if len(past := self._past_a_block()) > 1:
            first, *_, last = past
            yield from self._first(({first: 193, last: size} for size in past[last]), self._few)
            goals = ({last: size} for size in past[last])
            yield from self._first(goals, lambda _, name, value: abs(value - 13))

    def _past_a_block(self) -> dict[str, list[Any]]:
        past = {
            name: [size for size in self._sizes.values(name, {}) if BLOCK < size <= BLOCK + WARP]
            for name in self._sizes.sizes
            if name in self._sizes.extents
        }
        return {name: values for name, values in past.items() if values}

    def _first(self, goals: Iterator[Scalars], rank: Rank) -> Iterator[Row]:
        rows = (self._row(self._family, goal, MEDIUM, rank) for goal in goals)
        return islice(filter(None, rows), 1)

    def full_size(self) -> Iterator[Row]:
        """The largest written cases again, on values that show one lost element in a long sum."""
        cases = [case for _, case in self._by_size]
        medium = [case for size, case in self._by_size if SMALL[0] < size <= MEDIUM[0]]
        wanted = [
            *((case, pattern) for case in cases[:1] for pattern in (SPARSE, STRIDED, WHOLE)),
            *((case, pattern) for case in medium[:1] for pattern in (SPARSE, STRIDED)),
            *((case, SPARSE) for case in cases if case.name == self._timed.name),
        ]
        once = {(case.name, pattern.name): (case, pattern) for case, pattern in wanted}
        return ((case, case.scalars, pattern) for case, pattern in once.values())

    def corners(self) -> Iterator[Row]:
        """Two sizes at a time, and then all, are as large as the limits and the cap let them be."""
        sizes = self._sizes
        written = [max(costs) for costs in zip(*map(sizes.cost, self._written), strict=True)]
        cap = max(COSTLIER * written[0], CHEAP[0]), max(COSTLIER * written[1], CHEAP[1])
        groups = dict.fromkeys([*combinations(sizes.sizes, 2), tuple(sizes.sizes)])
        rows: list[Row] = []
        for group in filter(None, groups):
            order = self._random.sample(group, len(group))
            row = self._row(self._family, {}, cap, partial(self._extreme, group), order, HUGE)
            if row and row[1] not in (*self._written, *(other[1] for other in rows)):
                rows.append(row)
        self._random.shuffle(rows)
        cheap = [row for row in rows if sizes.cost(row[1])[0] <= CHEAP[0] // 2]
        costly = [row for row in rows if sizes.cost(row[1])[0] > CHEAP[0] // 2]
        if costly:  # First the one whose offsets go furthest.
            furthest = max(costly, key=lambda row: max(map(math.prod, sizes.tensors(row[1]))))
            costly.sort(key=lambda row: row is not furthest)
        return iter([*cheap[:CHEAP_CORNERS], *costly[:COSTLY_CORNERS]])

    def _shaped(self, family: Family, goal: Scalars, kind: Kind, met: set[Hashable]) -> Row | None:
        rank = partial(self._rank, kind, met)
        lean = None if kind is Kind.WHOLE_TILES else self._row(family, goal, LEAN, rank)
        return lean or self._row(family, goal, SMALL, rank)

    def _row(
        self,
        family: Family,
        goal: Scalars,
        cap: Cost,
        rank: Rank,
        first: Sequence[str] = (),
        ladder: Sequence[int] = SHORT,
    ) -> Row | None:
        """Like one of the family's cases, with the scalars that must stay as they are in it."""
        uses: dict[Hashable, tuple[Case, dict[str, Any]]] = {}
        for case, held in family.uses:
            kept = {n: v for n, v in case.scalars.items() if n in held or n not in self._free}
            if len(kept) < len(case.scalars) and not goal.keys() & kept.keys():
                uses.setdefault(tuple(kept.items()), (case, kept))
        shuffled = self._random.sample(list(uses.values()), len(uses))
        for case, kept in sorted(shuffled, key=lambda use: len(use[1])):
            if scalars := self._sizes.complete({**kept, **goal}, cap, rank, first, ladder):
                return case, scalars, None
        return None

    def _counted(self, row: Row) -> Row:
        self._coverage.add(row[1])
        return row

    def _rank(self, kind: Kind, met: set[Hashable], scalars: Scalars, name: str, value: Any) -> Any:
        """No size is 1 and no window is whole, so that every mode and input makes a difference."""
        old = not self._coverage.is_new(name, value)
        if name in self._sizes.choices:
            return (name, value) in met, old
        if name not in self._sizes.extents:
            longest = min((scalars[main] for main in self._main[:1] if main in scalars), default=40)
            return not 1 < value <= 0.75 * longest, old
        if kind is Kind.WHOLE_TILES:  # A kernel's fast path is for the timed sizes.
            timed = value == self._timed.scalars[name] and value % 16 == 0 and 0 < value <= 128
            tiles = name in self._main and _SUITS[kind](value)
            nearest = abs(value - 32) if tiles else not 1 < value <= 8
            return not timed, not tiles, not (tiles and value == 64), nearest
        if kind is Kind.RAGGED and name in self._main:
            return not _SUITS[kind](value), not WARP < value < 100, old
        return not 1 < value <= (8 if kind is Kind.SMALL else 24), value > 40, old

    def _few(self, scalars: Scalars, name: str, value: Any) -> Any:
        return () if name in self._sizes.choices else (not 1 < value <= 5, max(abs(value), 5))

    def _extreme(self, largest: Sequence[str], scalars: Scalars, name: str, value: Any) -> Any:
        if name in self._sizes.choices:
            return ()
        return -value if name in largest else (value < 1, abs(value))

    def _pairs(self, scalars: Scalars) -> set[Hashable]:
        """Its kind of shape; and its modes, unless it is too small to tell them apart."""
        main = [scalars[name] for name in self._main]
        kinds = {
            kind
            for kind, suits in _SUITS.items()
            if main and all(map(suits, main[: 1 if kind is Kind.RAGGED else 2]))
        }
        modes = [] if Kind.SMALL in kinds else self._sizes.modes
        return {*kinds, *((name, scalars[name]) for name in modes)}


_SUITS: dict[Kind, Callable[[Any], bool]] = {
    Kind.SMALL: lambda size: size <= 8,
    Kind.WHOLE_TILES: lambda size: size % 16 == 0 and size > 0,
    Kind.RAGGED: lambda size: size % 16 > 0 and size > 16,
}
