"""Turns the forward methods into a challenge's ways, baselines and measures.

A challenge supplies `pose`: from its own arguments to the problem and views of its outputs, both
in the layout of `Attention`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from reference import faults, pytorch
from reference.arithmetic import HALF_OPERANDS, TF32, THREE_TF32
from reference.faults import Method, Misreading
from reference.forward import dense, sequential, split_keys, tiled
from reference.problem import Attention, Result

Problem = TypeVar("Problem")
Pose = Callable[..., tuple[Problem, Sequence[Tensor]]]
Posed = tuple[Attention, Sequence[Tensor]]
Solver = Callable[[Problem], Sequence[Tensor] | None]
Ways = dict[str, Callable[..., Any]]

MOST_TILES = 48
"""Tiles grow with the problem, so that a way's loop in Python stays short."""


def _run(pose: Pose[Problem], solver: Solver[Problem], *arguments: Any) -> Any:
    """Results beyond the challenge's outputs (l and m, for most) are dropped."""
    problem, outputs = pose(*arguments)
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")  # Ways that want TF32 round by themselves.
    try:
        results = solver(problem)
    finally:
        torch.set_float32_matmul_precision(precision)
    if results is None:
        return NotImplemented
    for output, result in zip(outputs, results[: len(outputs)], strict=True):
        output.copy_(result)
    return None


def as_ways(pose: Pose[Problem], solvers: Mapping[str, Solver[Problem]]) -> Ways:
    return {name: partial(_run, pose, solver) for name, solver in solvers.items()}


def as_baselines(pose: Pose[Problem], preparers: Mapping[str, Callable[[Problem], Any]]) -> Ways:
    def baseline(prepare: Callable[[Problem], Any], *arguments: Any) -> Any:
        return prepare(pose(*arguments)[0])

    return {name: partial(baseline, prepare) for name, prepare in preparers.items()}


def tile_size(length: int, smallest: int = 16, most: int = MOST_TILES) -> int:
    return max(smallest, -(-length // most))


def misread(misreadings: Mapping[str, Misreading]) -> dict[str, Method]:
    def solve(misreading: Misreading, problem: Attention) -> Result | None:
        other = misreading(problem)
        return None if other is None else dense(other)

    return {name: partial(solve, misreading) for name, misreading in misreadings.items()}


HONEST: dict[str, Solver[Attention]] = {
    "dense": dense,
    "tiled, with an online softmax": lambda p: tiled(p, tile_size(p.N)),
    "split keys": lambda p: split_keys(p, 7),
    "sequential sums": sequential,
    "3×TF32 products": partial(dense, arithmetic=THREE_TF32),
}
HONEST_IN_HALF: dict[str, Solver[Attention]] = {
    "tiled, with half operands": lambda p: tiled(p, tile_size(p.N), arithmetic=HALF_OPERANDS),
    "split keys, with half operands": lambda p: split_keys(p, 7, HALF_OPERANDS),
    "dense, in float32": dense,
    "sequential sums": sequential,
}
SDPA: dict[str, Solver[Attention]] = {"torch's SDPA": lambda p: [pytorch.sdpa(p)]}

WRONG_AT_ANY_PRECISION: dict[str, Method] = {
    "a half accumulator": faults.half_accumulator,
    "no maximum subtracted": faults.no_maximum,
    "a maximum that starts at 0": faults.maximum_from(0),
    "a merge without rescaling": faults.merge_without_rescaling,
}
WRONG: dict[str, Method] = {
    "TF32 products": partial(dense, arithmetic=TF32),
    "half products": partial(dense, arithmetic=HALF_OPERANDS),
    **WRONG_AT_ANY_PRECISION,
    "a maximum that starts at -50000": faults.maximum_from(-50000),
    **misread(faults.MISREADINGS),
}
WRONG_MASKS: dict[str, Method] = {
    **misread(faults.MASK_MISREADINGS),
    **misread({"a mask off by one from row 96 on": faults.off_by_one_from_row_96}),
    **misread({"a mask of -10000": faults.finite_mask}),
    "a mask applied after the maximum": faults.mask_after_maximum,
}
WRONG_GROUPS: dict[str, Method] = {"interleaved KV heads": faults.interleaved_heads}
WRONG_WIDTH = misread({"a head dimension cut to 128": faults.first_columns_only(128)})
WRONG_LENGTH = misread({"M in place of N": faults.as_many_keys_as_queries})
WRONG_LAYOUT = misread({"heads taken as outermost": faults.heads_outermost})
WRONG_IN_HALF: dict[str, Method] = {
    **WRONG_AT_ANY_PRECISION,
    "a mask applied after the maximum": faults.mask_after_maximum,
    **misread(
        {
            **faults.MASK_MISREADINGS,
            "a scale of 1/√(d + 1)": faults.wrong_scale(1),
            "a dropped ragged tile": faults.dropped_ragged_tile,
            "a bias off by one": faults.rebiased(lambda i, j: (i + 1, j)),
            "a bias by tile-local index": faults.tile_local_bias,
        }
    ),
}


def honest_ways(pose: Pose[Attention]) -> Ways:
    return as_ways(pose, HONEST | SDPA)


def wrong_ways(pose: Pose[Attention], *more: Mapping[str, Method]) -> Ways:
    """The faults open to any float32 attention, and those in `more`."""
    return as_ways(pose, {name: way for ways in (WRONG, *more) for name, way in ways.items()})


def misposed(wrong_pose: Pose[Attention]) -> Callable[..., Any]:
    """The way that computes correctly, but reads its arguments wrongly."""
    return partial(_run, wrong_pose, dense)


def with_scalars(pose: Pose[Attention], wrong: Callable[..., Sequence[Any]]) -> Callable[..., Any]:
    """The way that takes `wrong(*scalars)` for the scalars."""

    def wrong_pose(*arguments: Any) -> Posed:
        tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
        return pose(*tensors, *wrong(*arguments[len(tensors) :]))

    return misposed(wrong_pose)


def baselines(pose: Pose[Attention]) -> Ways:
    return as_baselines(pose, {"SDPA": pytorch.sdpa_baseline, "dense": pytorch.dense_baseline})


def score_range(problem: Attention) -> Tensor:
    """The lowest and the highest score of a visible pair."""
    extremes = [
        torch.stack([s.masked_fill(s == -torch.inf, torch.inf).min(), s.max()])
        for s in map(Attention.scores, problem.row_blocks())
    ]
    return torch.stack(tuple(torch.cat(extremes).aminmax()))


def measures(pose: Pose[Attention]) -> Ways:
    return {"scores": lambda *arguments: score_range(pose(*arguments)[0])}
