"""Turns the backward methods into a challenge's ways, baselines and measures."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from reference import faults, pytorch
from reference.arithmetic import (
    HALF_OPERANDS,
    HALF_SUMS,
    PLAIN,
    SEQUENTIAL,
    TF32,
    THREE_TF32,
    Arithmetic,
)
from reference.backward import dense_backward, tiled_backward
from reference.faults import Method, Misreading
from reference.forward import dense
from reference.problem import Attention, Gradients, Result
from reference.ways import Pose, Solver, Ways, as_baselines, score_range, tile_size


@dataclass(frozen=True)
class Backward:
    attention: Attention
    dO: Tensor
    given: Result | None = None
    """The forward pass's results, where they are inputs of the challenge."""

    def saved(self, arithmetic: Arithmetic = PLAIN) -> Result:
        return self.given or dense(self.attention, arithmetic)


def _from_saved(task: Backward, arithmetic: Arithmetic = PLAIN) -> Gradients:
    return tiled_backward(task.attention, task.dO, task.saved(arithmetic), arithmetic=arithmetic)


def _in_tiles(task: Backward) -> Gradients:
    problem = task.attention
    keys, rows = tile_size(problem.N, most=12), tile_size(problem.M, 32, most=6)
    return tiled_backward(problem, task.dO, task.saved(), keys, rows)


def _by_autograd(task: Backward) -> list[Tensor]:
    gradients = pytorch.sdpa_backward_baseline(task.attention, task.dO, forward_is_timed=True)()
    return [gradient[0] for gradient in gradients]


def misread(misreadings: Mapping[str, Misreading]) -> dict[str, Solver[Backward]]:
    def solve(misreading: Misreading, task: Backward) -> Gradients | None:
        other = misreading(task.attention)
        return None if other is None else _from_saved(replace(task, attention=other))

    return {name: partial(solve, misreading) for name, misreading in misreadings.items()}


def after(forward: Method) -> Solver[Backward]:
    """A correct backward pass that follows a faulty forward one."""
    return lambda task: _from_saved(replace(task, given=forward(task.attention)))


def _without_delta(task: Backward) -> Gradients:
    saved = task.saved()
    return _from_saved(replace(task, given=saved._replace(O=torch.zeros_like(saved.O))))


def _without_l(task: Backward) -> Gradients:
    saved = task.saved()
    return _from_saved(replace(task, given=saved._replace(l=torch.ones_like(saved.l))))


def _unscaled_dK(task: Backward) -> Gradients:
    gradients = _from_saved(task)
    return gradients._replace(dK=gradients.dK / task.attention.scale)


HONEST: dict[str, Solver[Backward]] = {
    "dense": lambda task: dense_backward(task.attention, task.dO),
    "tiled": _in_tiles,
    "sequential sums": partial(_from_saved, arithmetic=SEQUENTIAL),
    "3×TF32 products": partial(_from_saved, arithmetic=THREE_TF32),
    "torch's SDPA and autograd": _by_autograd,
}
WRONG: dict[str, Solver[Backward]] = {
    "TF32 products": partial(_from_saved, arithmetic=TF32),
    "half products": partial(_from_saved, arithmetic=HALF_OPERANDS),
    "a half accumulator": partial(_from_saved, arithmetic=HALF_SUMS),
    "dS without its row term": _without_delta,
    "P not divided by l": _without_l,
    "dK without the scale": _unscaled_dK,
    **misread(faults.MISREADINGS),
}


def baselines(pose: Pose[Backward]) -> Ways:
    def sdpa(task: Backward) -> pytorch.Timed:
        return pytorch.sdpa_backward_baseline(task.attention, task.dO, task.given is None)

    def plain(task: Backward) -> pytorch.Timed:
        return pytorch.dense_backward_baseline(task.attention, task.dO)

    return as_baselines(pose, {"SDPA": sdpa, "dense": plain})


def measures(pose: Pose[Backward]) -> Ways:
    return {"scores": lambda *arguments: score_range(pose(*arguments)[0].attention)}
