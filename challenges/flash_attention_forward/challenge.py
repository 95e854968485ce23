"""FlashAttention's forward pass: the output, and the row statistics that the backward one needs."""

import math
from typing import Any

import torch
from torch import Tensor

from judge import Case
from reference import flash, ways
from reference.flash import Kind, case
from reference.forward import dense
from reference.inputs import literal
from reference.problem import Attention, Result


def reference_impl(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    O: Tensor,
    l: Tensor,
    m: Tensor,
    H: int,
    M: int,
    N: int,
    d: int,
    scale: float,
    mask: int,
    extent: int,
) -> None:
    scores = flash.hide(Q @ K.transpose(-1, -2) * scale, mask, extent)
    highest = scores.amax(dim=-1, keepdim=True)
    O.copy_(torch.softmax(scores, dim=-1) @ V)
    l.copy_(torch.exp(scores - highest).sum(dim=-1))
    m.copy_(highest.squeeze(-1))


def generate_example_test() -> Case:
    identity = [[[1, 0], [0, 1]]]
    inputs = literal(Q=identity, K=identity, V=[[[1, 2], [3, 4]]])
    reason = "Each row's scores are 1 and 0, so m = 1 and l = 1 + 1/e."
    return case("example", reason, 2, 2, inputs, Kind.NONE, H=1, scale=1)


def generate_functional_test() -> list[Case]:
    longest = case(
        "longest", "A window over the longest sequence.", 8192, 128, mask=Kind.WINDOW, H=1
    )
    return [*flash.functional_cases(), longest]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 2048, 64, H=16)


def generate_sweep() -> list[Case]:
    return [
        case(f"N={N}", "A size of the sweep.", N, 64, H=16) for N in (512, 1024, 2048, 4096, 8192)
    ]


def flops(H: int, M: int, N: int, d: int, scale: float, mask: int, extent: int) -> float:
    return 4 * H * flash.visible_pairs(M, N, mask, extent) * d


def pose(
    Q: Tensor, K: Tensor, V: Tensor, O: Tensor, l: Tensor, m: Tensor, *scalars: Any
) -> ways.Posed:
    return flash.problem(Q, K, V, *scalars[-3:]), [O, l, m]


def maximum_in_base_two(problem: Attention) -> Result:
    """A kernel that uses exp2 keeps m·log₂e, and must convert it back."""
    result = dense(problem)
    return result._replace(m=result.m / math.log(2))


def log_sum_exp_for_l(problem: Attention) -> Result:
    result = dense(problem)
    return result._replace(l=result.m + result.l.log())


HONEST_WAYS = ways.as_ways(pose, ways.HONEST)
WRONG_WAYS = {
    **ways.wrong_ways(
        pose,
        ways.WRONG_MASKS,
        {"m left in base 2": maximum_in_base_two, "l as a log-sum-exp": log_sum_exp_for_l},
    ),
    "the scale ignored": ways.with_scalars(
        pose, lambda H, M, N, d, scale, *mask: (H, M, N, d, d**-0.5, *mask)
    ),
}
BASELINES = ways.baselines(pose)
MEASURES = ways.measures(pose)
