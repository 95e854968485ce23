"""Attention with linear biases: each score gains alpha times the distance from key to query."""

import torch
from torch import Tensor

from judge import Case
from reference import cases, faults, masks, ways
from reference.inputs import NORMAL, Family, literal
from reference.problem import Attention


def reference_impl(
    Q: Tensor, K: Tensor, V: Tensor, output: Tensor, M: int, N: int, d: int, alpha: float
) -> None:
    i, j = masks.positions(M, N, Q.device)
    scores = Q @ K.T / d**0.5 + alpha * (i - j).to(Q.dtype)
    output.copy_(torch.softmax(scores, dim=-1) @ V)


def case(
    name: str,
    reason: str,
    N: int,
    d: int,
    inputs: Family = NORMAL,
    M: int = 0,
    alpha: float | None = None,
) -> Case:
    """By default the bias spans only 1 over all the keys, so that each of them still counts."""
    alpha = (-1) ** N / N if alpha is None else alpha
    return Case(
        name, reason, {"M": M or cases.other_length(N), "N": N, "d": d, "alpha": alpha}, inputs
    )


def generate_example_test() -> Case:
    inputs = literal(Q=[[1, 0], [0, 0]], K=[[1, 0], [0, 1], [-1, 1]], V=[[1, 2], [3, 4], [5, 6]])
    reason = "The second query is zero, so the bias alone weighs its keys."
    return case("example", reason, 3, 2, inputs, M=2, alpha=0.5)


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.essential(widest_d=1024, timed_d=1024)),
        case("no_bias", "alpha is 0, with more queries than keys.", 3, 33, M=65, alpha=0),
        case("steepest_up", "With alpha = 1 the bias alone overflows exp.", 20, 4, M=130, alpha=1),
        case("steepest_down", "With alpha = -1 the bias spans ±2047.", 2048, 33, M=2048, alpha=-1),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 2048, 1024, M=2048, alpha=2**-8)


def generate_sweep() -> list[Case]:
    return [
        case(f"d={d}", "A size of the sweep.", 2048, d, M=2048, alpha=2**-8)
        for d in (64, 128, 256, 512, 1024)
    ]


def flops(M: int, N: int, d: int, alpha: float) -> float:
    return 4 * M * N * d


def pose(
    Q: Tensor, K: Tensor, V: Tensor, output: Tensor, M: int, N: int, d: int, alpha: float
) -> ways.Posed:
    return Attention(Q[None], K[None], V[None], bias=masks.linear_bias(alpha)), [output[None]]


WRONG_BIASES = {
    "a bias of the opposite sign": faults.rebiased(lambda i, j: (j, i)),
    "a bias by absolute distance": faults.rebiased(lambda i, j: (i.maximum(j), i.minimum(j))),
    "a bias by tile-local index": faults.tile_local_bias,
}
HONEST_WAYS = ways.honest_ways(pose)
WRONG_WAYS = {
    **ways.wrong_ways(pose, ways.WRONG_WIDTH, ways.WRONG_LENGTH, ways.misread(WRONG_BIASES)),
    "a bias added before the scale": ways.with_scalars(
        pose, lambda M, N, d, alpha: (M, N, d, alpha / d**0.5)
    ),
}
BASELINES = ways.baselines(pose)
MEASURES = ways.measures(pose)
