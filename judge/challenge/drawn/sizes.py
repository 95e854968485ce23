"""Finds sets of scalars that a challenge's limits admit."""

import ast
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import permutations, product
from operator import le, mul
from random import Random
from typing import Any

from judge.challenge.expressions import ExpressionError, Number, Scalars
from judge.challenge.manifest import Manifest

TILES = (4, 8, 16, 32, 64, 128, 256)
PRIMES = (2, 3, 5, 7, 11, 13, 19, 23, 37, 41, 53, 67, 79, 97, 131, 193)
_BESIDE_TILES = {tile + step for tile in TILES for step in (-1, 0, 1) if step >= 0 or tile <= 64}
SHORT = tuple(sorted({0, 1, 6, 24, 48, 96, *PRIMES, *_BESIDE_TILES}))
LONG = (513, 769, 1023, 1025, 1543, 2049, 4099, 8193, 16411, 32771, 65539, 100003)
HUGE = tuple(sorted({n for p in range(40) for n in (2**p - 1, 2**p, 3 * 2**p + 1)}))
MOST_MODES = 8
_MOST_TRIES = 400

Cost = tuple[int, int]
"""A call's elements; and those times its largest size, which bounds products and attention."""
Rank = Callable[[Scalars, str, Any], Any]
"""From the scalars so far, a name and a value for it, to a key. The lowest is tried first."""


class Sizes:
    def __init__(self, manifest: Manifest, written: Sequence[Scalars], random: Random) -> None:
        limits, self._random = manifest.limits, random
        self._shapes = Counter(tensor.dimensions or () for tensor in manifest.signature.tensors)
        self._bounds = {size.quantity.text: size for size in limits.sizes}
        self._checks: list[tuple[frozenset[str], Callable[[Scalars], object]]] = [
            *((rule.names, rule.value) for rule in limits.rules),
            *((s.quantity.names | s.low.names | s.high.names, s.holds) for s in limits.sizes),
        ]
        self._least = {name: min(case[name] for case in written) for name in written[0]}
        self._most = {name: max(case[name] for case in written) for name in written[0]}
        self._candidates: dict[object, list[Number]] = {}
        self.extents = {name for shape in self._shapes for size in shape for name in size.names}
        """The scalars that the size of some tensor depends on."""
        ruled = [rule.names for rule in limits.rules]
        self._ties = {pair for names in ruled for pair in permutations(sorted(names), 2)}
        self.multiples = {
            (multiple.id, part.id)
            for rule in limits.rules
            for node in ast.walk(rule.tree)
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod | ast.FloorDiv | ast.Div)
            for multiple, part in product(ast.walk(node.left), ast.walk(node.right))
            if isinstance(multiple, ast.Name) and isinstance(part, ast.Name)
        }
        """Pairs of which a rule divides the first by the second."""
        self._units = {
            (name, node.value)
            for rule, names in zip(limits.rules, ruled, strict=True)
            for node in ast.walk(rule.tree)
            if isinstance(node, ast.Constant) and isinstance(node.value, int)
            for name in names
        }
        self.choices: dict[str, list[Number]] = {}
        """Of each flag, mode and float."""
        self.modes: list[str] = []
        self.sizes: list[str] = []
        """Extents first, the largest first. A scalar in none of these has no limits, and never
        varies."""
        for scalar in manifest.signature.scalars:
            name, ends = scalar.name, self._ends(scalar.name, self._most)
            ends = ends or ([0, 1] if scalar.type == "bool" else [])
            if scalar.type.floating and (ends or any(name in names for names in ruled)):
                inside = [random.uniform(*ends)] if ends else []
                self.choices[name] = sorted({*ends, *inside, *(case[name] for case in written)})
            elif ends and name not in self.extents and ends[1] - ends[0] < MOST_MODES:
                self.choices[name] = list(range(math.ceil(ends[0]), math.floor(ends[1]) + 1))
                self.modes.append(name)
            elif ends:
                self.sizes.append(name)
        self.sizes.sort(key=lambda name: (name not in self.extents, -self._most[name]))
        self._smallest = self._least | dict.fromkeys(self.sizes, 1)
        lows = {name: self._bounds[name].low for name in self.sizes if name in self._bounds}
        self._smallest |= {n: max(low.value({}), 1) for n, low in lows.items() if not low.names}

    def tensors(self, scalars: Scalars) -> list[list[int]]:
        """Each different shape."""
        return [
            [int(scalars[d.text]) if d.text in scalars else d.integer(scalars) for d in shape]
            for shape in self._shapes
        ]

    def cost(self, scalars: Scalars) -> Cost:
        shapes = self.tensors(scalars)
        elements = sum(map(mul, map(math.prod, shapes), self._shapes.values()))
        return elements, elements * max((size for shape in shapes for size in shape), default=1)

    def complete(
        self,
        given: Scalars,
        cap: Cost,
        rank: Rank,
        first: Sequence[str] = (),
        ladder: Sequence[int] = SHORT,
    ) -> Scalars | None:
        """An admitted set that holds `given`, if a short search finds one."""
        order = dict.fromkeys([*first, *self.choices, *self.sizes])
        tries = iter(range(_MOST_TRIES))

        def extend(scalars: Scalars, names: Sequence[str]) -> Iterator[Scalars]:
            if not names:
                yield {name: scalars[name] for name in self._least}
                return
            name, values = names[0], self.values(names[0], scalars, ladder)
            self._random.shuffle(values)
            values.sort(key=partial(rank, scalars, name))
            for value, _ in zip(values, tries, strict=False):
                if self._admits(longer := {**scalars, name: value}, {name}, cap):
                    yield from extend(longer, names[1:])

        if not self._admits(given, set(given), cap):
            return None
        return next(extend(given, [name for name in order if name not in given]), None)

    def values(self, name: str, scalars: Scalars, ladder: Sequence[int] = SHORT) -> list[Number]:
        """Those worth trying: the ladder's, and such multiples and parts as the rules may ask."""
        if name in self.choices:
            return list(self.choices[name])
        ends = self._ends(name, scalars) or [1, 0]
        low, high = math.ceil(ends[0]), math.floor(ends[1])
        units = {unit for other, unit in self._units if other == name}
        units |= {int(scalars[other]) for other in scalars if (name, other) in self._ties}
        if (key := (low, high, frozenset(units), ladder)) not in self._candidates:
            values = {low, high, *ladder, *(-size for size in SHORT)}
            values |= {high - 1} if ladder is LONG else set()  # Ragged, and a narrow index wraps.
            values.add(self._random.randint(ladder[0], 2 * ladder[len(ladder) // 2]))
            for unit in (unit for unit in units if unit > 0):
                values |= {-(-size // unit) * unit for size in ladder}
                values |= {unit // part for part in SHORT if part and unit % part == 0}
            self._candidates[key] = sorted(value for value in values if low <= value <= high)
        return list(self._candidates[key])

    def _ends(self, name: str, scalars: Scalars) -> list[Number]:
        if not (bound := self._bounds.get(name)):
            return []
        with suppress(ExpressionError):
            return [end.value({**self._most, **scalars}) for end in (bound.low, bound.high)]
        return []

    def _admits(self, scalars: Scalars, new: set[str], cap: Cost) -> bool:
        """So far: the sizes that are still open are taken to be small."""
        checks = (c for names, c in self._checks if names & new and names <= scalars.keys())
        with suppress(ExpressionError):
            if all(check(scalars) for check in checks):
                with suppress(ExpressionError):
                    return all(map(le, self.cost({**self._smallest, **scalars}), cap))
                return len(scalars) < len(self._least)
        return False
