"""Guesses the cause of a failed comparison from its wrong values."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

from judge.budget.compare import errors
from judge.budget.derive import Budget

EVERY = "every wrong value is"
"""Opens a suggestion that the values themselves show, and not only the size of their errors."""

# TF32 and half keep 11 bits where float32 keeps 24, so their errors are 2¹³ times as large. A
# budget is eight deviations of several roundings, which leaves them within about 2¹⁴ budgets.
_LOW_PRECISION_SHARE = 2**14
_LOW_PRECISION_RELATIVE = 2**-5

_HALF_RELATIVE = 2**-10
"""Values in half leave most results a third of this off. One term that is lost from n of either
sign leaves them 0.5/√n off, which is more up to 2¹⁸ terms."""

_PATTERN = 8
"""So many wrong values show a pattern that is unlikely to be chance."""

_OWN_ROUNDING = 0.3
"""Of its tolerance: how far rounding moves a value besides. A half output's last one takes 0.22."""

_NARROW_TYPES = {torch.bfloat16: "bfloat16", torch.float16: "half"}


@dataclass
class Symptoms:
    """What is known of the failed elements."""

    dtype: torch.dtype
    poison: int | None
    fp8: bool
    """Whether two inputs are."""
    summed: bool
    failed: int = 0
    unwritten: int = 0
    nan: int = 0
    nan_in_reference: int = 0
    largest_value: float = 0.0
    largest_error: float = 0.0
    least_factor: float = math.inf
    greatest_factor: float = -math.inf
    """Of a wrong value over the right one, each moved inwards by its own rounding."""
    far_off: int = 0
    """How many are further off than values in half would leave them."""
    held_by: list[torch.dtype] = field(default_factory=lambda: list(_NARROW_TYPES))
    """The types that hold every wrong value exactly."""
    too_fine: int = 0
    """How many of the right values neither of those types holds."""
    largest_exact: float = 0.0
    """Of all elements, failed or not."""
    share: float = 0.0
    non_zero: int = 0
    """Of the exact values."""

    def add(self, values: Tensor, part: Budget, failed: Tensor) -> None:
        exact = part.exact.double()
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
        self.far_off += int(((factors - 1).abs() > _HALF_RELATIVE).sum())
        slack = (part.tolerance[failed] / exact.abs()).nan_to_num_(0, 0) * _OWN_ROUNDING
        self.least_factor = min(self.least_factor, (factors + slack).amin().item())
        self.greatest_factor = max(self.greatest_factor, (factors - slack).amax().item())
        self.held_by = [each for each in self.held_by if (wrong.to(each) == wrong).all()]
        self.too_fine += int(((exact.half() != exact) & (exact.bfloat16() != exact)).sum())

    def suggestion(self, must_be_exact: bool) -> str:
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
        if not self.dtype.is_floating_point:
            return (
                "a logic error: integers and bools are compared exactly, except on a near-tie. "
                "Among equal values, argmax and argmin give the first"
            )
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
        return self._common_to_all() or self._by_size(must_be_exact)

    def _common_to_all(self) -> str | None:
        if self.failed < _PATTERN:
            return None
        factor = (self.least_factor + self.greatest_factor) / 2
        alike = self.greatest_factor - self.least_factor < 2e-4 * abs(factor)
        # A tensor core's cut to TF32 shrinks a product by less.
        if alike and abs(factor - 1) > 1e-3 and not self._truncated_by_fp8_cores(factor):
            lost = ", or a block of a sum that is lost or counted twice" if self.summed else ""
            return f"{EVERY} {factor:.4g} times the right one: a wrong or missing factor{lost}"
        narrowed = self.dtype.itemsize > 2 and self.too_fine >= _PATTERN and self.held_by
        if narrowed and self._small:
            what = "the sum or the result" if self.summed else "the result"
            name = _NARROW_TYPES[self.held_by[0]]
            return f"{EVERY} a {name} number: {what} was kept in that type. Keep it in float32"
        return None

    def _truncated_by_fp8_cores(self, factor: float) -> bool:
        return self.fp8 and self.summed and 0.6 < factor < 1

    def _by_size(self, must_be_exact: bool) -> str:
        if self._small and must_be_exact:
            return (
                "an exact value is missed: the reference only copies here, or adds terms that no "
                "order rounds. Look for a term that is lost or counted twice, or for a narrow type"
            )
        if self.dtype.itemsize == 1 and self.share < _PATTERN:
            return "precision: an fp8 result must be rounded to the nearest number, and not cut"
        cores = (
            "fp8 tensor cores, which keep 14 bits of a sum. Those are allowed only where the "
            "reference calls torch._scaled_mm, and for 128 terms at a time unless it sets "
            "use_fast_accum"
        )
        if self.share > _LOW_PRECISION_SHARE or not self._small:
            logic = (
                "a logic error: the values are much further off than any rounding would put them"
            )
            if self._truncated_by_fp8_cores(self.least_factor) and self.greatest_factor < 1:
                return f"{logic}, except that of {cores}"
            return logic
        if not self.summed:
            return (
                "precision: errors of this size come from intermediate values in a narrow type, an "
                "approximate formula, or a constant that is slightly off"
            )
        causes = "sums or other values in a narrow type, or from a constant that is slightly off"
        if self.fp8:
            return f"precision: errors of this size come from {causes}, or from {cores}"
        if self._like_lost_terms():
            return (
                "a few terms of a sum are lost or counted twice: check its last block. Errors of "
                f"this size may also come from {causes}"
            )
        return f"precision: errors of this size come from {causes}"

    @property
    def _small(self) -> bool:
        return self.largest_error <= _LOW_PRECISION_RELATIVE * self.largest_exact

    def _like_lost_terms(self) -> bool:
        """Rounding errs a little, both ways, and all over. A lone number cannot show that."""
        one_way = self.greatest_factor < 1 or self.least_factor > 1
        confined = self.share > _PATTERN and self.failed * _PATTERN**2 < self.non_zero
        leaning = one_way and self.failed >= _PATTERN
        # A narrow output hides whether its sum was narrow too.
        large = self.dtype.itemsize > 2 and 2 * self.far_off > self.non_zero
        return self.non_zero < _PATTERN or confined or leaning or large
