"""Matrix products: the rule for sums, with t = a·b, computed as products of squares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from judge.budget.boxes import Box, assemble, runs, within
from judge.budget.errors import NoRule
from judge.budget.estimate import Estimate, add_all
from judge.budget.operand import Memo, Operand
from judge.budget.precision import (
    UNIT,
    WHOLE_LIMIT,
    finite,
    product_variance,
    sample_points,
    sum_variance,
    with_underflow,
)
from judge.budget.rules.drift import in_segments
from judge.budget.rules.elementwise import Constants, Local, apply, stored_as
from judge.budget.rules.integers import on_integers
from judge.budget.rules.narrow import (
    CUT,
    FP8_RUN,
    fp8_variance,
    operand_unit,
    partly_common,
    rounded,
)
from judge.budget.rules.repeats import count_repeats, with_near_neighbours
from judge.budget.rules.table import by_rule, composite, rule
from judge.budget.step import Step
from judge.records.precision import Precision

ROWS, COLUMNS = frozenset([-2]), frozenset([-1])


@dataclass(frozen=True)
class Factor:
    """A block of one operand, with what every block of the product needs from it."""

    value: Tensor
    squares: Tensor
    signs: Tensor
    segments: Tensor
    variance: Tensor | None
    shared: list[Tensor]
    terms: Tensor | int
    held: Tensor | None
    """Under a narrow precision, the vectors that it holds exactly."""


def _factor(operand: Operand, box: Box, axis: int, precision: Precision) -> Factor:
    """`axis` is the one that the product sums over."""
    part, axes, length = operand.read(box, {}), frozenset([axis]), operand.shape[axis]
    history, held = operand.history, None
    if precision is not Precision.FLOAT32:
        part = partly_common(part, axes) if history.narrowed else part
        part, held = rounded(part, axis, precision)
    if history.unit > UNIT:
        part = with_near_neighbours(part, axis)
    signs = part.value.float().sign_()
    terms = torch.linalg.vector_norm(signs, 1, -1, keepdim=True).double() if axis == -1 else length
    squares, variance = part.value * part.value, part.variance_in_sum(axes, terms)
    return Factor(
        part.value,
        squares,
        signs,
        in_segments(part.value, axis, sample_points(length)).movedim(axis - 1, 1),
        None if variance is None else with_underflow(variance, squares, axis),
        [shared.deviation for shared in part.shared_along(axes)],
        terms,
        held,
    )


def _product(a: Factor, b: Factor, whole: bool, fp8_run: int) -> Estimate:
    first, *later = torch.matmul(a.segments, b.segments).unbind(1)
    if len(later) < 8:
        value, peak = first, first * first
        for segment in later:
            value = value + segment
            peak = torch.maximum(peak, value * value, out=peak)
    else:
        partial_sums = torch.stack([first, *later]).cumsum(0)
        value, peak = partial_sums[-1], (partial_sums * partial_sums).amax(0)
    squares = torch.bmm(a.squares, b.squares)
    unbalanced = torch.bmm(a.signs, b.signs).abs_()
    variance = product_variance(a.terms, unbalanced, peak, squares)
    if whole:
        variance *= torch.bmm(a.value.abs(), b.value.abs()) > WHOLE_LIMIT
    if fp8_run:
        variance += fp8_variance(a.value.shape[-1], fp8_run, unbalanced, peak, squares)
    for left, right in [*((s, b.value) for s in a.shared), *((a.value, s) for s in b.shared)]:
        common = torch.bmm(left, right)
        variance += common * common
    if_scaled = []
    for held, of_a, of_b in ((a.held, a.variance, b.squares), (b.held, a.squares, b.variance)):
        if of_a is None or of_b is None:
            continue
        inherited = torch.bmm(of_a, of_b)
        if held is not None:
            inherited.add_(value * value, alpha=CUT**2 / 2)
            if_scaled.append(finite(inherited * held))
            inherited.masked_fill_(held, 0)
        variance += inherited
    if (scaled := add_all(if_scaled)) is None:
        return Estimate(value, finite(variance))
    return Estimate(value, finite(variance), if_scaled=(scaled.new_zeros(()), scaled, scaled))


@rule("bmm")
def bmm(
    step: Step, a: Operand, b: Operand, out_dtype: torch.dtype | None = None, fp8_run: int = FP8_RUN
) -> Any:
    if not a.dtype.is_floating_point:
        return on_integers(step, a, b)
    dtype, fp8 = out_dtype or a.dtype, a.dtype.itemsize == b.dtype.itemsize == 1
    if (a.dtype != b.dtype and not fp8) or a.ndim != 3 or b.shape[:-1] != (a.shape[0], a.shape[2]):
        left, right = (f"{x.dtype} {x.shape[x.shape[:1] == (1,) :]}" for x in (a, b))
        raise RuntimeError(f"cannot multiply {left} by {right}")
    (batch, rows, length), columns = a.shape, b.shape[2]
    step.meter.charge(2 * batch * rows * length * columns)
    whole = a.history.whole and b.history.whole
    precision = Precision.FLOAT32 if fp8 else step.precision
    a, b = (_with_history(x, unit=max(x.history.unit, operand_unit(precision))) for x in (a, b))
    counted = {ROWS: count_repeats(step, a, -2, b), COLUMNS: count_repeats(step, b, -1, a)}
    shape, inner = (batch, rows, columns), range(length)
    repeats = {axes: count.expand(shape) for axes, count in counted.items() if count is not None}

    def pieces(box: Box) -> Iterator[tuple[Box, Estimate]]:
        sizes = _block_sizes(box, length, step.block)
        for matrices in runs(box[0], sizes[0]):
            for across in runs(box[1], sizes[1]):
                left = _factor(a, (matrices, across, inner), -1, precision)
                for down in runs(box[2], sizes[2]):
                    right = _factor(b, (matrices, inner, down), -2, precision)
                    yield (matrices, across, down), _product(left, right, whole, fp8_run * fp8)

    def compute(box: Box, memo: Memo) -> Estimate:
        index = within(box, tuple(map(range, shape)))
        counts = {axes: count[index] for axes, count in repeats.items()}
        return stored_as(replace(assemble(box, pieces(box)), repeats=counts), dtype)

    result = step.produce(shape, dtype, compute, [a, b], cost=0, summed=True, whole_numbers=whole)
    return _with_history(result, narrowed=result.history.narrowed or precision != Precision.FLOAT32)


def _with_history(x: Operand, **facts: Any) -> Operand:
    return replace(x, history=replace(x.history, **facts))


def _block_sizes(box: Box, length: int, block: int) -> tuple[int, int, int]:
    """Matrices, rows and columns at a time: each factor fits a block, and the partial sums four."""
    length, results = max(length, 1), 4 * block // sample_points(length)
    rows = max(1, min(len(box[1]), block // length, results))
    columns = max(1, min(len(box[2]), block // length, results // rows))
    matrices = min(block // (max(rows, columns) * length), results // (rows * columns))
    return max(1, matrices), rows, columns


@composite("mm")
def mm(a: Tensor, b: Tensor, out_dtype: torch.dtype | None = None) -> Tensor:
    a, b = a.unsqueeze(0), b.unsqueeze(0)
    return (torch.bmm(a, b, out_dtype) if out_dtype else torch.bmm(a, b)).squeeze(0)


@composite("_scaled_mm")
def scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Tensor:
    """Its operands stay fp8, which is what allows the fp8 tensor cores' short sums."""
    by_row = scale_a.numel() in (1, len(a)) and scale_b.numel() in (1, b.shape[1])
    if scale_result is not None or not by_row:
        advice = "call it with scales of 1 on each block of terms, then scale and add the results"
        raise NoRule("_scaled_mm with scale_result or scales for blocks", advice)
    run = len(b) if use_fast_accum else FP8_RUN
    product = by_rule("bmm", a.unsqueeze(0), b.unsqueeze(0), torch.float32, run).squeeze(0)
    product = product * scale_a.reshape(-1, 1) * scale_b.reshape(1, -1)
    return (product if bias is None else product + bias.float()).to(out_dtype or a.dtype)


