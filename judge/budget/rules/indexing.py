"""Operations that only move elements: each takes its variance along."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cache, partial, reduce
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from judge.budget.boxes import Box, assemble, broadcast
from judge.budget.estimate import Estimate
from judge.budget.operand import Memo, Operand, decided
from judge.budget.rules.casts import convert
from judge.budget.rules.elementwise import held_by
from judge.budget.rules.table import composite, instead_of, rule
from judge.budget.step import HELD_BLOCKS, Step


def move(data: Sequence[int], step: Step, *args: Any, **kwargs: Any) -> Operand:
    """Runs torch's operation on the values, then on the variances.

    `data` gives the arguments that are moved. Any other tensor is an index.
    """
    moved = [
        x for x in tree_leaves([args[i] for i in data if i < len(args)]) if isinstance(x, Operand)
    ]
    sized = [operand for operand in moved if operand.ndim] or moved
    dtype = reduce(torch.promote_types, (operand.dtype for operand in sized))
    exact, whole = True, all(operand.history.whole for operand in moved)

    def both(arg: Any, is_data: bool) -> tuple[Any, Any]:
        nonlocal exact, whole
        if isinstance(arg, list):
            pairs = [both(item, is_data) for item in arg]
            return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        if not is_data:
            return (
                decided(step.read_all(arg), "an index") if isinstance(arg, Operand) else arg,
            ) * 2
        if not isinstance(arg, Operand):
            whole &= float(arg).is_integer()
            return held_by(dtype, arg), 0
        operand = arg if arg.dtype == dtype else convert(step, arg, dtype)
        part = step.read_all(operand, lambda part: Estimate(part.value, part.total()))
        exact &= part.exact
        return part.value, part.dense_total()

    values, variances = zip(*(both(arg, i in data) for i, arg in enumerate(args)), strict=True)
    value = step.native(*values, **kwargs)
    estimate = Estimate(value, None if exact else step.native(*variances, **kwargs))
    return step.result(estimate, dtype, moved, whole_numbers=whole)


rule(
    "stack",
    "roll",
    "repeat",
    "gather",
    "index_select",
    "masked_select",
    "take",
    "embedding",
    "diag_embed",
    "im2col",
    "pixel_shuffle",
    "pixel_unshuffle",
    "channel_shuffle",
    "rot90",
    "block_diag",
    "max_unpool2d",
    "max_unpool3d",
)(partial(move, [0]))
rule("slice_scatter", "select_scatter", "diagonal_scatter")(partial(move, [0, 1]))
rule("masked_scatter")(partial(move, [0, 2]))
rule("index_copy", "index_fill")(partial(move, [0, 3]))


@rule("cat")
def cat(step: Step, given: list[Operand], dim: int = 0) -> Operand:
    if sum(x.numel for x in given) <= HELD_BLOCKS * step.block:
        return move([0], step, given, dim)
    dtype = reduce(torch.promote_types, (x.dtype for x in given))
    parts = [x if x.dtype == dtype else convert(step, x, dtype) for x in given if x.numel]
    dim = range(parts[0].ndim)[dim]
    if len(others := {(x.shape[:dim], x.shape[dim + 1 :]) for x in parts}) > 1:
        raise RuntimeError(f"cannot join the shapes {[x.shape for x in parts]} along {dim}")
    ((before, after),) = others
    starts = list(itertools.accumulate((x.shape[dim] for x in parts), initial=0))

    @cache
    def exact() -> bool:
        return all(x.read((range(1),) * x.ndim, {}).exact for x in parts)

    def pieces(box: Box, memo: Memo) -> Iterator[tuple[Box, Estimate]]:
        for x, (start, stop) in zip(parts, itertools.pairwise(starts), strict=True):
            if span := range(max(box[dim].start, start), min(box[dim].stop, stop)):
                own = range(span.start - start, span.stop - start)
                part = x.read((*box[:dim], own, *box[dim + 1 :]), memo)
                estimate = Estimate(part.value, None if exact() else part.dense_total())
                yield (*box[:dim], span, *box[dim + 1 :]), estimate

    def compute(box: Box, memo: Memo) -> Estimate:
        return assemble(box, pieces(box, memo))

    shape, whole = (*before, starts[-1], *after), all(x.history.whole for x in given)
    return step.produce(shape, dtype, compute, parts, whole_numbers=whole)


@rule("flip")
def flip(step: Step, x: Operand, dims: Sequence[int]) -> Operand:
    if x.numel <= step.block:
        return move([0], step, x, dims)
    flipped = {dim % x.ndim for dim in dims}

    def compute(box: Box, memo: Memo) -> Estimate:
        mirrored = (
            range(size - span.stop, size - span.start) if dim in flipped else span
            for dim, (span, size) in enumerate(zip(box, x.shape, strict=True))
        )
        part = x.read(tuple(mirrored), memo)
        return Estimate(part.value, part.total()).map(lambda tensor: tensor.flip(tuple(dims)))

    return step.produce(x.shape, x.dtype, compute, [x], whole_numbers=x.history.whole)


@rule("constant_pad_nd")
def pad(step: Step, x: Operand, sides: Sequence[int], value: Any = 0) -> Operand:
    """A box at a time, as a convolution's input needs. A negative side cuts."""
    fill, untouched = held_by(x.dtype, value), [0] * (x.ndim - len(sides) // 2)
    before, after = (untouched + list(sides[side::2])[::-1] for side in (0, 1))
    shape = tuple(map(sum, zip(x.shape, before, after, strict=True)))

    def compute(box: Box, memo: Memo) -> Estimate:
        spans, margins = list[range](), list[int]()
        for span, size, skipped in zip(box, x.shape, before, strict=True):
            start, stop = span.start - skipped, span.stop - skipped
            inside = range(max(start, 0), min(stop, size))
            # A box of padding alone reads one element and cuts it, to learn if it has a variance.
            spans.append(inside or range(size)[:1])
            around = [inside.start - start, stop - inside.stop]
            margins[:0] = around if inside else [-len(spans[-1]), len(span)]
        part = x.read(tuple(spans), memo)
        variance = None if part.exact else torch.constant_pad_nd(part.dense_total(), margins)
        return Estimate(torch.constant_pad_nd(part.value, margins, fill), variance)

    whole = x.history.whole and float(fill).is_integer()
    return step.produce(shape, x.dtype, compute, [x], whole_numbers=whole)


def pad_backward(name: str, rank: int, grad: Tensor, x: Tensor, sides: Sequence[int]) -> Tensor:
    """Each element's gradient is added to the place that it was copied from."""
    numbers = torch.arange(math.prod(x.shape[-rank:])).view(1, *x.shape[-rank:])
    places, total = getattr(torch.ops.aten, name)(numbers, sides), x.new_zeros(x.shape)
    return total.flatten(-rank).index_add(-1, places.flatten(), grad.flatten(-rank)).view(x.shape)


for _kind, _rank in itertools.product(("reflection", "replication"), (1, 2, 3)):
    rule(_name := f"{_kind}_pad{_rank}d")(partial(move, [0]))
    composite(f"{_name}_backward")(partial(pad_backward, _name, _rank))


@rule("index")
def index(step: Step, x: Operand, indices: list[Operand | None]) -> Operand:
    """Integer indices in adjacent dimensions are looked up a box at a time, as a bias by distance
    needs. Masks decide the result's shape, so they are read whole."""
    dims = [dim for dim, each in enumerate(indices) if each is not None]
    given = [each for each in indices if each is not None]
    first, after = dims[0], dims[-1] + 1
    if after - first != len(dims) or any(each.dtype.itemsize == 1 for each in given):
        return move([0], step, x, indices)
    middle = broadcast(each.shape for each in given)
    shape = (*x.shape[:first], *middle, *x.shape[after:])

    def compute(box: Box, memo: Memo) -> Estimate:
        rest = first + len(middle)
        table = x.read((*box[:first], *map(range, x.shape[first:after]), *box[rest:]), memo)
        parts = [each.expand(middle).read(box[first:rest], memo) for each in given]
        where: Any = (*[slice(None)] * first, *(decided(part, "an index") for part in parts))
        return Estimate(table.value, table.total()).map(lambda tensor: tensor[where])

    return step.produce(shape, x.dtype, compute, [x, *given], whole_numbers=x.history.whole)


@composite("index_select")
def select_rows(x: Tensor, dim: int, indices: Tensor) -> Any:
    if not x.ndim:
        return NotImplemented
    return torch.ops.aten.index(x, [*[None] * (dim % x.ndim), indices.reshape(-1)])


composite("_unsafe_index")(torch.ops.aten.index)
composite("_unsafe_index_put")(torch.ops.aten.index_put)
composite("_index_put_impl")(lambda *args: torch.ops.aten.index_put(*args[:4]))


@instead_of(torch.tensor_split, Tensor.tensor_split)
def split_at(x: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
    """torch would read a tensor of positions straight from its memory."""
    return x.tensor_split(*tree_map_only(Tensor, lambda given: given.tolist(), args), **kwargs)


@composite("nonzero")
def nonzero(x: Tensor) -> Any:
    return (x != 0).nonzero() if x.is_floating_point() else NotImplemented
