"""Chooses the drawn cases: each family with each mode and kind of shape, then general patterns."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import cycle, islice
from random import Random

from judge.challenge.call import case_elements, case_scalars
from judge.challenge.cases import Case, DrawnCase
from judge.challenge.drawn.families import Family, find_families
from judge.challenge.drawn.sizes import Cost, Sizes
from judge.challenge.expressions import Scalars
from judge.challenge.manifest import Manifest
from judge.challenge.model import Suite
from judge.challenge.patterns import SPARSE, STRIDED, WHOLE, Pattern, patterns

SMALL: Cost = (40_000, 2_500_000)
LONG: Cost = (300_000, 2**62)
MOST_SMALL = 96
CORNERS = 3
COSTLIER = 2
"""A corner may cost so many times as much as the largest written case."""
_PAIR = 20
"""How much more a family's meeting with a mode or a shape counts than a size's trait."""

Row = tuple[Case, Scalars, Pattern | None]


def plan_cases(manifest: Manifest, suite: Suite, seed: int) -> list[DrawnCase]:
    """Smallest first. The same for a seed on every device, which leaves out those too large."""
    if suite.drawn:
        return list(suite.drawn)
    families = find_families(suite.families or (suite.performance, *suite.functional))
    if not families:
        return []
    planner = _Planner(manifest, suite, seed)
    inputs = manifest.signature.inputs
    bounded = {limit.name for limit in manifest.limits.values}
    general = patterns(len(inputs), all(t.name in bounded for t in inputs if t.type.floating))
    rows = [
        *islice(planner.pairs(families), MOST_SMALL),
        *(planner.patterned(families, pattern) for pattern in general),
        *planner.rest(families[0]),
        *planner.large(families[0], suite.performance),
    ]

    def named(number: int, row: Row) -> DrawnCase:
        source, scalars, pattern = row
        reason = f"{pattern.reason} " if pattern else ""
        reason += f"Its inputs are drawn like those of '{source.name}'."
        name = f"drawn_{number}"
        return DrawnCase(name, reason, scalars, source.inputs, pattern, shapes=source.shapes)

    rows.sort(key=lambda row: case_elements(manifest, named(0, row)))
    taken = {case.name.casefold() for case in suite.cases}
    cases = (named(number, row) for number, row in enumerate(rows, 1))
    return [case for case in cases if case.name not in taken]


class _Planner:
    def __init__(self, manifest: Manifest, suite: Suite, seed: int) -> None:
        self._manifest, self._random = manifest, Random(seed)
        self._written = [case_scalars(manifest, case) for case in suite.cases]
        self._sizes = sizes = Sizes(manifest, self._written, self._random)
        self._fixed = self._written[0].keys() - {*sizes.sizes, *sizes.choices}
        self._pools: dict[Hashable, list[tuple[Scalars, set[Hashable], int]]] = {}
        self._covered: set[Hashable] = set()
        self._uses: Counter[str] = Counter()

    def pairs(self, families: Sequence[Family]) -> Iterator[Row]:
        for family in families:
            met = {pair for case, _ in family.uses for pair in self._pairs(case.scalars)}
            while row := self._best(family, met, at_least=_PAIR):
                met |= self._pairs(row[1])
                yield row

    def patterned(self, families: Sequence[Family], pattern: Pattern) -> Row:
        if row := self._best(families[0], None, at_least=0, least_size=32):
            return row[0], row[1], pattern
        # Its sizes cannot vary, so it takes the largest small case, or else the smallest.
        cases = [case for family in families for case, _ in family.uses]
        sizes = [case_elements(self._manifest, case) for case in cases]
        size = max((size for size in sizes if size <= SMALL[0]), default=min(sizes))
        return cases[sizes.index(size)], cases[sizes.index(size)].scalars, pattern

    def rest(self, family: Family) -> Iterator[Row]:
        """Until every trait that a small case can have has been met."""
        return islice(iter(lambda: self._best(family, None, at_least=1), None), MOST_SMALL)

    def large(self, family: Family, timed: Case) -> Iterator[Row]:
        source, held = self._held(*family.uses[0])
        sizes, stress = self._sizes, (STRIDED, SPARSE, WHOLE)
        for name, pattern, _ in zip(
            cycle(sizes.sizes), cycle(stress), range(max(3, len(sizes.sizes))), strict=False
        ):
            yield from (
                (source, scalars, pattern) for scalars in islice(sizes.long(name, held, LONG), 1)
            )
        if source.name == timed.name:
            yield from ((source, source.scalars, pattern) for pattern in stress[:2])
        if sizes.sizes:
            elements, work = (
                COSTLIER * max(c) for c in zip(*map(sizes.cost, self._written), strict=True)
            )
            corners = [c for c in sizes.corners(held, (elements, work)) if c not in self._written]
            chosen = self._random.sample(corners, min(CORNERS, len(corners)))
            yield from ((source, scalars, None) for scalars in chosen)

    def _best(
        self, family: Family, met: set[Hashable] | None, at_least: int, least_size: int = 0
    ) -> Row | None:
        """The scalars that cover the most that is new, for the least work."""
        best: tuple[float, Row, set[Hashable]] | None = None
        uses = {
            str(held): (case, held) for case, held in (self._held(*u) for u in family.uses[::-1])
        }
        for case, held in uses.values():
            for scalars, features, work in self._pool(held):
                pairs = _PAIR * len(self._pairs(scalars) - met) if met is not None else 0
                gain = len(features - self._covered)
                large_enough = all(scalars[n] > least_size for n in self._sizes.sizes[:1])
                if (pairs if met is not None else gain) >= at_least and large_enough:
                    worth = (pairs + gain + 1) / math.sqrt(work + SMALL[1] / 16)
                    worth /= 1 + self._uses[str(scalars)]
                    if not best or worth > best[0]:
                        best = worth, (case, scalars, None), features
        if best:
            self._covered |= best[2]
            self._uses[str(best[1][1])] += 1
        return best[1] if best else None

    def _held(self, case: Case, held: Scalars) -> tuple[Case, Scalars]:
        return case, {n: v for n, v in case.scalars.items() if n in held or n in self._fixed}

    def _pool(self, held: Scalars) -> list[tuple[Scalars, set[Hashable], int]]:
        """The first one asked for is the timed case's, and has all the awkward sizes."""
        if (key := str(held)) not in self._pools:
            sizes, found = self._sizes, list[Scalars]()
            if len(held) < len(self._written[0]):
                found += sizes.of_each_shape(held, SMALL)
                found += sizes.awkward(held, SMALL) if not self._pools else ()
            self._random.shuffle(found)
            self._pools[key] = [(s, sizes.features(s), sizes.cost(s)[1]) for s in found]
        return self._pools[key]

    def _pairs(self, scalars: Scalars) -> set[Hashable]:
        modes: set[Hashable] = {(name, scalars[name]) for name in self._sizes.modes}
        return {*modes, self._sizes.shape(scalars)} - {None}
