"""Complex transforms. A complex element's variance is that of each of its two parts."""

import math

import torch

from judge.budget.estimate import Estimate
from judge.budget.operand import Operand
from judge.budget.precision import ROUNDING, sum_variance
from judge.budget.rules.functions import ABSOLUTE
from judge.budget.rules.table import rule
from judge.budget.step import Step

STAGE = ABSOLUTE + 4 * ROUNDING
"""The relative variance of one butterfly: a twiddle from `__sincosf`, two products and two sums."""


@rule("complex")
def from_parts(step: Step, real: Operand, imaginary: Operand) -> Operand:
    a, b = step.read_all(real), step.read_all(imaginary)
    variance = None if a.exact and b.exact else torch.maximum(a.dense_total(), b.dense_total())
    estimate = Estimate(torch.complex(a.value, b.value), variance)
    return step.result(estimate, real.dtype.to_complex(), [real, imaginary])


@rule("view_as_complex")
def from_pairs(step: Step, pairs: Operand) -> Operand:
    part = step.read_all(pairs)
    variance = None if part.exact else part.dense_total().amax(-1)
    estimate = Estimate(torch.complex(*part.value.unbind(-1)), variance)
    return step.result(estimate, pairs.dtype.to_complex(), [pairs])


@rule("view_as_real")
def to_pairs(step: Step, x: Operand) -> Operand:
    part = step.read_all(x)
    value = torch.stack([part.value.real, part.value.imag], -1).double()
    variance = None if part.exact else part.dense_total().unsqueeze(-1)
    return step.result(Estimate(value, variance), x.dtype.to_real(), [x])


@rule("_fft_c2c")
def transform(step: Step, x: Operand, dims: list[int], scaling: int, forward: bool) -> Operand:
    """Allows butterflies and the direct sum.

    Every one of log₂n stages spreads its error over all outputs, which get Σ|x|² of it. The last
    stages do not spread it: an output that is paired with the largest takes an error of that size.
    """
    length = math.prod(x.shape[dim] for dim in dims)
    step.meter.charge(math.ceil(5 * x.numel * math.log2(length)))
    part = step.read_all(x)
    signal = part.value.to(torch.complex128)
    value = torch.ops.aten._fft_c2c(signal, dims, 0, forward)
    power, energy = value.abs().square(), signal.abs().square().sum(dims, keepdim=True)
    variance = sum_variance(length, power, energy) + part.dense_total().sum(dims, keepdim=True)
    variance += (energy * math.log2(length) + power.amax(dims, keepdim=True)) * STAGE
    divisor = length ** (scaling / 2)  # torch numbers its scalings: by 1, by √n, by n.
    return step.result(Estimate(value / divisor, variance / divisor**2), x.dtype, [x], summed=True)
