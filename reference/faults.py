"""The known ways to get attention wrong. Each gives None where it would change nothing.

A misreading solves another problem correctly, so it applies to the gradients as well. The other
faults are in the forward computation itself.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from reference.arithmetic import HALF_SUMS
from reference.forward import Partial, attend, dense, joined
from reference.masks import Mask
from reference.problem import Attention, Result

Misreading = Callable[[Attention], Attention | None]
Method = Callable[[Attention], Result | None]

TILE = 32


def wrong_scale(excess: float) -> Misreading:
    """1/√(d + excess) in place of 1/√d."""
    return lambda p: replace(p, stated_scale=p.scale * (p.d / (p.d + excess)) ** 0.5)


def dropped_ragged_tile(problem: Attention) -> Attention | None:
    """The loop over keys runs N / TILE times."""
    whole, mask = problem.N // TILE * TILE, problem.mask
    if whole in (0, problem.N):
        return None
    return replace(problem, mask=lambda i, j: (j < whole) & mask(i, j) if mask else j < whole)


def remasked(wrong: Callable[[Mask, Tensor, Tensor], Tensor]) -> Misreading:
    def misread(problem: Attention) -> Attention | None:
        if (mask := problem.mask) is None:
            return None
        return replace(problem, mask=lambda i, j: wrong(mask, i, j))

    return misread


one_key_too_many = remasked(lambda mask, i, j: mask(i, j) | mask(i, j - 1))
one_key_too_few = remasked(lambda mask, i, j: mask(i, j) & (mask(i, j + 1) | (j == 0)))
off_by_one_from_row_96 = remasked(lambda mask, i, j: mask(i, j) | mask(i, j - 1) & (i >= 96))
tile_local_mask = remasked(lambda mask, i, j: mask(i % TILE, j % TILE))


def finite_mask(problem: Attention) -> Attention | None:
    """Adds −10000 to hidden scores, which hides them only if the visible ones are far higher."""
    mask, bias = problem.mask, problem.bias
    if mask is None:
        return None
    return replace(
        problem,
        mask=None,
        bias=lambda i, j: torch.where(mask(i, j), bias(i, j) if bias else 0.0, -10000.0),
    )


def rebiased(wrong: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]) -> Misreading:
    """Looks the bias up at other positions."""

    def misread(problem: Attention) -> Attention | None:
        if (bias := problem.bias) is None:
            return None
        return replace(problem, bias=lambda i, j: bias(*wrong(i, j)))

    return misread


tile_local_bias = rebiased(lambda i, j: (i % TILE, j % TILE))


def first_columns_only(count: int) -> Misreading:
    """The dot product stops at the head dimension that the kernel was written for."""

    def misread(problem: Attention) -> Attention | None:
        if problem.d <= count:
            return None
        kept = torch.arange(problem.d, device=problem.Q.device) < count
        return replace(problem, Q=problem.Q * kept)

    return misread


def as_many_keys_as_queries(problem: Attention) -> Attention | None:
    """The loop over keys is bounded by M."""
    return problem.keys(slice(0, problem.M)) if problem.M < problem.N else None


def heads_outermost(problem: Attention) -> Attention | None:
    """Reads K and V as (heads, rows, d), though they are stored as (rows, heads, d)."""
    if len(problem.K) == 1:
        return None
    K, V = (x.transpose(0, 1).reshape(x.shape) for x in (problem.K, problem.V))
    return replace(problem, K=K, V=V)


def _shifted_by(shift: Callable[[Attention], Tensor]) -> Method:
    """Subtracts something other than the row's maximum before the exponential."""

    def solve(block: Attention) -> Result:
        s, base = block.scores(), shift(block)
        weights, m = torch.exp(s - base[..., None]), s.amax(-1)
        return (
            Partial(block.times(weights, block.V), weights.sum(-1), base).rescaled(m).normalised()
        )

    return lambda problem: joined(map(solve, problem.row_blocks()))


no_maximum = _shifted_by(lambda block: block.Q.new_zeros(()))


def maximum_from(start: float) -> Method:
    return lambda problem: joined(
        attend(block, floor=block.Q.new_tensor(start)).normalised()
        for block in problem.row_blocks()
    )


def mask_after_maximum(problem: Attention) -> Result | None:
    if problem.mask is None:
        return None
    return _shifted_by(lambda block: replace(block, mask=None).scores().amax(-1))(problem)


def half_accumulator(problem: Attention) -> Result:
    """Sums P·V in half. P is normalised first, so the sum loses digits but does not overflow.

    In a large problem only the last rows are affected: see `in_order`.
    """
    *blocks, last = problem.row_blocks()
    O = last.times(torch.softmax(last.scores(), dim=-1), last.V, HALF_SUMS.product)
    return joined([*map(dense, blocks), dense(last)._replace(O=O)])


def interleaved_heads(problem: Attention) -> Result | None:
    """Query head h reads the KV head h % (KV heads), not h // (group size)."""
    heads, kv_heads = len(problem.Q), len(problem.K)
    if kv_heads in (1, heads):
        return None
    order = torch.arange(heads, device=problem.Q.device).view(-1, kv_heads).T.flatten()
    return Result(*(x[order.argsort()] for x in dense(replace(problem, Q=problem.Q[order]))))


def merge_without_rescaling(problem: Attention) -> Result | None:
    """Adds the sums of two halves of the keys, though each has a maximum of its own."""
    middle = problem.N // 2
    if middle == 0:
        return None
    return joined(
        attend(block.keys(slice(0, middle)))
        .plus(attend(block.keys(slice(middle, None))))
        .normalised()
        for block in problem.row_blocks()
    )


MISREADINGS: dict[str, Misreading] = {
    "a scale of 1/√(d + 0.01)": wrong_scale(0.01),
    "a dropped ragged tile": dropped_ragged_tile,
}
MASK_MISREADINGS: dict[str, Misreading] = {
    "one key too many": one_key_too_many,
    "one key too few": one_key_too_few,
    "a mask by tile-local index": tile_local_mask,
}
