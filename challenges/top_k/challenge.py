"""The k largest of each row, with their columns.

Equal elements may be chosen and ordered in any way. The budget's rule for `topk` knows that, so
the challenge needs no checker.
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

STANDARD = normal()


def reference_impl(X: Tensor, values: Tensor, indices: Tensor, M: int, N: int, k: int) -> None:
    best = torch.topk(X, k, dim=1)
    values.copy_(best.values)
    indices.copy_(best.indices)


def few_levels(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    """Rounding leaves both 0.0 and −0.0."""
    return STANDARD(rng, shape).round()


def last_bits(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    return 1 + rng.permuted(np.broadcast_to(np.arange(shape[1]), shape), axis=1) * 2.0**-23


def rising(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    return np.sort(STANDARD(rng, shape))


def one_lane(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    values = STANDARD(rng, shape)
    values[:, ::1024] += 10
    return values


def case(name: str, reason: str, M: int, N: int, k: int, X: Any = STANDARD) -> Case:
    return Case(name, reason, {"M": M, "N": N, "k": k}, {"X": X})


def generate_example_test() -> Case:
    X = [[3, 9, 1, 7, 5], [4, -1, 4, 8, 4]]
    return case("example", "In the second row, any two of the three 4s will do.", 2, 5, 3, X)


def generate_functional_test() -> list[Case]:
    return [
        case("smallest", "Every size is at its lower limit.", 1, 1, 1),
        case("ragged", "No size is a multiple of a warp.", 5, 67, 7),
        case("whole_row", "k = N sorts the row, with values of both signs.", 2, 33, 33),
        case("negative", "All values are far below 0.", 2, 70, 5, uniform(-1e6, -1e5)),
        case("ties", "Values repeat, also across the k-th place.", 3, 300, 40, few_levels),
        case("all_equal", "Any k different columns will do.", 2, 300, 9, constant(2.5)),
        case("last_bits", "The values differ only in their last bits.", 2, 300, 9, last_bits),
        case("rising", "The best all lie at the row's end.", 1, 5000, 128, rising),
        case(
            "one_lane", "The best lie 1,024 apart, so one thread meets all.", 1, 20001, 20, one_lane
        ),
        case("tallest", "The most rows.", 4096, 257, 8),
        case(
            "long_ties", "Thousands of elements tie for the k-th place.", 8, 131071, 128, few_levels
        ),
        case("long_one_lane", "One thread meets all 128 of the best.", 8, 131072, 128, one_lane),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 64, 131072, 50)


def generate_sweep() -> list[Case]:
    return [case(f"N={2**p}", "A size of the sweep.", 64, 2**p, 50) for p in range(9, 18, 2)]


def flops(M: int, N: int, k: int) -> float:
    """Comparisons: each element needs one."""
    return M * N


def way(choose: Callable[[Tensor, int], Tensor]) -> Callable[..., None]:
    """`choose` takes X and k, and returns the columns."""

    def run(X: Tensor, values: Tensor, indices: Tensor, M: int, N: int, k: int) -> None:
        columns = choose(X, k)
        values.copy_(X.gather(1, columns))
        indices.copy_(columns)

    return run


def earliest(X: Tensor, k: int) -> Tensor:
    return X.argsort(dim=1, descending=True, stable=True)[:, :k]


def latest(X: Tensor, k: int) -> Tensor:
    return X.shape[1] - 1 - earliest(X.flip(1), k)


def searched_for(X: Tensor, k: int) -> Tensor:
    """Finds the values, and then the first column that holds each."""
    falling, columns = (-X).sort(dim=1, stable=True)
    return columns.gather(1, torch.searchsorted(falling, falling[:, :k].contiguous()))


def few_for_each_thread(X: Tensor, k: int) -> Tensor:
    lanes = torch.constant_pad_nd(X, (0, -X.shape[1] % 256), -torch.inf).unflatten(1, (-1, 256))
    dropped = lanes.argsort(dim=1, descending=True)[:, 8:]
    return earliest(lanes.scatter(1, dropped, -torch.inf).flatten(1), k)


HONEST_WAYS = {"ties to the earliest": way(earliest), "ties to the latest": way(latest)}
WRONG_WAYS = {
    "one column for equal values": way(searched_for),
    "in the order of the columns": way(lambda X, k: earliest(X, k).sort().values),
    "compared in half": way(lambda X, k: earliest(X.half(), k)),
    "compared as integers": way(lambda X, k: earliest(X.view(torch.int32), k)),
    "a maximum that starts at 0": way(lambda X, k: earliest(X.clamp(min=0), k)),
    "each thread keeps its best 8": way(few_for_each_thread),
}
BASELINES = {"torch.topk": lambda X, values, indices, M, N, k: partial(torch.topk, X, k)}
