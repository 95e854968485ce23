"""Multi-head attention: each head is a block of columns."""

from dataclasses import replace

import torch
from torch import Tensor

from judge import Case
from reference import cases, ways
from reference.inputs import NORMAL, Family, heads_inside, literal
from reference.problem import Attention


def reference_impl(
    Q: Tensor, K: Tensor, V: Tensor, output: Tensor, N: int, d_model: int, h: int
) -> None:
    d = d_model // h
    q, k, v = (x.reshape(N, h, d).transpose(0, 1) for x in (Q, K, V))
    heads = torch.softmax(q @ k.transpose(-1, -2) / d**0.5, dim=-1) @ v
    output.copy_(heads.transpose(0, 1).reshape(N, d_model))


def case(name: str, reason: str, N: int, d: int, inputs: Family = NORMAL, h: int = 2) -> Case:
    if N == 1:
        h, d = 1, 2
    return Case(name, reason, {"N": N, "d_model": h * d, "h": h}, heads_inside(inputs, "h"))


def generate_example_test() -> Case:
    inputs = literal(
        Q=[[1, 0, 0, 0], [0, 1, 2, 0]],
        K=[[1, 0, 1, 0], [0, 1, 0, 1]],
        V=[[1, 2, 3, 4], [5, 6, 7, 8]],
    )
    return Case("example", "Two heads of two columns each.", {"N": 2, "d_model": 4, "h": 2}, inputs)


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.ROWS, [cases.OVER_256], cases.HEAD_DIMS),
        case("odd_heads", "Five heads of three columns: no head starts on a vector.", 19, 3, h=5),
        case("widest_head", "One head takes all 1024 columns.", 9, 1024, h=1),
        case(
            "most_heads", "1024 heads of one column, and too many rows for grid.y.", 65, 1, h=1024
        ),
        *cases.cases(case, cases.VALUES, cases.EXTREMES, cases.long(64)),
        case("longest", "N and h·N² are at their limits.", 10000, 32, h=1),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 1024, 64, h=16)


def generate_sweep() -> list[Case]:
    return [case(f"N={N}", "A size of the sweep.", N, 64, h=16) for N in (256, 512, 1024, 2048)]


def flops(N: int, d_model: int, h: int) -> float:
    return 4 * N * N * d_model


def pose(
    Q: Tensor, K: Tensor, V: Tensor, output: Tensor, N: int, d_model: int, h: int
) -> ways.Posed:
    q, k, v, out = (x.view(N, h, -1).transpose(0, 1) for x in (Q, K, V, output))
    return Attention(q, k, v), [out]


def scaled_by_d_model(problem: Attention) -> Attention:
    return replace(problem, stated_scale=(len(problem.Q) * problem.d) ** -0.5)


HONEST_WAYS = ways.honest_ways(pose)
WRONG_WAYS = ways.wrong_ways(
    pose,
    ways.WRONG_WIDTH,
    ways.WRONG_LAYOUT,
    ways.misread({"a scale of 1/√d_model": scaled_by_d_model}),
)
BASELINES = ways.baselines(pose)
MEASURES = ways.measures(pose)
