"""Equal operands round equally, so a later sum adds their errors instead of averaging them.

Adding a product to a partial sum errs by the product's remainder modulo that sum's ulp, whatever
else the sum holds. So two dot products with one vector in common share the error of every
coordinate in which their other vectors agree, and agreeing means to within about that ulp.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from judge.budget.boxes import tiles, whole, within
from judge.budget.estimate import Estimate
from judge.budget.operand import Operand
from judge.budget.precision import UNIT
from judge.budget.step import Step

PAIRS = 8
"""Pairs of coordinates that are sampled. Single ones would agree by chance: half has only a few
thousand common values."""

SPAN = 256
"""The samples come from this many leading coordinates."""

NOTABLE = 2.0
"""Counts that stay under this change a deviation by less than √2, and are dropped."""


def count_repeats(step: Step, operand: Operand, axis: int) -> Tensor | None:
    """For each row (axis -2) or column (axis -1) of a batch of matrices, how many are like it,
    averaged over the sampled coordinates. The answer broadcasts to the matrix product."""
    along = -3 - axis
    batch, vectors, length = operand.shape[0], operand.shape[axis], operand.shape[along]
    # The rows of a large derived matrix, such as softmax weights, would cost a pass to sample.
    if vectors <= NOTABLE or not batch * length or (operand.history.summed and length > SPAN):
        return None
    # A partial sum can be `length` times its terms; a narrow type has merged its own neighbours.
    resolution = 2 * max(operand.history.unit, UNIT * min(length, SPAN))
    sampled = range(min(length, SPAN))
    prints = torch.empty(batch, vectors, min(PAIRS, max(1, len(sampled) // 2)), **_on(step))
    everything = whole((batch, vectors))
    for part in tiles(everything, step.block // len(sampled)):
        box = (*part, sampled) if axis == -2 else (part[0], sampled, part[1])
        values = operand.read(box, {}).value.double().movedim(along, -1)
        prints[within(part, everything)] = _fingerprints(values, prints.shape[-1], resolution)
    counts = torch.empty(batch, vectors, **_on(step))
    for part in tiles(everything, step.block // PAIRS, unsplit=[-1]):
        index = within(part, everything)
        counts[index] = _count_equal(prints[index].transpose(1, 2).contiguous())
    return counts.unsqueeze(along) if counts.amax().item() >= NOTABLE else None


def _on(step: Step) -> dict:
    return {"dtype": torch.float64, "device": step.device}


def _fingerprints(vectors: Tensor, pairs: int, resolution: float) -> Tensor:
    """One number for each sampled pair, which is equal where both coordinates nearly are."""
    stride = max(1, vectors.shape[-1] // pairs)
    sample = vectors.unfold(-1, min(2, stride), stride)[..., :pairs, :]
    # Veltkamp's splitting keeps the leading bits: s − (s − x) with s = x·(2ᵇ + 1) drops the last b.
    scaled = sample * (2.0 ** (52 + math.ceil(math.log2(resolution))) + 1)
    coarse = scaled - (scaled - sample)
    return (coarse[..., 0] * math.pi).add_(coarse[..., -1])


def _count_equal(prints: Tensor) -> Tensor:
    ordered = prints.sort(-1).values
    counts = torch.searchsorted(ordered, prints, right=True) - torch.searchsorted(ordered, prints)
    # A zero adds nothing, and so does not round.
    return torch.where(prints == 0, 1.0, counts.double()).sum(1) / prints.shape[1]


def with_near_neighbours(part: Estimate, axis: int) -> Estimate:
    """Counts as repeats the terms of a sum that lie within half a rounding step of each other.

    In a narrow type that needs no equal operands: all the weights of small scores round to 1, and
    those far under the largest round to 0. A step is √12 deviations. If m terms are that near their
    neighbour, each of them is taken to repeat m times. Of n terms spread over s steps, a share of
    1/s is, which gives n/s² on average: the square of a sawtooth's mean over s periods.
    """
    if part.variance is None:
        return part
    gaps = part.value - part.value.roll(1, axis)
    near = (gaps * gaps < 3 * part.variance).double()
    counts = (near * near.sum(axis, keepdim=True)).clamp_(min=1)
    axes = frozenset([axis])
    if (carried := part.repeats_along(axes)) is not None:
        counts = torch.maximum(counts, carried)
    return replace(part, repeats={axes: counts})
