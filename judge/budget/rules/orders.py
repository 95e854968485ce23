"""Sorting and top-k. Their values are safe near a tie; their positions are not."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.estimate import Estimate
from judge.budget.operand import Operand
from judge.budget.precision import DEVIATIONS
from judge.budget.rules.table import composite, rule
from judge.budget.step import Step
from judge.budget.ties import ANYTHING, CONTESTED, CONTRARY, Choice, Decision, bounded


@dataclass(frozen=True)
class Sorted:
    """Rows in their exact order. A rank is a place in it; a position is a place in the input."""

    value: Tensor
    variance: Tensor | None
    positions: Tensor
    descending: bool
    stable: bool

    def bounds(self) -> tuple[Tensor, Tensor]:
        """Between which an honest program finds each element's key. Keys rise along a row."""
        key = self.value.double().nan_to_num(math.inf, math.inf, -math.inf)
        key = -key if self.descending else key
        reach = 0 if self.variance is None else self.variance.sqrt() * DEVIATIONS
        return key - reach, key + reach

    def tied(self) -> Tensor:
        """For each rank but the last, whether an element can cross the gap that follows it."""
        equal = _equal_to_next(self.value)
        tied = torch.zeros_like(equal) if self.stable else equal
        if self.variance is not None:
            low, high = self.bounds()
            lowest_after = low.flip(-1).cummin(-1).values.flip(-1)
            tied |= high.cummax(-1).values[..., :-1] > lowest_after[..., 1:]
        return tied

    def possible(self, ranks: Tensor) -> Tensor:
        """For each row, whether an honest program could put its elements in the order `ranks`."""
        value = self.value.gather(-1, ranks)
        equal, back = _equal_to_next(value), ranks.diff() < 0
        if self.variance is None:
            return ~(back if self.stable else back & ~equal).any(-1)
        low, high = (bound.gather(-1, ranks) for bound in self.bounds())
        known = (low == high)[..., 1:] & (low == high)[..., :-1]
        unstable = (back & equal & known).any(-1) & self.stable
        return (low.cummax(-1).values <= high).all(-1) & ~unstable


def _equal_to_next(value: Tensor) -> Tensor:
    """A sort takes all NaNs for equal."""
    left, right = value[..., :-1], value[..., 1:]
    return (left == right) | (left.isnan() & right.isnan())


def _ordered(
    step: Step, x: Operand, dim: int, descending: bool, stable: bool, kept: int, any_order: bool
) -> tuple[Operand, Operand]:
    """The first `kept` of each row."""
    part = step.read_all(x)
    if not x.dtype.is_floating_point:
        bounded(part.variance)
    value, positions = part.value.movedim(dim, -1).sort(dim=-1, descending=descending, stable=True)
    variance = None if part.exact else part.dense_total().movedim(dim, -1).gather(-1, positions)
    rows = Sorted(value, variance, positions, descending, stable)
    tied = rows.tied()
    before, after = (torch.constant_pad_nd(tied, sides) for sides in ((1, 0), (0, 1)))
    if variance is not None:
        swapped = torch.maximum(variance.roll(1, -1) * before, variance.roll(-1, -1) * after)
        variance = torch.where(
            before | after, torch.maximum(variance, swapped) * CONTESTED, variance
        )
    values = Estimate(value, variance)
    choice = step.ties.enter_ranking(partial(_read_choice, positions, dim))
    if not step.ties.settled:
        open_ = (before | after)[..., :kept] | (any_order and kept > 1)
        doubt = torch.zeros_like(open_, dtype=torch.float64).masked_fill_(open_, ANYTHING)
        found = Estimate(positions[..., :kept], doubt)
    else:
        if choice and choice.positions.shape[:-1] == value.shape[:-1]:
            ranks = _as_chosen(rows, choice, any_order)
        else:
            ranks = _with_flips(rows, before, after, kept, Decision(step.ties))
        values = values.map(lambda tensor: tensor.gather(-1, ranks[..., :kept]))
        found = Estimate(positions.gather(-1, ranks[..., :kept]))

    def placed(tensor: Tensor) -> Tensor:
        return tensor[..., :kept].movedim(-1, dim)

    return (
        step.result(values.map(placed), x.dtype, [x]),
        step.result(found.map(placed), torch.int64),
    )


