"""Explains a failed comparison: its worst element, where it fails, and what that suggests."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from judge.budget.boxes import Box, contiguous_strides, extent
from judge.budget.clusters import Marks
from judge.budget.compare import blocks, errors, finite, shares_of
from judge.budget.derive import AnyBudget, Budget
from judge.budget.precision import FLOOR
from judge.records.report import Element, HeatMap, Mismatch

HEAT_MAP_CELLS = 48
"""At most, each way."""

# TF32 and half keep 11 bits where float32 keeps 24, so their errors are 2¹³ times as large. A
# budget is eight deviations of several roundings, which leaves them within about 2¹⁴ budgets.
_LOW_PRECISION_SHARE = 2**14
_LOW_PRECISION_RELATIVE = 2**-5

_PATTERN = 8
"""So many wrong values show a pattern that is unlikely to be chance."""


def explain(
    case: str,
    output: str,
    got: Tensor,
    budget: AnyBudget,
    poison: int | None = None,
    inputs: Iterable[Tensor] = (),
) -> Mismatch:
    """`poison` is the byte with which the output was filled before the call, if it was."""
    fp8 = sum(x.is_floating_point() and x.itemsize == 1 for x in inputs) > 1
    marks, heat = Marks(got.shape, budget.device), _Heat(got.shape, budget.device)
    symptoms, expected, given = _Symptoms(poison, fp8), _Preview(), _Preview()
    worst, largest_error = None, 0.0
    for box, values, part in blocks(got, budget):
        error = errors(values, part.exact)
        share = shares_of(error, part.tolerance)
        if (largest := share.amax().item()) > symptoms.share or worst is None:
            worst, symptoms.share = _element(box, int(share.argmax()), values, part), largest
        largest_error = max(largest_error, error.amax().item())
        marks.add(box, share > 1)
        heat.add(box, share)
        symptoms.add(values, part.exact, share > 1)
        expected.add(part.exact if got.is_floating_point() else part.exact.long())
        given.add(values)
    assert worst is not None, "an empty output cannot fail"
    return Mismatch(
        case=case,
        output=output,
        expected=str(expected),
        got=str(given),
        max_abs_diff=finite(largest_error),
        worst=worst,
        failed_elements=marks.count,
        elements=got.numel(),
        where=marks.describe() if marks.count else "no single element",
        suggests=symptoms.suggestion(got.is_floating_point(), worst.tolerance == 0),
        heat_map=heat.map(),
    )


def _element(box: Box, flat: int, values: Tensor, part: Budget) -> Element:
    at = tuple(map(int, np.unravel_index(flat, extent(box))))
    exact = part.exact[at] if values.is_floating_point() else part.exact[at].long()
    tolerance = part.tolerance[at].item()
    return Element(
        tuple(span[offset] for span, offset in zip(box, at, strict=True)),
        _number(values[at].item(), 9),
        _number(exact.item(), 9),
        0.0 if tolerance == FLOOR else finite(tolerance),
    )


@dataclass
class _Symptoms:
    """What is known of the failed elements."""

    poison: int | None
    fp8: bool
    """Whether two inputs are."""
    failed: int = 0
    unwritten: int = 0
    nan: int = 0
    nan_in_reference: int = 0
    largest_value: float = 0.0
    largest_error: float = 0.0
    least_factor: float = math.inf
    greatest_factor: float = -math.inf
    """Of a wrong value over the right one."""
    largest_exact: float = 0.0
    """Of all elements, failed or not."""
    share: float = 0.0
    non_zero: int = 0
    """Of the exact values."""

    def add(self, values: Tensor, exact: Tensor, failed: Tensor) -> None:
        exact = exact.double()
        self.largest_exact = max(self.largest_exact, exact.nan_to_num(0, 0, 0).abs().amax().item())
        self.non_zero += int(exact.count_nonzero())
        if not failed.any():
            return
        wrong, exact = values.double()[failed], exact[failed]
        self.failed += len(wrong)
        if self.poison is not None:
            raw = values.reshape(-1, 1).contiguous().view(torch.uint8)
            self.unwritten += int(((raw == self.poison).all(1) & failed.flatten()).sum())
        self.nan += int(wrong.isnan().sum())
        self.nan_in_reference += int(exact.isnan().sum())
        size = wrong.abs().nan_to_num_(math.inf, math.inf)
        self.largest_value = max(self.largest_value, size.amax().item())
        self.largest_error = max(self.largest_error, errors(wrong, exact).amax().item())
        factors = (wrong / exact).nan_to_num_(math.inf, math.inf, -math.inf)
        self.least_factor = min(self.least_factor, factors.amin().item())
        self.greatest_factor = max(self.greatest_factor, factors.amax().item())

    def suggestion(self, floating: bool, must_be_exact: bool) -> str:
        if not self.failed:
            return (
                "each element is within its budget, but together they lean too far: sums too narrow"
            )
        if self.nan_in_reference:
            return "the reference itself yields NaN on these inputs, and NaN never passes"
        if 2 * self.unwritten >= self.failed:
            return (
                "never written: these elements still hold what the judge filled them with. Check "
                "the grid's size and the bounds of the last tile"
            )
        if not floating:
            return "a logic error: integers are compared exactly, except on a near-tie"
        if 2 * self.nan >= self.failed:
            filled = "" if self.poison is None else " (the judge fills both with NaN)"
            return (
                "NaN: from 0/0, inf - inf or an exp that overflowed, or from memory that was never "
                f"written or lies outside a buffer{filled}"
            )
        if self.largest_value == math.inf:
            return "some values are not finite: an overflow, or a division by zero"
        if self.largest_value == 0:
            return "the values are zero: an underflow, or a sum that never ran"
        factor = (self.least_factor + self.greatest_factor) / 2
        alike = self.greatest_factor - self.least_factor < 2e-4 * abs(factor)
        if self.failed >= _PATTERN and alike and abs(factor - 1) > 1e-3:
            return (
                f"every wrong value is {factor:.4g} times the right one: a wrong or missing factor"
            )
        small = self.largest_error <= _LOW_PRECISION_RELATIVE * self.largest_exact
        if small and must_be_exact:
            return (
                "an exact value is missed: the reference only copies here, or adds terms that no "
                "order rounds. Look for a term that is lost or counted twice, or for a narrow type"
            )
        if not small or self.share > _LOW_PRECISION_SHARE:
            return "a logic error: the values are much further off than any rounding would put them"
        causes = "sums or intermediate values in half, or from a constant that is slightly off"
        if self.fp8:
            causes += (
                ", or from fp8 tensor cores, which keep 14 bits of a sum. Those are allowed only "
                "where the reference calls torch._scaled_mm, and for 128 terms at a time"
            )
        if self._like_lost_terms():
            return (
                "a few terms of a sum are lost or counted twice: check its last block. Errors of "
                f"this size may also come from {causes}"
            )
        return f"precision: errors of this size come from {causes}"

    def _like_lost_terms(self) -> bool:
        """Rounding errs both ways, and all over the output. A lone number cannot show that."""
        one_way = self.greatest_factor < 1 or self.least_factor > 1
        confined = self.share > _PATTERN and self.failed * _PATTERN**2 < self.non_zero
        leaning = one_way and self.failed >= _PATTERN and not self.fp8  # Those cores truncate.
        return self.non_zero < _PATTERN or confined or leaning


class _Preview:
    """The first two numbers and the last, or all of up to four."""

    def __init__(self) -> None:
        self._first: list[float] = []
        self._last = 0.0

    def add(self, block: Tensor) -> None:
        flat = block.reshape(-1)
        self._first += flat[: 5 - len(self._first)].tolist()
        self._last = flat[-1].item()

    def __str__(self) -> str:
        words = [_number(value, 6) for value in self._first]
        if len(words) > 4:
            words = [*words[:2], "...", _number(self._last, 6)]
        return f"[{', '.join(words)}]"


def _number(value: float, digits: int) -> str:
    return str(int(value)) if isinstance(value, int) else f"{value:.{digits}g}"


class _Heat:
    """The output as a matrix, with the worst share in each patch."""

    def __init__(self, shape: Sequence[int], device: torch.device) -> None:
        self._leading = tuple(shape[:-1])
        self._rows, self._columns = math.prod(self._leading), math.prod(shape[-1:])
        size = (min(self._rows, HEAT_MAP_CELLS), min(self._columns, HEAT_MAP_CELLS))
        self._cells = torch.zeros(size, dtype=torch.float64, device=device)

    def add(self, box: Box, share: Tensor) -> None:
        columns = box[-1] if box else range(1)
        matrix = share.reshape(-1, len(columns))
        steps = zip(box[:-1], contiguous_strides(self._leading), strict=True)
        first_row = sum(span.start * stride for span, stride in steps)
        down = dict(_patches(range(first_row, first_row + len(matrix)), self._rows))
        across = dict(_patches(columns, self._columns))
        bands = torch.stack([matrix[rows].amax(0) for rows in down.values()])
        worst = torch.stack([bands[:, part].amax(1) for part in across.values()], 1)
        cells = self._cells[min(down) : max(down) + 1, min(across) : max(across) + 1]
        cells.copy_(torch.maximum(cells, worst))

    def map(self) -> HeatMap:
        patches = self._cells.tolist()
        cells = tuple(tuple(finite(float(f"{cell:.3g}")) for cell in row) for row in patches)
        return HeatMap(self._rows, self._columns, cells)


def _patches(span: range, size: int) -> Iterator[tuple[int, slice]]:
    """Each patch that a span meets, with its part of the span. Of n, index i is in ⌊i·n/size⌋."""
    count = min(size, HEAT_MAP_CELLS)
    for patch in range(span[0] * count // size, span[-1] * count // size + 1):
        start, stop = (-(-edge * size // count) - span.start for edge in (patch, patch + 1))
        yield patch, slice(max(start, 0), stop)
