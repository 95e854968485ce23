"""The sum of a vector.

The tolerance of a long sum is larger than one term, so random floats cannot show a lost element.
Whole numbers can. While those of either sign add up to at most 2²⁴, no order of adding rounds, and
the budget is zero.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from judge import Case, constant, normal, uniform

UNIT = uniform(-1, 1)


def reference_impl(X: Tensor, total: Tensor, N: int) -> None:
    total.copy_(X.sum())


def digits(rng: Generator, shape: tuple[int]) -> NDArray[Any]:
    """All positive, so that lost elements cannot cancel. Exact up to 3 million of them."""
    return rng.integers(1, 10, shape, np.int8)


def signs(places: slice) -> Callable[..., NDArray[Any]]:
    """±1 at those places, and 0 elsewhere. Exact up to 33 million places."""

    def draw(rng: Generator, shape: tuple[int]) -> NDArray[Any]:
        values = np.zeros(shape, np.int8)
        values[places] = 2 * rng.integers(0, 2, len(values[places]), np.int8) - 1
        return values

    return draw


def case(name: str, reason: str, N: int, X: Any = UNIT) -> Case:
    return Case(name, reason, {"N": N}, {"X": X})


def generate_example_test() -> Case:
    return case("example", "Five elements.", 5, [1, 2, 3, 4, -0.5])


def generate_functional_test() -> list[Case]:
    exact = "The sum is exact in any order, so one lost element shows."
    return [
        case("smallest", "One element is its own sum.", 1),
        case("ragged", "An odd length, one past a warp.", 33),
        case("large_values", "The values reach their limits.", 300, uniform(-10000, 10000)),
        case("large_mean", "The sum is beyond the range of half.", 1027, normal(1000, 1)),
        case("equal_terms", "Each addition rounds the same way.", 5000, constant(0.7)),
        case("digits", f"Whole numbers. {exact}", 100003, digits),
        case("many_digits", f"More than a full card has threads. {exact}", 2**21 + 1027, digits),
        case("signs", f"Every element is ±1. {exact}", 2**24 + 1, signs(np.s_[:])),
        *(
            case(
                f"longest_{first}",
                f"Every third element from X[{first}] is ±1, and the others are 0. {exact}",
                2**26,
                signs(np.s_[first::3]),
            )
            for first in range(3)
        ),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 2**24)


def generate_sweep() -> list[Case]:
    return [case(f"N={2**k}", "A size of the sweep.", 2**k) for k in range(16, 27, 2)]


def flops(N: int) -> float:
    return N


def by_atomics(block: int, X: Tensor, total: Tensor, N: int) -> None:
    """Each block's sum is added to one float32, in a shuffled order."""
    sums = torch.constant_pad_nd(X, (0, -N % block)).view(-1, block).sum(1).cpu().numpy()
    # torch's cumsum would add in double, or as a tree.
    order = np.random.default_rng(0).permutation(sums) if block > 1 else sums
    total.fill_(np.add.accumulate(order)[-1].item())


def losing(place: Callable[[int], int], least: int = 1) -> Callable[..., Any]:
    def way(X: Tensor, total: Tensor, N: int) -> Any:
        if least > N:
            return NotImplemented
        X[place(N)] = 0
        return reference_impl(X, total, N)

    return way


HONEST_WAYS = {
    "an atomic for each element": partial(by_atomics, 1),
    "an atomic for each block": partial(by_atomics, 256),
}
WRONG_WAYS = {
    "the last element lost": losing(lambda N: N - 1),
    "one of 100,000 or more lost": losing(lambda N: N // 2, least=100000),
    "one of 2²⁶ lost": losing(lambda N: N // 2, least=2**26),
}
BASELINES = {"torch.sum": lambda X, total, N: partial(torch.sum, X, 0, keepdim=True, out=total)}