def _with_flips(
    rows: Sorted, before: Tensor, after: Tensor, kept: int, decision: Decision
) -> Tensor:
    """A run of ranks with ties between them is one tie. A flipped pair swaps. In a longer run each
    key is moved: as far as it can go by the contrary way, and at random by the others."""
    ties, ranks = decision.ties, _counting(rows.positions)
    opens, middle = after & ~before, before & after
    flipped = decision.flipped(opens & (ranks < kept))
    if (middle & (ranks <= kept)).any():
        ties.crowd()
    if not ties.flipping:
        return ranks
    if ties.way == CONTRARY:
        drawn = (ranks < kept if kept < ranks.shape[-1] else ranks % 2 == 0).double()
    else:  # Twice as far as honest errors go, so that their rarer outcomes come up too.
        drawn = (0.5 + ties.noise(ranks) / DEVIATIONS).clamp_(0, 1)
    long = middle | (after & middle.roll(-1, -1)) | (before & middle.roll(1, -1))
    swapped = flipped | flipped.roll(1, -1)
    lean = torch.where(long, drawn, torch.where(swapped, opens.double(), 0.5))
    low, high = rows.bounds()
    key = torch.where(low == high, low, low + lean * (high - low))
    # Equal keys keep their order in a stable sort, and otherwise go by their lean.
    first = ranks if rows.stable else lean.argsort(dim=-1, stable=True)
    return first.gather(-1, key.gather(-1, first).argsort(dim=-1, stable=True))


def _as_chosen(rows: Sorted, choice: Choice, any_order: bool) -> Tensor:
    """Rows whose choice no honest program makes keep the exact order, and so fail."""
    exact, length = _counting(rows.positions), rows.positions.shape[-1]
    given = _ranks_of(rows.positions, choice.positions.clamp(0, length - 1))
    in_order = given.sort().values
    inside = (choice.positions >= 0) & (choice.positions < length)
    distinct = inside.all(-1) & (in_order.diff() > 0).all(-1)
    taken = torch.zeros_like(exact, dtype=torch.uint8).scatter_(-1, given, 1)
    rest = taken.argsort(dim=-1, stable=True)[..., : length - given.shape[-1]]

    def with_rest(chosen: Tensor) -> Tensor:
        return torch.cat([rest[..., : choice.first], chosen, rest[..., choice.first :]], -1)

    held = given if choice.ordered and not any_order else in_order
    honest = distinct & rows.possible(with_rest(held))
    return torch.where(honest.unsqueeze(-1), with_rest(given if any_order else held), exact)


def _read_choice(positions: Tensor, dim: int, exact: Tensor, got: Tensor) -> Choice | None:
    """An output holds a sort if each of its rows has the positions of the same run of ranks."""
    *leading, length = positions.shape
    width, ragged = divmod(exact.numel(), max(math.prod(leading), 1))
    if ragged or not 0 < width <= length or exact.min() < 0 or exact.max() >= length:
        return None
    shape = [*leading]
    shape.insert(dim % positions.ndim, width)
    exact, got = (tensor.reshape(shape).movedim(dim, -1) for tensor in (exact, got))
    ranks = _ranks_of(positions, exact)
    first = int(ranks.min())
    run = _counting(ranks) + first
    if torch.equal(ranks, run):
        return Choice(got, first)
    if torch.equal(ranks.flip(-1), run):
        return Choice(got.flip(-1), first)
    return Choice(got, first, ordered=False) if torch.equal(ranks.sort().values, run) else None


def _ranks_of(positions: Tensor, wanted: Tensor) -> Tensor:
    ranks = torch.empty_like(positions).scatter_(-1, positions, _counting(positions))
    return ranks.gather(-1, wanted)


def _counting(like: Tensor) -> Tensor:
    return torch.arange(like.shape[-1], device=like.device).expand(like.shape)


@rule("sort")
def sort(
    step: Step, x: Operand, dim: int = -1, descending: bool = False, stable: bool | None = False
) -> tuple[Operand, Operand]:
    """The order of equal elements is open unless the sort is stable."""
    return _ordered(step, x, dim, descending, bool(stable), x.shape[dim], False)


@rule("topk")
def topk(
    step: Step, x: Operand, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Operand, Operand]:
    if not 0 <= k <= x.shape[dim]:
        raise RuntimeError(f"topk: k = {k} is out of range for {x.shape[dim]} elements")
    return _ordered(step, x, dim, largest, False, k, not sorted)


@composite("sort", "topk")
def of_one_number(x: Tensor, *args: Any, **kwargs: Any) -> Any:
    return NotImplemented if x.ndim else (x, torch.zeros((), dtype=torch.int64))
