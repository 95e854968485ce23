"""Causal attention: each query sees its own key and those before it."""

import torch
from torch import Tensor

from judge import Case
from reference import cases, masks, ways
from reference.inputs import NORMAL, UNIT_UNIFORM, Family, literal
from reference.problem import Attention


def reference_impl(Q: Tensor, K: Tensor, V: Tensor, output: Tensor, M: int, d: int) -> None:
    i, j = masks.positions(M, M, Q.device)
    scores = (Q @ K.T / d**0.5).masked_fill(j > i, -torch.inf)
    output.copy_(torch.softmax(scores, dim=-1) @ V)


def case(name: str, reason: str, M: int, d: int, inputs: Family = NORMAL) -> Case:
    return Case(name, reason, {"M": M, "d": d}, inputs)


def generate_example_test() -> Case:
    inputs = literal(
        Q=[[1, 0], [0, 1], [1, 1]], K=[[1, 0], [0, 1], [-1, 1]], V=[[1, 2], [3, 4], [5, 6]]
    )
    return case("example", "The first row sees one key, so it copies V's first row.", 3, 2, inputs)


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.ROWS, cases.MORE_ROWS, cases.HEAD_DIMS, cases.MORE_HEAD_DIMS),
        *cases.cases(case, [cases.widest(128), cases.hidden_giant()]),
        *cases.cases(case, cases.VALUES, cases.MORE_VALUES, cases.EXTREMES, cases.long(128)),
        case("largest", "Both sizes are at their upper limits.", 10000, 128),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 5000, 128, UNIT_UNIFORM)


def generate_sweep() -> list[Case]:
    return [
        case(f"M={M}", "A size of the sweep.", M, 128, UNIT_UNIFORM)
        for M in (512, 1024, 2048, 5000, 10000)
    ]


def flops(M: int, d: int) -> float:
    return 4 * masks.causal_pairs(M) * d


def pose(Q: Tensor, K: Tensor, V: Tensor, output: Tensor, *sizes: int) -> ways.Posed:
    return Attention(Q[None], K[None], V[None], masks.causal), [output[None]]


HONEST_WAYS = ways.honest_ways(pose)
WRONG_WAYS = ways.wrong_ways(pose, ways.WRONG_MASKS)
BASELINES = ways.baselines(pose)
MEASURES = ways.measures(pose)
