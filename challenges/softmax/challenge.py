"""Softmax of each row, where −∞ masks an element."""

from collections.abc import Callable
from functools import partial
from math import e, inf, log, log2
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from judge import Case, normal, uniform

LOGITS = normal(std=2)


def reference_impl(X: Tensor, Y: Tensor, M: int, N: int) -> None:
    Y.copy_(torch.softmax(X, dim=1))


def masked_starts(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    """The first row keeps only its last element."""
    starts = rng.integers(shape[1], size=(shape[0], 1))
    starts[0] = shape[1] - 1
    return np.where(np.arange(shape[1]) < starts, -inf, LOGITS(rng, shape))


def few_unmasked(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    """Among thousands of weights, one that is left out of the sum would hide in its rounding."""
    kept = rng.random(shape, np.float32) < min(0.5, 100 / shape[1])
    kept[:, [0, -1]] = True
    return np.where(kept, normal()(rng, shape), -inf)


def far_rows(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    values = LOGITS(rng, shape) + np.resize([170, -170, 99900, -99900], (shape[0], 1))
    values[:, 1::7] = -inf
    return values


def faint_tail(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    values = uniform(-12, -11)(rng, shape)
    values[:, 0] = 0
    return values


def rising(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    return np.sort(uniform(-100, 100)(rng, shape))


def case(name: str, reason: str, M: int, N: int, X: Any = LOGITS) -> Case:
    return Case(name, reason, {"M": M, "N": N}, {"X": X})


def generate_example_test() -> Case:
    X = [[0, 0, log(2)], [1000, -inf, 1000]]
    return case("example", "The second row has a masked element, and overflows exp.", 2, 3, X)


def generate_functional_test() -> list[Case]:
    return [
        case("smallest", "One element gets all the weight.", 1, 1),
        case("ragged", "Neither size is a multiple of a warp.", 5, 67),
        case("far_rows", "Rows far from 0 overflow or underflow exp.", 4, 40, far_rows),
        case("masked_starts", "Rows begin with −∞, and −∞ − −∞ is NaN.", 4, 1100, masked_starts),
        case("faint_tail", "Thousands of faint weights add up beside one.", 1, 3000, faint_tail),
        case("rising", "The maximum keeps growing along the row.", 2, 1500, rising),
        case("few_unmasked", "Nearly all is −∞, so each weight counts.", 2, 9001, few_unmasked),
        case("tallest", "The most rows.", 16384, 31),
        case("widest", "A row does not fit in shared memory.", 64, 2**18),
        case("widest_masked", "Whole blocks' shares of a row are −∞.", 9, 2**18, masked_starts),
        case("wide_and_few", "Each weight counts, in a long row.", 9, 2**18 - 1, few_unmasked),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 4096, 4096)


def generate_sweep() -> list[Case]:
    return [case(f"N={2**k}", "A size of the sweep.", 64, 2**k) for k in range(10, 19, 2)]


def flops(M: int, N: int) -> float:
    return 5 * M * N


def with_exp2(X: Tensor, Y: Tensor, M: int, N: int) -> None:
    weights = ((X - X.amax(1, keepdim=True)) * log2(e)).exp2()
    Y.copy_(weights * weights.sum(1, keepdim=True).reciprocal())


def online(
    X: Tensor, Y: Tensor, M: int, N: int, start: float = -1e30, rescale: bool = True
) -> None:
    """One pass finds both the maximum and the sum, a tile at a time."""
    top, total = X.new_full((M, 1), start), X.new_zeros((M, 1))
    for tile in X.split(256, dim=1):
        before, top = top, top.maximum(tile.amax(1, keepdim=True))
        total *= (before - top).exp() if rescale else 1
        total += (tile - top).exp().sum(1, keepdim=True)
    Y.copy_((X - top).exp() / total)


def less(shift: Callable[[Tensor], Any]) -> Callable[..., None]:
    def way(X: Tensor, Y: Tensor, M: int, N: int) -> None:
        weights = (X - shift(X)).exp()
        Y.copy_(weights / weights.sum(1, keepdim=True))

    return way


def short_sum(X: Tensor, Y: Tensor, M: int, N: int) -> Any:
    if N <= 8192:
        return NotImplemented
    weights = (X - X.amax(1, keepdim=True)).exp()
    return Y.copy_(weights / weights[:, :-1].sum(1, keepdim=True))


HONEST_WAYS = {"exp2 and a reciprocal": with_exp2, "online": online}
WRONG_WAYS = {
    "no maximum subtracted": less(lambda X: 0),
    "one maximum for all rows": less(torch.amax),
    "−∞ replaced by −10,000": lambda X, *rest: reference_impl(X.nan_to_num(neginf=-1e4), *rest),
    "online, from a maximum of 0": partial(online, start=0),
    "online, from a maximum of −∞": partial(online, start=-inf),
    "online, with no rescaling": partial(online, rescale=False),
    "a long row's last weight not summed": short_sum,
}
BASELINES = {"torch.softmax": lambda X, Y, M, N: partial(torch.softmax, X, 1)}
MEASURES = {
    "unmasked": lambda X, *rest: X.masked_fill(X.isneginf(), 0),
    "maxima": lambda X, *rest: X.amax(1),
}
