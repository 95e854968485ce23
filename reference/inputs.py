"""Families of Q, K and V, each made to expose some fault.

A family draws all three from their shapes. The last axis is the head dimension, the one before it
holds the rows, and the scale is taken to be 1/√d.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from judge import constant, normal, uniform
from judge.challenge.cases import Draw

Shape = tuple[int, ...]
Shapes = Mapping[str, Shape]
Arrays = dict[str, NDArray[Any]]
Family = Callable[[Generator, Shapes], Arrays]

STANDARD = normal()
LARGE_MEAN = uniform(900, 1100)
LARGEST = 10000.0


def independent(Q: Draw = STANDARD, K: Draw = STANDARD, V: Draw = STANDARD) -> Family:
    draws = {"Q": Q, "K": K, "V": V}
    return lambda rng, shapes: {
        name: np.asarray(draw(rng, shapes[name]), np.float32) for name, draw in draws.items()
    }


NORMAL = independent()
"""Scores of order 1, where every key counts and every lost digit shows."""
UNIT_UNIFORM = independent(*[uniform(-1, 1)] * 3)


def literal(**values: Any) -> Family:
    return lambda rng, shapes: {name: np.array(rows, np.float32) for name, rows in values.items()}


def adding(family: Family, **draws: Draw) -> Family:
    """Draws further inputs, where the family does not give them."""

    def draw(rng: Generator, shapes: Shapes) -> Arrays:
        given = family(rng, shapes)
        wanted = {name: more for name, more in draws.items() if name not in given}
        return given | {name: np.asarray(more(rng, shapes[name])) for name, more in wanted.items()}

    return draw


def heads_inside(family: Family, count: str) -> Callable[..., Arrays]:
    """For tensors stored as (rows, heads, d) or (rows, heads · d). `count` names a scalar."""

    def draw(rng: Generator, shapes: Shapes, scalars: Mapping[str, int]) -> Arrays:
        heads = scalars[count]
        split = {n: (heads, s[0], int(np.prod(s[1:])) // heads) for n, s in shapes.items()}
        return {n: x.swapaxes(0, 1).reshape(shapes[n]) for n, x in family(rng, split).items()}

    return draw


def either_sign(size: float) -> Draw:
    """±size at random, with both signs present wherever there is room."""

    def draw(rng: Generator, shape: Shape) -> NDArray[Any]:
        values = np.resize(np.array([size, -size], np.float32), int(np.prod(shape)))
        return rng.permutation(values).reshape(shape)

    return draw


def ramp(rng: Generator, shape: Shape) -> NDArray[Any]:
    """From −1 to 1 down the rows: the partial sums are far larger than the total."""
    return np.broadcast_to(np.linspace(-1, 1, shape[-2], dtype=np.float32)[:, None], shape)


def repeated(count: int) -> Draw:
    """Each head has only `count` different rows."""

    def draw(rng: Generator, shape: Shape) -> NDArray[Any]:
        rows = STANDARD(rng, (*shape[:-2], count, shape[-1]))
        return rows[..., rng.integers(count, size=shape[-2]), :]

    return draw


def _edited(edit: Callable[[Generator, NDArray[Any], NDArray[Any], NDArray[Any]], None]) -> Family:
    def draw(rng: Generator, shapes: Shapes) -> Arrays:
        arrays = NORMAL(rng, shapes)
        edit(rng, arrays["Q"], arrays["K"], arrays["V"])
        return arrays

    return draw


def scores_near(level: float, both_signs: bool = False) -> Family:
    """The first column alone shifts the scores, so they still differ by about 1 within a row."""

    def edit(rng: Generator, Q: NDArray[Any], K: NDArray[Any], V: NDArray[Any]) -> None:
        size = (abs(level) * Q.shape[-1] ** 0.5) ** 0.5
        Q[..., 0] = either_sign(size)(rng, Q.shape[:-1]) if both_signs else size
        K[..., 0] = np.copysign(size, level)

    return _edited(edit)


def dominant_key(at: float, lead: float = 40.0) -> Family:
    """The key at the fraction `at` of the sequence scores about `lead` above all others."""

    def edit(rng: Generator, Q: NDArray[Any], K: NDArray[Any], V: NDArray[Any]) -> None:
        size = (lead * Q.shape[-1] ** 0.5) ** 0.5
        Q[..., 0], K[..., 0] = size, 0
        K[..., round(at * (K.shape[-2] - 1)), 0] = size

    return _edited(edit)


def faint_followers(rng: Generator, shapes: Shapes) -> Arrays:
    """The first key weighs 1, and each of the others just under 2⁻¹¹. V is just over 1.

    Half rounds all their terms away, which costs more than any rounding of the operands.
    """
    arrays = independent(constant(0), uniform(-7.85, -7.7), uniform(1, 1.05))(rng, shapes)
    Q = arrays["Q"] = arrays["Q"].copy()
    Q[..., 0], arrays["K"][..., 0, :] = Q.shape[-1] ** 0.5, 0
    return arrays


def largest_values(operand: float = LARGEST) -> Family:
    """Q, K and V at their limits. Each huge entry meets a tiny one, so scores stay of order 1."""

    def edit(rng: Generator, Q: NDArray[Any], K: NDArray[Any], V: NDArray[Any]) -> None:
        Q[..., 0] = either_sign(operand)(rng, Q.shape[:-1])
        K[..., 0] /= operand
        K[..., 1] = either_sign(operand)(rng, K.shape[:-1])
        Q[..., 1] /= operand
        V[...] = either_sign(LARGEST)(rng, V.shape)

    return _edited(edit)


def huge_last_keys(count: int, seen_by: int, operand: float = LARGEST) -> Family:
    """The last keys hold the largest values. The last `seen_by` queries, which see them, are 0."""

    def edit(rng: Generator, Q: NDArray[Any], K: NDArray[Any], V: NDArray[Any]) -> None:
        for x, size in ((K, operand), (V, LARGEST)):
            x[..., -count:, :] = either_sign(size)(rng, x[..., -count:, :].shape)
        Q[..., Q.shape[-2] - seen_by :, :] = 0

    return _edited(edit)
