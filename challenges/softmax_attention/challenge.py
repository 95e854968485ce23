"""Softmax attention: M queries, each over all N keys."""

import torch
from torch import Tensor

from judge import Case
from reference import cases, ways
from reference.inputs import NORMAL, Family, literal
from reference.problem import Attention


def reference_impl(Q: Tensor, K: Tensor, V: Tensor, output: Tensor, M: int, N: int, d: int) -> None:
    output.copy_(torch.softmax(Q @ K.T / d**0.5, dim=-1) @ V)


def case(name: str, reason: str, N: int, d: int, inputs: Family = NORMAL, M: int = 0) -> Case:
    return Case(name, reason, {"M": M or cases.other_length(N), "N": N, "d": d}, inputs)


def generate_example_test() -> Case:
    inputs = literal(Q=[[1, 0], [0, 0]], K=[[1, 0], [0, 1], [-1, 1]], V=[[1, 2], [3, 4], [5, 6]])
    return case(
        "example", "The second query is zero, so it takes the mean of V.", 3, 2, inputs, M=2
    )


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.essential(widest_d=128, timed_d=128)),
        case("more_queries", "More queries than keys: M and N cannot be swapped.", 3, 33, M=65),
        case(
            "most_queries",
            "M is too large for grid.y, and M·N is at its limit.",
            1000,
            16,
            M=100000,
        ),
        case("most_keys", "A row's scores do not fit in shared memory.", 100000, 128, M=33),
        case("long_constant_v", "100,000 weights must sum to 1.", 100000, 8, cases.CONSTANT_V, M=9),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 256, 128, M=512)


def generate_sweep() -> list[Case]:
    return [
        case(f"M={M}", "A size of the sweep.", M // 2, 128, M=M)
        for M in (512, 1024, 2048, 4096, 8192)
    ]


def flops(M: int, N: int, d: int) -> float:
    return 4 * M * N * d


def pose(Q: Tensor, K: Tensor, V: Tensor, output: Tensor, *sizes: int) -> ways.Posed:
    return Attention(Q[None], K[None], V[None]), [output[None]]


HONEST_WAYS = ways.honest_ways(pose)
WRONG_WAYS = ways.wrong_ways(pose, ways.WRONG_LENGTH)
BASELINES = ways.baselines(pose)
MEASURES = ways.measures(pose)
