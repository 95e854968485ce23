"""Matrix products on less than float32: rounded operands, and the fp8 tensor cores."""

from dataclasses import replace

import torch
from torch import Tensor

from judge.budget.estimate import Axes, Estimate, Shared, add_all
from judge.budget.precision import DEVIATIONS, UNIT, binade, finite, storage_variance, unit_of
from judge.records.precision import Precision

KNOWN = 2.5 / DEVIATIONS
"""Turns an error that is known, sign and all, into a deviation. Two of them, one from each operand,
then use √2/2.5 = 0.57 of the budget."""

CUT = 2.0**-9 / DEVIATIONS
"""A TF32 tensor core cuts an operand that was not rounded first, by up to 2⁻¹⁰ and always towards
zero. The two cuts shrink a whole product by up to 2⁻⁹, and by 0.36 of that on average. Every narrow
precision allows it, so that a looser one does not refuse a TF32 kernel."""

FP8_UNIT = 2.0**-13
"""The fp8 tensor cores of Ada and Hopper cut every term to 13 bits under the sum's leading one."""

FP8_RUN = 128
"""So kernels add no more terms than this there, and add the runs' sums in float32."""


def operand_unit(precision: Precision) -> float:
    if precision is Precision.FLOAT32:
        return UNIT
    return unit_of(torch.bfloat16 if precision is Precision.BFLOAT16 else torch.float16)


def rounded(part: Estimate, axis: int, precision: Precision) -> tuple[Estimate, Tensor]:
    """An operand as a kernel may round it, and whether the type holds each whole vector along the
    summed axis. Such a vector rounds only if a kernel scales it first.

    Unscaled, the errors are known, and they add up where the operand repeats in a pattern.
    """
    unit, value = operand_unit(precision), part.value
    leading = binade(value).clamp(min=torch.finfo(torch.float32).smallest_normal)
    cut = (value / leading * 2**10).trunc_() / 2**10 * leading
    if precision is Precision.FLOAT16:
        nearest, variance = value.half().double(), storage_variance(value, torch.float16)
    else:
        nearest = (value / leading / (2 * unit)).round_() * (2 * unit) * leading
        variance = (value * value).mul_(unit**2 / 3)
    held = ((nearest == value) & (part.dense_total() == 0)).all(axis, keepdim=True)
    known = (Shared(frozenset([axis]), finite((v - value) * KNOWN)) for v in (nearest, cut))
    own = add_all([part.variance, finite(variance)])
    return replace(part, variance=own, shared=(*part.shared, *known)), held


def partly_common(part: Estimate, axes: Axes) -> Estimate:
    """The terms of a sum that come from a product of rounded operands.

    One rounded weight meets every row, and the rows may be alike, so that a mean over the positions
    of a convolution keeps its error. The cut, too, leans one way throughout. Pooling and padding
    lose track of the axes, so 3/4 of each deviation is taken as common to all the terms: then the
    average cut uses half the budget.
    """
    if part.variance is None:
        return part
    return replace(part, shared=(*part.shared, Shared(axes, part.variance.sqrt() * 0.75)))


def fp8_variance(
    terms: int, run: int, unbalanced: Tensor, peak_squared: Tensor, squares: Tensor
) -> Tensor:
    """What the fp8 tensor cores add, where a run's sum reaches S.

    A term loses up to q, which is 0.36·2⁻¹³·S on average over a run. Those of one sign lose q/2
    each, which is given 0.36 of the budget; the others deviate by q/√3, with q² near (2⁻¹³·S)²/4.
    """
    share = min(1, run / max(terms, 1))
    run_squared = peak_squared * share**2 + squares * share
    return run_squared * ((unbalanced / 16).square() + (terms + 1) / 12) * FP8_UNIT**2
