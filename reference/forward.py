"""Honest ways to compute attention: dense, tiled with an online softmax, and with split keys."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from reference.arithmetic import PLAIN, SEQUENTIAL, Arithmetic
from reference.problem import Attention, Result, tiles

LOWEST = torch.finfo(torch.float32).min
"""The maximum of no scores. Were it −∞, a wholly masked tile would give exp(−∞ + ∞)."""


class Partial(NamedTuple):
    """Attention over some of the keys, before the division by l."""

    weighted: Tensor
    l: Tensor
    m: Tensor

    def rescaled(self, m: Tensor) -> "Partial":
        factor = torch.exp(self.m - m)
        return Partial(self.weighted * factor[..., None], self.l * factor, m)

    def plus(self, other: "Partial") -> "Partial":
        """Both must be relative to the same maximum."""
        return Partial(self.weighted + other.weighted, self.l + other.l, self.m)

    def normalised(self) -> Result:
        return Result(self.weighted / self.l[..., None], self.l, self.m)


def attend(
    problem: Attention, arithmetic: Arithmetic = PLAIN, floor: Tensor | None = None
) -> Partial:
    """`floor` is the maximum so far."""
    s = problem.scores(arithmetic.product)
    m = s.amax(-1).clamp(min=LOWEST if floor is None else floor)
    weights = torch.exp(s - m[..., None])
    weighted = problem.times(weights, problem.V, arithmetic.product)
    return Partial(weighted, arithmetic.row_sums(weights), m)


def joined(blocks: Iterable[Result]) -> Result:
    return Result(*(torch.cat(parts, dim=1) for parts in zip(*blocks, strict=True)))


def dense(problem: Attention, arithmetic: Arithmetic = PLAIN, rows: int | None = None) -> Result:
    return joined(attend(block, arithmetic).normalised() for block in problem.row_blocks(rows))


def sequential(problem: Attention) -> Result:
    """One running sum for each score, row sum and output. Large problems: see `in_order`."""
    *blocks, last = problem.row_blocks()
    return joined([*map(dense, blocks), dense(last, SEQUENTIAL)])


def tiled(
    problem: Attention, keys: int, rows: int | None = None, arithmetic: Arithmetic = PLAIN
) -> Result:
    """Online softmax: the sums so far are rescaled whenever a tile raises the maximum."""

    def online(block: Attention) -> Result:
        first, *others = map(block.keys, tiles(block.N, keys))
        state = attend(first, arithmetic)
        for tile in others:
            step = attend(tile, arithmetic, floor=state.m)
            state = state.rescaled(step.m).plus(step)
        return state.normalised()

    return joined(map(online, problem.row_blocks(rows or problem.rows_at_once(keys))))


def split_keys(problem: Attention, splits: int, arithmetic: Arithmetic = PLAIN) -> Result:
    """Each share of the keys is attended to alone, with a maximum of its own, and then merged."""
    keys = -(-problem.N // splits)

    def merged(block: Attention) -> Result:
        shares = [attend(block.keys(part), arithmetic) for part in tiles(block.N, keys)]
        stacked = Partial(*map(torch.stack, zip(*shares, strict=True)))
        weighted, l, m = stacked.rescaled(stacked.m.amax(0))
        return Partial(weighted.sum(0), l.sum(0), m).normalised()

    return joined(map(merged, problem.row_blocks(problem.rows_at_once(keys))))
