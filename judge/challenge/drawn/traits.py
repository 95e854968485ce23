"""What a kernel may get wrong about a call's scalars. The drawn cases have each between them."""

from collections.abc import Hashable, Iterator
from functools import cache
from itertools import permutations
from random import Random

from judge.challenge.drawn.sizes import PRIMES, SHORT, TILES, Sizes
from judge.challenge.expressions import Number, Scalars

WARP = 32


class Coverage:
    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes
        self._met: set[Hashable] = set()

    def add(self, scalars: Scalars) -> None:
        self._met |= self._traits(scalars)

    def lacks(self, scalars: Scalars) -> bool:
        """Whether these, which may be only some of a call's, have a trait that is still unmet."""
        return not self._traits(scalars) <= self._met

    def is_new(self, name: str, value: Number) -> bool:
        if name in self._sizes.choices:
            return (name, value) not in self._met
        return not _of_size(name, int(value)) <= self._met

    def goals(self, random: Random) -> list[Scalars]:
        """Parts of calls that between them have every trait. The rules may refuse some."""
        sizes = self._sizes
        values = {name: sizes.values(name, {}) for name in (*sizes.sizes, *sizes.choices)}

        def some(name: str, least: int, most: int) -> list[Number]:
            within = [value for value in values[name] if least <= value <= most]
            return random.sample(within, min(len(within), 3))

        goals: list[Scalars] = [{name: value} for name in values for value in values[name]]
        for one, other in permutations(sizes.sizes, 2):
            if (one, other) in sizes.multiples:
                goals += [{other: n, one: n * ratio} for n in (2, 3) for ratio in SHORT]
            for ones, others in (((33, 97), (33, 64)), ((33, 131), (2, 8)), ((2, 8), (1, 8))):
                goals += [
                    {one: a, other: b} for a in some(one, *ones) for b in some(other, *others)
                ]
        for name in sizes.sizes:
            for size in (*some(name, 2, WARP), *some(name, WARP + 1, 97)):
                goals += [{name: size, m: value} for m in sizes.modes for value in values[m]]
        random.shuffle(goals)
        return goals

    def _traits(self, scalars: Scalars) -> set[Hashable]:
        found: set[Hashable] = {(n, scalars[n]) for n in self._sizes.choices if n in scalars}
        sizes = {name: int(scalars[name]) for name in self._sizes.sizes if name in scalars}
        modes = [(mode, scalars[mode]) for mode in self._sizes.modes if mode in scalars]
        for name, size in sizes.items():
            found |= _of_size(name, size)
            found |= {(name, size > WARP, mode) for mode in modes}
        for (one, a), (other, b) in permutations(sizes.items(), 2):
            found |= {(one, other, a > b, a > 4 * b), (one, other, "both", min(a, b) > WARP)}
            if (one, other) in self._sizes.multiples and a > b > 1 and a % b == 0:
                found |= _of_size((one, other), a // b)
        return found


@cache
def _of_size(owner: Hashable, size: int) -> frozenset[Hashable]:
    return frozenset((owner, trait) for trait in _size_traits(size))


def _size_traits(size: int) -> Iterator[Hashable]:
    yield max(min(size, 4), -2), size in PRIMES
    for tile in (tile for tile in TILES if size >= tile - 1):
        rest = size % tile
        yield tile, "whole" if not rest else "over" if size > tile else "under"
        if rest == 1:
            yield tile, "one over"
