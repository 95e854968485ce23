"""Reductions by index other than plain sums: each output reduces the segment that names it."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from judge.budget.errors import NoRule
from judge.budget.estimate import Estimate
from judge.budget.operand import Operand, decided
from judge.budget.rules.integers import on_integers
from judge.budget.rules.table import composite, instead_of, rule
from judge.budget.step import Step


@composite("index_add")
def index_add_multiple(
    x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any = None
) -> Any:
    return (
        NotImplemented if alpha is None else x.index_add(dim, index, (source * alpha).to(x.dtype))
    )


@composite("bincount")
def weighted_counts(bins: Tensor, weights: Tensor | None = None, least: int = 0) -> Any:
    if weights is None:
        return NotImplemented
    weights = weights if weights.dtype == torch.float32 else weights.double()
    return weights.new_zeros(len(bins.bincount(minlength=least))).index_add(0, bins.long(), weights)


@composite("scatter")
def scatter_adding(x: Tensor, dim: int, index: Tensor, source: Any, reduce: Any = None) -> Any:
    if reduce != "add":
        return NotImplemented
    return x.scatter_add(
        dim, index, source if torch.is_tensor(source) else x.new_full(index.shape, source)
    )


@composite("index_reduce")
def index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, how: str, **options: Any
) -> Tensor:
    along = index.view([-1 if d == dim % x.ndim else 1 for d in range(x.ndim)])
    return x.scatter_reduce(dim, along.expand(source.shape).long(), source, how, **options)


@composite("scatter_reduce")
def scatter_sum(
    x: Tensor, dim: int, index: Tensor, source: Tensor, how: str, include_self: bool = True
) -> Any:
    if how not in ("sum", "mean") or not x.is_floating_point():
        return NotImplemented
    total = (x if include_self else x.scatter(dim, index, 0)).scatter_add(dim, index, source)
    if how == "sum":
        return total
    counts = torch.full(x.shape, int(include_self)).scatter_add(
        dim, index, torch.ones_like(index).long()
    )
    return total / counts.clamp_min(1)


@rule("scatter_reduce")
def scatter_extreme(
    step: Step, x: Operand, dim: int, index: Operand, source: Operand, how: str, **options: Any
) -> Any:
    """It is given the largest error in its segment."""
    if not x.dtype.is_floating_point:
        return on_integers(step, x, dim, index, source, how, **options)
    if how == "prod":
        raise NoRule("a product by index")
    start, terms = step.read_all(x), step.read_all(source)
    where = decided(step.read_all(index), "an index")
    value = start.value.scatter_reduce(dim, where, terms.value, how, **options)
    if start.exact and terms.exact:
        return step.result(Estimate(value), x.dtype, [x, source])
    variance = start.dense_total().scatter_reduce(
        dim, where, terms.dense_total(), "amax", **options
    )
    return step.result(Estimate(value, variance), x.dtype, [x, source])


@instead_of(F.embedding_bag)
def embedding_bag(indices: Tensor, table: Tensor, offsets: Tensor | None, **options: Any) -> Tensor:
    """torch.nn.functional passes every option by name."""
    if options["max_norm"] is not None or options["scale_grad_by_freq"]:
        raise NoRule("embedding_bag with max_norm or scale_grad_by_freq")
    flat, weights = indices.flatten().long(), options["per_sample_weights"]
    places = torch.arange(len(flat))
    if offsets is None:
        count, bags = len(indices), places // indices.shape[1]
    else:
        count = len(offsets) - options["include_last_offset"]
        bags = torch.searchsorted(offsets, places, right=True) - 1
    if options["padding_idx"] is not None:
        bags = bags.masked_fill(flat == options["padding_idx"] % len(table), count)
    rows = table[flat] if weights is None else table[flat] * weights.reshape(-1, 1)
    how = "amax" if options["mode"] == "max" else options["mode"]
    # One more bag takes what belongs to none.
    totals, where = table.new_zeros(count + 1, table.shape[1]), bags.unsqueeze(1).expand_as(rows)
    return totals.scatter_reduce(0, where, rows, how, include_self=False)[:count]