@composite("mv")
def mv(a: Tensor, vector: Tensor) -> Tensor:
    return mm(a, vector.unsqueeze(1)).squeeze(1)


@composite("dot", "vdot")
def dot(a: Tensor, b: Tensor) -> Tensor:
    """One number is no work for a tensor core, so this is a sum, whose drift can be read."""
    if not a.is_floating_point() or a.dtype != b.dtype or a.shape != b.shape:
        return mv(a.unsqueeze(0), b).squeeze(0)
    return (a.float() * b.float()).sum().to(a.dtype)


@composite("addmm", "addmv", "baddbmm")
def add_product(bias: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1) -> Any:
    if not (a.is_floating_point() or a.is_complex()):
        beta, alpha = int(beta), int(alpha)
    product = a @ b if alpha == 1 else (a @ b) * alpha
    if beta == 0:
        return product
    return by_rule("add_first", product, bias if beta == 1 else bias * beta, a.shape[-1])


@rule("add_first")
def add_first(step: Step, total: Operand, bias: Operand, terms: int) -> Operand:
    """A program may start its sum from the bias, which then rounds with every term."""

    def formula(a: Estimate, b: Estimate) -> Local:
        carried = sum_variance(terms, b.value * b.value, b.value.new_zeros(()))
        return Local(a.value + b.value, (1.0, 1.0), roundings=1, variance=carried)

    return apply(formula, 2, Constants.EXACT, False, replace(step, name="add"), total, bias)
