"""Attention with sinks: each query sees the first few keys, and a window of recent ones."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from judge import Case
from reference import cases, masks, ways
from reference.forward import dense
from reference.inputs import NORMAL, UNIT_UNIFORM, Family, dominant_key, literal
from reference.problem import Attention


def reference_impl(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    output: Tensor,
    M: int,
    d: int,
    num_sinks: int,
    window_size: int,
) -> None:
    i, j = masks.positions(M, M, Q.device)
    visible = (j <= i) & ((j < num_sinks) | (j > i - window_size))
    scores = (Q @ K.T / d**0.5).masked_fill(~visible, -torch.inf)
    output.copy_(torch.softmax(scores, dim=-1) @ V)


def case(
    name: str,
    reason: str,
    M: int,
    d: int,
    inputs: Family = NORMAL,
    sinks: int = 3,
    window: int | None = None,
) -> Case:
    sizes = {"M": M, "d": d, "num_sinks": min(sinks, M), "window_size": window or M // 3 + 1}
    return Case(name, reason, sizes, inputs)


def generate_example_test() -> Case:
    inputs = literal(
        Q=[[1, 0], [0, 1], [1, 1], [1, -1]],
        K=[[1, 0], [0, 1], [-1, 1], [1, 1]],
        V=[[1, 2], [3, 4], [5, 6], [7, 8]],
    )
    reason = "The last row sees the sink, key 0, and its window, keys 2 and 3, but not key 1."
    return case("example", reason, 4, 2, inputs, sinks=1, window=2)


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.ROWS, cases.MORE_ROWS, cases.HEAD_DIMS, cases.MORE_HEAD_DIMS[:1]),
        case("window_of_one", "Each row sees 16 sinks and itself.", 70, 8, sinks=16, window=1),
        case("whole_window", "The window holds the sinks too: each counts once.", 40, 8, window=40),
        case(
            "dominant_sink",
            "The first key takes most of the weight, tiles away from a window of exactly 32.",
            100,
            8,
            dominant_key(at=0, lead=5),
            sinks=1,
            window=32,
        ),
        *cases.cases(case, [cases.widest(128), cases.hidden_giant()]),
        *cases.cases(case, cases.VALUES, cases.MORE_VALUES, cases.EXTREMES, cases.long(128)),
        case("largest", "Every size is at its upper limit.", 10000, 128, sinks=16, window=10000),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 5000, 128, UNIT_UNIFORM, sinks=4, window=1024)


def generate_sweep() -> list[Case]:
    return [
        case(f"M={M}", "A size of the sweep.", M, 128, UNIT_UNIFORM, sinks=4, window=1024)
        for M in (1024, 2048, 5000, 10000)
    ]


def flops(M: int, d: int, num_sinks: int, window_size: int) -> float:
    return 4 * masks.causal_pairs(M, num_sinks + window_size) * d


def pose(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    output: Tensor,
    M: int,
    d: int,
    num_sinks: int,
    window_size: int,
) -> ways.Posed:
    mask = masks.window(window_size, num_sinks)
    return Attention(Q[None], K[None], V[None], mask), [output[None]]


def sinks_counted_twice(*arguments: Any) -> None:
    """One loop over the sinks and one over the window, with no care for where they overlap."""
    problem, (output,) = pose(*arguments)
    num_sinks, window_size = arguments[-2:]
    twice = replace(problem, bias=lambda i, j: ((j < num_sinks) & (j > i - window_size)).log1p())
    output.copy_(dense(twice).O)


HONEST_WAYS = ways.honest_ways(pose)
WRONG_WAYS = {
    **ways.wrong_ways(pose, ways.WRONG_MASKS),
    "a missing sink": ways.with_scalars(pose, lambda M, d, s, w: (M, d, s - 1, w)),
    "a window one key too wide": ways.with_scalars(pose, lambda M, d, s, w: (M, d, s, w + 1)),
    "sinks counted twice": sinks_counted_twice,
}
BASELINES = ways.baselines(pose)
MEASURES = ways.measures(pose)
