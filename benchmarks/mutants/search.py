"""The far longer search, which says whether a mutant that passed a grading is wrong all the same.

Its cases are chosen apart from the judge's own plan, so that it can find what that plan lacks.
Sizes are random over all that the device can run, and each input has a pattern and a scale of its
own. The checks of one case are the judge's.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from random import Random

from numpy.random import Generator

from judge.challenge.call import case_scalars
from judge.challenge.cases import Case, DrawnCase
from judge.challenge.drawn.families import find_families
from judge.challenge.expressions import ExpressionError, Scalars
from judge.challenge.manifest import Manifest
from judge.challenge.model import Suite
from judge.challenge.patterns import REACH, Array, Edit, Pattern, patterns

MOST_ELEMENTS = 400_000
_TRIES = 300


def search_cases(manifest: Manifest, suite: Suite, seed: int, count: int) -> list[Case]:
    """Cheapest first. Some will break a limit on values, or be too much work."""
    cases = islice(_endless(manifest, suite, seed), count)
    return sorted(cases, key=lambda case: _cost(manifest, case.scalars)[1])


def _endless(manifest: Manifest, suite: Suite, seed: int) -> Iterator[DrawnCase]:
    random, number = Random(seed), 0
    families = find_families(suite.families or (suite.performance, *suite.functional))
    inputs = manifest.signature.inputs
    bounded = {limit.name for limit in manifest.limits.values}
    any_scale = all(tensor.name in bounded for tensor in inputs if tensor.type.floating)
    edits = list(dict.fromkeys(e for each in patterns(len(inputs), False) for e in each.edits))

    def edit() -> Edit:
        scale = 10 ** random.uniform(-4, 2 if any_scale else 0) if random.random() < 0.3 else 1
        return partial(_scaled, random.choice([None, random.choice(edits)]), scale, any_scale)

    while True:
        case, held = random.choice(random.choice([families[0], random.choice(families)]).uses)
        # Most are small, since a few large ones cost as much as all the rest.
        work = 10 ** (3.5 + 4.5 * random.random() ** 3)
        scalars = _random_scalars(manifest, case_scalars(manifest, case), held, work, random)
        mixed = Pattern("mixed", "", [edit() for _ in inputs], 100 * REACH if any_scale else REACH)
        pattern, number = random.choice([None, mixed]), number + 1
        reason = f"Drawn like '{case.name}'."
        yield DrawnCase(
            f"search_{number}", reason, scalars, case.inputs, pattern, shapes=case.shapes
        )


def _scaled(
    edit: Edit | None,
    scale: float,
    any_scale: bool,
    values: Array,
    low: float,
    high: float,
    rng: Generator,
) -> Array:
    if any_scale and high - low > 100:
        low, high = low / 100, high / 100
    return scale * (edit(values, low, high, rng) if edit else values)


def _random_scalars(
    manifest: Manifest, written: Scalars, held: Scalars, work: float, random: Random
) -> Scalars:
    bounds = {size.quantity.text: size for size in manifest.limits.sizes}
    free = [s for s in manifest.signature.scalars if s.name not in held]
    for _ in range(_TRIES):
        scalars = dict(written)
        with suppress(ExpressionError):
            for place, scalar in enumerate(free):
                if scalar.type == "bool":
                    scalars[scalar.name] = random.random() < 0.5
                elif bound := bounds.get(scalar.name):
                    low, high = bound.low.value(scalars), bound.high.value(scalars)
                    earlier = [int(scalars[s.name]) for s in free[:place] if not s.type.floating]
                    scalars[scalar.name] = (
                        random.uniform(low, high)
                        if scalar.type.floating
                        else _random_size(math.ceil(low), math.floor(high), earlier, random)
                    )
            if manifest.limits.admit(scalars):
                elements, cost = _cost(manifest, scalars)
                if elements <= MOST_ELEMENTS and cost <= work:
                    return scalars
    return written


def _cost(manifest: Manifest, scalars: Scalars) -> tuple[int, int]:
    """The elements; and those times the largest size, up to 256."""
    shapes = [t.shape(scalars) for t in manifest.signature.tensors if t.dimensions]
    elements = sum(map(math.prod, shapes))
    return elements, elements * min(max((n for shape in shapes for n in shape), default=1), 256)


def _random_size(low: int, high: int, earlier: list[int], random: Random) -> int:
    """Even on a scale of logarithms, or else such as rules tend to ask for."""
    size = low - 1 + int(max(high - low + 2, 1) ** random.random())
    other = max(random.choice(earlier or [size]), 1)
    parts = [part for part in range(1, min(other, 64) + 1) if other % part == 0]
    tied = [other, other // random.choice(parts), random.choice(parts), -(-size // 8) * 8]
    return random.choice([size, size, size, size, *tied])
