"""Attention on bfloat16 tensors: how its kernels round, how they go wrong, and SDPA's back ends."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from judge import normal, uniform
from reference import cases, faults, ways
from reference.arithmetic import Arithmetic
from reference.cases import Probe
from reference.forward import attend, dense, joined, sequential, split_keys, tiled
from reference.inputs import LARGE_MEAN, Shape, independent, ramp
from reference.problem import Attention, Result, tiles
from reference.pytorch import Timed


def rounded(x: Tensor) -> Tensor:
    return x.bfloat16().float()


TENSOR_CORES = Arithmetic(lambda a, b: rounded(a) @ rounded(b))
"""Q, K and V are bfloat16 already, so only the weights change."""
ROUNDED_TOTALS = replace(TENSOR_CORES, row_sums=lambda weights: rounded(weights).sum(-1))


def from_scores(weigh: Callable[[Tensor], Tensor]) -> ways.Solver[Attention]:
    """O alone, with the probabilities that `weigh` makes of the scores."""

    def solve(problem: Attention) -> list[Tensor]:
        blocks = problem.row_blocks()
        return [torch.cat([p.times(weigh(p.scores()), p.V) for p in blocks], dim=1)]

    return solve


def under_a_stale_maximum(scores: Tensor) -> Tensor:
    """A kernel that rescales only now and then rounds weights of which the largest is not 1."""
    weights = torch.exp(scores - scores.amax(-1, keepdim=True) + 5)
    return rounded(weights) / weights.sum(-1, keepdim=True)


def narrow_accumulator(problem: Attention) -> Result:
    """The output so far is kept in bfloat16 from one tile of keys to the next."""

    def online(block: Attention) -> Result:
        first, *others = map(block.keys, tiles(block.N, keys))
        state = attend(first)
        for tile in others:
            step = attend(tile, floor=state.m)
            state = state._replace(weighted=rounded(state.weighted)).rescaled(step.m).plus(step)
        return state.normalised()

    keys = ways.tile_size(problem.N)
    return joined(map(online, problem.row_blocks(problem.rows_at_once(keys))))


HONEST: dict[str, ways.Solver[Attention]] = {
    "tiled, with bfloat16 weights": lambda p: tiled(p, ways.tile_size(p.N), None, TENSOR_CORES),
    "split keys, with totals of rounded weights": lambda p: split_keys(p, 7, ROUNDED_TOTALS),
    "weights rounded once normalised": from_scores(lambda s: rounded(s.softmax(-1))),
    "a stale maximum": from_scores(under_a_stale_maximum),
    "dense, in float32": dense,
    "sequential sums": sequential,
}
WRONG: dict[str, ways.Solver[Attention]] = {
    "a bfloat16 accumulator": narrow_accumulator,
    "scores rounded to bfloat16": from_scores(lambda s: rounded(s).softmax(-1)),
    "operands converted to half": lambda p: dense(replace(p, V=p.V.half().float())),
    "no maximum subtracted": faults.no_maximum,
    "a maximum that starts at 0": faults.maximum_from(0),
    "a maximum that starts at -50000": faults.maximum_from(-50000),
    "a merge without rescaling": faults.merge_without_rescaling,
    **ways.misread(
        {
            "the other head dimension's scale": lambda p: replace(
                p, stated_scale=(64 + 128 - p.d) ** -0.5
            ),
            "a head dimension cut to 64": faults.first_columns_only(64),
        }
    ),
}


def up_then_down(rng: Generator, shape: Shape) -> NDArray[Any]:
    return LARGE_MEAN(rng, shape) * np.copysign(1, -ramp(rng, shape))


VALUES = (
    *(probe for probe in cases.VALUES if probe.name in ("low_scores", "high_scores")),
    *cases.extremes(10000, 60000),
    Probe(
        "sharp_scores",
        "Scores spread over ±100, so the maximum often leaps, and bfloat16 cannot hold them.",
        140,
        64,
        independent(Q=normal(std=30)),
    ),
    Probe(
        "beyond_half",
        "V reaches 10⁶, which bfloat16 holds and half does not.",
        20,
        128,
        independent(V=uniform(-1e6, 1e6)),
    ),
)
RISE_AND_FALL = Probe(
    "rise_and_fall",
    "V is near 1000 and then near -1000, so a long sum cancels and shows what it has rounded away.",
    380,
    64,
    independent(Q=normal(std=0.5), V=up_then_down),
)

BACK_ENDS = {
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "FlashAttention": SDPBackend.FLASH_ATTENTION,
    "memory-efficient": SDPBackend.EFFICIENT_ATTENTION,
}


def if_it_runs(timed: Timed) -> Any:
    """torch says that a kernel does not suit the card or the operands only by failing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            timed()
    except torch.OutOfMemoryError:
        raise
    except RuntimeError:
        return NotImplemented
    return timed


def on_each_back_end(name: str, prepare: Callable[..., Timed]) -> ways.Ways:
    """Baselines from one that calls SDPA. The unfused back end stores every score, so it stands in
    only where no other runs."""

    def fused(back_end: SDPBackend, *arguments: Any) -> Any:
        return if_it_runs(sdpa_kernel(back_end)(prepare(*arguments)))

    def unfused(*arguments: Any) -> Any:
        timed = prepare(*arguments)
        needed = if_it_runs(sdpa_kernel([*BACK_ENDS.values()])(timed)) is NotImplemented
        return sdpa_kernel(SDPBackend.MATH)(timed) if needed else NotImplemented

    named = {f"{name}, {label}": partial(fused, back_end) for label, back_end in BACK_ENDS.items()}
    return {**named, f"{name}, unfused": unfused}
