"""Sliding-window attention: each query sees the keys within a fixed distance, on both sides."""

import torch
from torch import Tensor

from judge import Case
from reference import cases, faults, masks, ways
from reference.inputs import NORMAL, Family, literal
from reference.problem import Attention


def reference_impl(
    Q: Tensor, K: Tensor, V: Tensor, output: Tensor, M: int, d: int, window_size: int
) -> None:
    i, j = masks.positions(M, M, Q.device)
    scores = (Q @ K.T / d**0.5).masked_fill((i - j).abs() > window_size, -torch.inf)
    output.copy_(torch.softmax(scores, dim=-1) @ V)


def case(name: str, reason: str, M: int, d: int, inputs: Family = NORMAL, window: int = 0) -> Case:
    return Case(
        name, reason, {"M": M, "d": d, "window_size": window or min(M // 5 + 1, 32)}, inputs
    )


def generate_example_test() -> Case:
    inputs = literal(
        Q=[[1, 0], [0, 1], [1, 1]], K=[[1, 0], [0, 1], [-1, 1]], V=[[1, 2], [3, 4], [5, 6]]
    )
    return case("example", "Only the middle row sees all three keys.", 3, 2, inputs, window=1)


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.essential(widest_d=128, timed_d=64)),
        case("wide_window", "The window overhangs both ends of the sequence.", 5, 33, window=32),
        case(*cases.hidden_giant(seen_by=2), window=1),
        case("largest", "Every size is at its upper limit.", 10000, 128),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 5000, 64, window=16)


def generate_sweep() -> list[Case]:
    return [
        case(f"M={M}", "A size of the sweep.", M, 64, window=16) for M in (1024, 2048, 5000, 10000)
    ]


def flops(M: int, d: int, window_size: int) -> float:
    return 4 * (2 * masks.causal_pairs(M, window_size + 1) - M) * d


def pose(
    Q: Tensor, K: Tensor, V: Tensor, output: Tensor, M: int, d: int, window_size: int
) -> ways.Posed:
    return Attention(Q[None], K[None], V[None], masks.neighbours(window_size)), [output[None]]


HONEST_WAYS = ways.honest_ways(pose)
WRONG_WAYS = {
    **ways.wrong_ways(
        pose,
        ways.WRONG_MASKS,
        ways.misread(
            {"a window on one side": faults.remasked(lambda sees, i, j: sees(i, j) & (j <= i))}
        ),
    ),
    "an exclusive bound": ways.with_scalars(pose, lambda M, d, size: (M, d, size - 1)),
}
BASELINES = ways.baselines(pose)
MEASURES = ways.measures(pose)
