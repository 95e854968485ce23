"""Sets of scalars that a challenge's limits admit, and what is awkward about each."""

import ast
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations, islice, permutations
from operator import le, mul
from random import Random

from judge.challenge.expressions import ExpressionError, Number, Scalars
from judge.challenge.manifest import Manifest

TILES = (4, 8, 16, 32, 64, 128, 256)
PRIMES = (2, 3, 5, 7, 11, 13, 19, 23, 37, 41, 53, 67, 79, 97, 131, 193)
SHORT = sorted({1, 6, 24, 48, 96, *PRIMES, *(tile + step for tile in TILES for step in (-1, 0, 1))})
LONG = (513, 769, 1023, 1025, 1543, 2049, 4099, 8193, 16411, 32769, 65537, 100003)
SHAPES: dict[str, Callable[[Number], bool]] = {
    "small": lambda size: size <= 8,
    "whole tiles": lambda size: size % 16 == 0 and size > 0,
    "ragged": lambda size: size % 16 > 0 and size > 16,
}
MOST_MODES = 8
_MOST_TRIES = 300

Cost = tuple[int, int]
"""A call's elements; and those times its largest size, which bounds products and attention."""


class Sizes:
    def __init__(self, manifest: Manifest, written: Sequence[Scalars], random: Random) -> None:
        self._limits, self._written, self._random = manifest.limits, written, random
        self._shapes = Counter(tensor.dimensions or () for tensor in manifest.signature.tensors)
        self._bounds = {size.quantity.text: size for size in self._limits.sizes}
        self._checks: list[tuple[frozenset[str], Callable[[Scalars], object]]] = [
            *((s.quantity.names | s.low.names | s.high.names, s.holds) for s in self._limits.sizes),
            *((rule.names, rule.value) for rule in self._limits.rules),
        ]
        self._least = {name: min(case[name] for case in written) for name in written[0]}
        self._most = {name: max(case[name] for case in written) for name in written[0]}
        extents = {name for shape in self._shapes for size in shape for name in size.names}
        ruled = [rule.names for rule in self._limits.rules]
        self._ties = {pair for names in ruled for pair in permutations(sorted(names), 2)}
        self._units = {
            (name, node.value)
            for rule in self._limits.rules
            for node in ast.walk(rule.tree)
            if isinstance(node, ast.Constant) and isinstance(node.value, int)
            for name in rule.names
        }
        self.choices: dict[str, list[Number]] = {}
        """Of each flag, mode and float."""
        self.modes: list[str] = []
        self.sizes: list[str] = []
        """The largest first. A scalar that is in none of these has no limits, and never varies."""
        for scalar in manifest.signature.scalars:
            name, ends = scalar.name, self._ends(scalar.name, self._most)
            ends = [0, 1] if scalar.type == "bool" else ends
            if scalar.type.floating and (ends or any(name in names for names in ruled)):
                inside = [random.uniform(*ends)] if ends else []
                self.choices[name] = sorted({*ends, *inside, *(case[name] for case in written)})
            elif ends and name not in extents and ends[1] - ends[0] < MOST_MODES:
                self.choices[name] = list(range(math.ceil(ends[0]), math.floor(ends[1]) + 1))
                self.modes.append(name)
            elif ends:
                self.sizes.append(name)
        self.sizes.sort(key=self._most.__getitem__, reverse=True)

    def cost(self, scalars: Scalars) -> Cost:
        shapes = [
            [int(scalars[d.text]) if d.text in scalars else d.integer(scalars) for d in shape]
            for shape in self._shapes
        ]
        elements = sum(map(mul, map(math.prod, shapes), self._shapes.values()))
        return elements, elements * max((size for shape in shapes for size in shape), default=1)

    def of_each_shape(self, held: Scalars, cap: Cost) -> Iterator[Scalars]:
        """Each kind of shape with each mode."""
        modes = [{name: mode} for name in self.modes for mode in self.choices[name]]
        for mode in (modes or [{}]) * (12 // max(len(modes), 1) + 1):
            for suits in SHAPES.values():
                yield from self.complete({**mode, **held}, cap, lambda size, f=suits: not f(size))

    def awkward(self, held: Scalars, cap: Cost) -> Iterator[Scalars]:
        """Each size at each short value, and tied sizes at each short ratio."""
        goals: list[Scalars] = [{n: v} for n in self.sizes for v in self._values(n, {}, SHORT)]
        for larger, smaller in sorted(self._ties):
            if larger in self.sizes and smaller in self.sizes:
                goals += [{smaller: n, larger: n * ratio} for n in (2, 3) for ratio in SHORT]
        for goal in (goal for goal in goals if not goal.keys() & held.keys()):
            yield from self.complete({**goal, **held}, cap, lambda size: size > 40)

    def long(self, name: str, held: Scalars, cap: Cost) -> Iterator[Scalars]:
        """One size past the tiles that blocks and grids use, the others small."""
        for size in self._random.sample(values := self._values(name, {}, LONG), len(values)):
            if size >= LONG[0] and name not in held:
                yield from self.complete({**held, name: size}, cap, lambda size: size > 8)

    def corners(self, held: Scalars, cap: Cost) -> Iterator[Scalars]:
        """Two sizes at a time are as large as the limits and the cap let them be."""
        ladder = [2**power + step for power in range(32) for step in (-1, 0)]
        for pair in combinations([name for name in self.sizes if name not in held], 2):
            yield from self.complete(held, cap, float, [*self._random.sample(pair, 2)], ladder)

    def complete(
        self,
        given: Scalars,
        cap: Cost,
        aversion: Callable[..., float],
        largest: Sequence[str] = (),
        ladder: Sequence[int] = SHORT,
    ) -> Iterator[Scalars]:
        """Yields one admitted set, if a short search finds one. Sizes are chosen by `aversion`."""
        order = dict.fromkeys([*largest, *self.choices, *self.sizes])
        tries = iter(range(_MOST_TRIES))

        def extend(scalars: Scalars, names: Sequence[str]) -> Iterator[Scalars]:
            if not names:
                yield {name: scalars[name] for name in self._least}
                return
            name, values = names[0], self._values(names[0], scalars, ladder)
            self._random.shuffle(values)
            if name in self.sizes:
                values.sort(key=(lambda size: -size) if name in largest else aversion)
            for value, _ in zip(values, tries, strict=False):
                if self._admits(longer := {**scalars, name: value}, {name}, cap):
                    yield from extend(longer, names[1:])

        if self._admits(given, set(given), cap):
            yield from islice(extend(given, [name for name in order if name not in given]), 1)

    def shape(self, scalars: Scalars) -> str | None:
        """Its kind, going by the two main sizes."""
        main = [scalars[name] for name in self.sizes[:2]]
        kinds = (
            k for k, suits in SHAPES.items() if all(map(suits, main[: 1 if k == "ragged" else 2]))
        )
        return next(kinds, None)

    def features(self, scalars: Scalars) -> set[Hashable]:
        """What a kernel might get wrong about it. The drawn cases should have each between them."""
        found: set[Hashable] = {(name, scalars[name]) for name in self.choices}
        sizes = {name: int(scalars[name]) for name in self.sizes}
        for name, size in sizes.items():
            found |= {(name, trait) for trait in _traits(size)}
            found |= {(name, size > 32, mode, scalars[mode]) for mode in self.modes}
        for (one, a), (other, b) in permutations(sizes.items(), 2):
            found |= {(one, other, a > b, a > 4 * b), (one, other, "both", min(a, b) > 32)}
            if (one, other) in self._ties and a > b > 1 and a % b == 0:
                found |= {(one, other, trait) for trait in _traits(a // b)}
        return found

    def _ends(self, name: str, scalars: Scalars) -> list[Number]:
        if not (bound := self._bounds.get(name)):
            return []
        with suppress(ExpressionError):
            return [end.value({**self._most, **scalars}) for end in (bound.low, bound.high)]
        return []

    def _values(self, name: str, scalars: Scalars, ladder: Sequence[int]) -> list[Number]:
        """Those worth trying: the ladder's, and such multiples and parts as the rules may ask."""
        if name in self.choices:
            return list(self.choices[name])
        ends = self._ends(name, scalars) or [1, 0]
        low, high = math.ceil(ends[0]), math.floor(ends[1])
        units = {unit for other, unit in self._units if other == name}
        units |= {int(scalars[other]) for other in scalars if (name, other) in self._ties}
        values = {low, high, *ladder, self._random.randint(ladder[0], 2 * ladder[len(ladder) // 2])}
        for unit in (unit for unit in units if unit > 0):
            values |= {-(-size // unit) * unit for size in ladder}
            values |= {unit // part for part in SHORT if unit % part == 0}
        return sorted(value for value in values if low <= value <= high)

    def _admits(self, scalars: Scalars, new: set[str], cap: Cost) -> bool:
        """So far: the sizes that are still open are taken to be small."""
        checks = (c for names, c in self._checks if names <= scalars.keys() and names & new)
        with suppress(ExpressionError):
            if all(check(scalars) for check in checks):
                with suppress(ExpressionError):
                    filled = {**self._least, **dict.fromkeys(self.sizes, 1), **scalars}
                    return all(map(le, self.cost(filled), cap))
                return len(scalars) < len(self._least)
        return False


def _traits(size: int) -> Iterator[Hashable]:
    yield min(size, 4), size in PRIMES
    for tile in (tile for tile in TILES if size >= tile - 1):
        rest = size % tile
        yield tile, "whole" if not rest else "over" if size > tile else "under"
        if rest == 1:
            yield tile, "one over"
