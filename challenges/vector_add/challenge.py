"""Vector addition: the first kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge import Case, uniform

UNIT = uniform(-1, 1)


def reference_impl(A: Tensor, B: Tensor, C: Tensor, N: int) -> None:
    C.copy_(A + B)


def case(name: str, reason: str, N: int, A: Any = UNIT, B: Any = UNIT) -> Case:
    return Case(name, reason, {"N": N}, {"A": A, "B": B})


def generate_example_test() -> Case:
    return case("example", "Five elements.", 5, [1, 2, 3, 4, 5], [10, 20, -3, 0.5, 0])


def generate_functional_test() -> list[Case]:
    large = uniform(-1e6, 1e6)
    return [
        case("smallest", "One element: every other thread must do nothing.", 1),
        case("ragged", "The last block is partly empty, and 3 elements follow the last 4.", 1027),
        case("large_values", "The values are beyond the range of half.", 100, large, large),
        case("many_blocks", "A grid of a fixed size needs a loop to reach the end.", 100003),
        case("past_a_float", "N rounds down as a float, so ceil(N / 256.0f) is short.", 2**24 + 1),
        case("longest", "More than 65,535 blocks of 256 threads cover.", 2**25),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 2**24)


def generate_sweep() -> list[Case]:
    return [case(f"N={2**k}", "A size of the sweep.", 2**k) for k in range(16, 25, 2)]


def flops(N: int) -> float:
    return N


def in_double(A: Tensor, B: Tensor, C: Tensor, N: int) -> None:
    C.copy_(A.double() + B.double())


def stopping_at(end: Callable[[int], int]) -> Callable[..., None]:
    def way(A: Tensor, B: Tensor, C: Tensor, N: int) -> None:
        C.copy_(A + B)
        C[end(N) :] = 0

    return way


HONEST_WAYS = {"in double, rounded once": in_double}
WRONG_WAYS = {
    "whole float4s only": stopping_at(lambda N: N // 4 * 4),
    "whole blocks only": stopping_at(lambda N: N // 256 * 256),
    "256 blocks and no loop": stopping_at(lambda N: 256 * 256),
}
BASELINES = {"torch.add": lambda A, B, C, N: partial(torch.add, A, B, out=C)}
