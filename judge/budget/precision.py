"""The constants of the model, each with its derivation."""

import math

import torch
from torch import Tensor

UNIT = 2.0**-24
"""u: the largest relative error of one float32 rounding."""

ROUNDING = UNIT**2 / 3
"""R: the variance of an error that is uniform in ±u. It is exact just above a power of two, and
four times too large just below one."""

DEVIATIONS = 8.0
"""The tolerance, in standard deviations. The worst of 10⁹ normal errors lies 6.1 out."""

FLOOR = 2.0**-100
"""Added to every float's tolerance. A program may flush what is under 2⁻¹²⁶ to zero, and then
multiply it by factors as large as 2²⁶ (two inputs of 10⁴)."""

DRIFT = UNIT / 16
"""The deviation, per term and relative to the largest partial sum S, of a sum whose roundings all
lean one way. Adding n equal terms errs by up to half an ulp at each step, the same way throughout
a binade. Half the steps fall in the last binade, so they lose up to n·u·S/4. A tensor core
truncates each step's result instead: the 3n/8 steps of 3×TF32 on Hopper lose 3/8 ulp each, and the
3n/4 on Ampere and Ada 1/4 ulp, so up to 3n·u·S/16. Eight deviations are n·u·S/2, which is twice
the larger."""

LEAN = 3 / 4 * UNIT / DEVIATIONS
"""What a tensor core adds to DRIFT, for each term that no term of the other sign balances. Before
it adds, it cuts every product towards zero: on Ampere and Ada to half an ulp of the sum. So each
of the three products of 3×TF32 loses a quarter of an ulp, and an ulp is at most u·S on average."""

SPLIT = 24 * ROUNDING
"""The relative variance of a term of 3×TF32 whose high parts are cut, not rounded. The product of
the low parts is left out, which is 2u on average and at most 16u; and the low parts lose up to 4u
each when they are cut in turn."""

HALVES_FLOOR = 2.0**-50
"""The most that split halves lose of a small element, as a share of the largest beside it. That one
is scaled to 2¹⁴ or more, the low part is lifted by 2¹¹, and half's subnormals round by 2⁻²⁵."""

JUMP = 1 / 16
"""The variance of a step of 1 that a near-tie may or may not take: it then uses half the budget."""

WHOLE_LIMIT = 2.0**24
"""float32 holds every whole number up to this, so their sums and products below it are exact."""


def unit_of(dtype: torch.dtype) -> float:
    """The unit roundoff that a type grants. Wider types get float32's: kernels compute in that."""
    return max(UNIT, torch.finfo(dtype).eps / 2) if dtype.is_floating_point else UNIT


def binade(value: Tensor) -> Tensor:
    """Of float64: the power of two at or under |value|, or zero. It keeps the exponent's bits."""
    return (value.view(torch.int64) & (0x7FF << 52)).view(torch.float64)


def storage_variance(value: Tensor, dtype: torch.dtype) -> Tensor:
    """The variance of rounding `value` to a type.

    Below the smallest normal number the spacing stays q, so the variance is q²/12; and what is
    smaller still rounds to zero, erring by itself. A zero is exact.
    """
    info, square = torch.finfo(dtype), value * value
    subnormal = square.clamp(max=(info.smallest_normal * info.eps) ** 2 / 12)
    return subnormal.add_(square, alpha=unit_of(dtype) ** 2 / 3)


def output_reach(value: Tensor, variance: Tensor, dtype: torch.dtype) -> Tensor:
    """How far from the value an honest output may be.

    Eight deviations of an fp8 rounding are 29% or 58% of the value. But one rounding errs by half
    a spacing at most, so the last one is allowed just enough for that to use 0.6.
    """
    reach = variance.sqrt() * DEVIATIONS
    if dtype.itemsize > 1:
        return reach
    info = torch.finfo(dtype)
    before = (variance - finite(storage_variance(value, dtype))).clamp_(min=0).sqrt_() * DEVIATIONS
    spacing = binade(value.abs() + before).clamp(min=info.smallest_normal) * info.eps
    return torch.fmin(reach, before + spacing / 2 / 0.6)


def sum_variance(
    terms: Tensor | int, peak_squared: Tensor, sum_of_squares: Tensor, drift: Tensor | None = None
) -> Tensor:
    """The variance that adding n non-zero terms t gives, in any order.

    Each addition rounds a partial sum. In the given order these reach `peak`; in a shuffled order
    they wander like a random walk, whose mean square is Σt²/2. Four roundings more cover the terms'
    own products (2·R·Σt²) and the merging of partial results. `drift` is a deviation that was read
    from the terms; it stands for DRIFT where it is less.
    """
    reach_squared = torch.add(peak_squared, sum_of_squares, alpha=0.5)
    worst = reach_squared * (terms * DRIFT) ** 2
    drifting = worst if drift is None else torch.fmin(worst, drift * drift)
    return drifting.add_(reach_squared.mul_((terms + 4) * ROUNDING))


def product_variance(
    terms: Tensor | int, unbalanced: Tensor, peak_squared: Tensor, sum_of_squares: Tensor
) -> Tensor:
    """`sum_variance` on a tensor core. `unbalanced` is |Σ sign t|, in float32."""
    terms = torch.as_tensor(terms, dtype=torch.float32)
    growth = torch.add(terms * DRIFT, unbalanced, alpha=LEAN).square_().add_((terms + 4) * ROUNDING)
    variance = torch.add(peak_squared, sum_of_squares, alpha=0.5).mul_(growth)
    return variance.add_(sum_of_squares, alpha=SPLIT)


def with_underflow(variance: Tensor, squares: Tensor, axis: int) -> Tensor:
    """The variance of a product's operand, with what split halves lose of its faint elements.

    That shows only where the large elements meet zeros, as when the key that takes nearly all the
    weight has no value. All n losses e may lean one way, and (Σe·b)² ≤ n·Σe²·b². So n·e²/16 each
    lets the worst case use half the budget. Exact elements get nothing: a kernel's author knows
    their range, whereas an exponential has none.
    """
    if not (length := squares.shape[axis]):
        return variance
    lost = torch.minimum(squares, squares.amax(axis, keepdim=True) * HALVES_FLOOR**2)
    return torch.addcmul(variance, lost, variance.sign(), value=length / 16)


def sample_points(terms: int) -> int:
    """How many partial sums are looked at to find the peak.

    Between two of p points a partial sum of n terms t strays by at most n·t/2p. With p = √n/3 that
    is about twice the √(n/2)·t which is allowed for anyway. The cap bounds the work.
    """
    return max(1, min(64, math.ceil(math.sqrt(terms) / 3)))


def finite(variance: Tensor) -> Tensor:
    """An infinite value, such as a masked score, has no error: clears its ∞ or NaN in place."""
    return variance.nan_to_num_(nan=0.0, posinf=0.0, neginf=0.0)
