"""Equal operands round equally, so a later sum adds their errors instead of averaging them.

Adding a product to a partial sum errs by the product's remainder modulo that sum's ulp, whatever
else the sum holds. So two dot products with one vector in common share the error of every
coordinate in which their other vectors agree, and agreeing means to within about that ulp.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce

import torch
from torch import Tensor

from judge.budget.boxes import runs
from judge.budget.estimate import Estimate
from judge.budget.operand import Operand
from judge.budget.precision import UNIT, finite
from judge.budget.step import Step

PAIRS = 8
"""Pairs of coordinates that are sampled. Single ones would agree by chance: half has only a few
thousand common values."""

SPAN = 256
"""The samples come from this many leading coordinates."""

NOTABLE = 2.0
"""Counts that stay under this change a deviation by less than √2, and are dropped."""

CHANCE = 4.0
"""Deviations of a likeness that is put down to chance. The squared cosine of two random vectors of
d coordinates deviates by √2/d, so the sum of n of them by √(2n)/d."""


def count_repeats(step: Step, operand: Operand, axis: int, other: Operand) -> Tensor | None:
    """For each row (axis -2) or column (axis -1) of a batch of matrices, how many will have its
    error when they are multiplied by `other`. The answer broadcasts to the product."""
    along = -3 - axis
    batch, count, length = operand.shape[0], operand.shape[axis], operand.shape[along]
    # The rows of a large derived matrix, such as softmax weights, would cost a pass to sample.
    if count <= NOTABLE or not batch * length or (operand.history.summed and length > SPAN):
        return None
    span = range(min(length, SPAN))
    # A partial sum can be many times its terms; a narrow type has merged its own neighbours.
    resolution = 2 * max(operand.history.unit, UNIT * len(span))
    counts = torch.empty(batch, count, dtype=torch.float64, device=step.device)
    for matrices in runs(range(batch), step.block // (count * len(span))):

        def blocks(matrices: range = matrices) -> Iterator[Tensor]:
            for run in runs(range(count), step.block // len(span)):
                box = (matrices, run, span) if axis == -2 else (matrices, span, run)
                yield operand.read(box, {}).value.double().movedim(along, -1)

        # Several blocks are read again at each pass, so that only one is held.
        passes = [*blocks()].__iter__ if count * len(span) <= step.block else blocks
        found = _count_equal(torch.cat([_fingerprints(v, resolution) for v in passes()], 1))
        if not other.history.summed:
            found = torch.maximum(found, _count_alike(passes, count, len(span)))
        counts[matrices.start : matrices.stop] = found
    return counts.unsqueeze(along) if counts.amax().item() >= NOTABLE else None


def _count_alike(blocks: Callable[[], Iterator[Tensor]], count: int, length: int) -> Tensor:
    """Some errors vary smoothly with the vector k: δ·k, where δ is the rounding of a query to a
    narrow type, and the bias of a tensor core's truncation.

    Those are correlated as k and k′ point the same way, which takes only a cluster, not equality.
    So k counts Σ cos²(k, k′), about the mean, which is kᵀ·C·k over the
    squared lengths, with C = Σk′·k′ᵀ. Independent coordinates give just C's diagonal, so the rest
    of C is what is beyond chance. Vectors of zeros, as padding is, do not count toward the usual
    length of the others: a few among many zeros would each seem to be many.
    """
    mean = reduce(torch.add, (v.sum(1, keepdim=True) for v in blocks())) / count
    moments = reduce(torch.add, (torch.bmm(c.mT, c) for c in (v - mean for v in blocks())))
    diagonal = moments.diagonal(dim1=1, dim2=2)
    total = diagonal.sum(1, keepdim=True)
    diagonal.zero_()

    def form(centred: Tensor) -> Tensor:
        return (torch.bmm(centred, moments) * centred).sum(2) / (centred * centred).sum(2)

    pieces = [(form(v - mean), v.any(2)) for v in blocks()]
    forms, present = (torch.cat(each, 1) for each in zip(*pieces, strict=True))
    peers = torch.where(present, present.sum(1, keepdim=True), count)
    return finite(forms * peers / total) - CHANCE * math.sqrt(2 * count) / length


def _fingerprints(vectors: Tensor, resolution: float) -> Tensor:
    """One number for each sampled pair, which is equal where both coordinates nearly are."""
    stride = max(2, vectors.shape[-1] // PAIRS)
    sample = vectors.unfold(-1, min(2, vectors.shape[-1]), stride)[..., :PAIRS, :]
    # Veltkamp's splitting keeps the leading bits: s − (s − x) with s = x·(2ᵇ + 1) drops the last b.
    scaled = sample * (2.0 ** (52 + math.ceil(math.log2(resolution))) + 1)
    coarse = scaled - (scaled - sample)
    return (coarse[..., 0] * math.pi).add_(coarse[..., -1])


def _count_equal(prints: Tensor) -> Tensor:
    prints = prints.mT.contiguous()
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
