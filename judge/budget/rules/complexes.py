"""Complex arithmetic, spelled on the real and imaginary parts as kernels do it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.estimate import Estimate
from judge.budget.operand import Operand
from judge.budget.rules.table import composite, on_complex, rule
from judge.budget.step import Step


def _parts(x: Any) -> tuple[Any, Any]:
    if isinstance(x, Tensor) and not x.is_complex():
        return x, torch.zeros((), dtype=x.dtype)
    return x.real, x.imag


def _joined(real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.complex(*torch.broadcast_tensors(real, imaginary.to(real.dtype)))


def _each_part(name: str, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """For an operation that is linear, with real coefficients."""
    return _joined(*(getattr(torch.ops.aten, name)(part, *args, **kwargs) for part in _parts(x)))


for _name in ("neg", "sum", "mean", "cumsum"):
    on_complex(_name)(partial(_each_part, _name))


def _sum(combine: Callable[[Any, Any], Tensor], a: Any, b: Any, alpha: Any = 1) -> Tensor:
    return _joined(*map(combine, _parts(a), _parts(b if alpha == 1 else b * alpha)))


on_complex("add")(partial(_sum, lambda a, b: a + b))
on_complex("sub")(partial(_sum, lambda a, b: a - b))


def _product(times: Callable[[Any, Any], Tensor], a: Any, b: Any) -> Tensor:
    (p, q), (r, s) = _parts(a), _parts(b)
    return _joined(times(p, r) - times(q, s), times(p, s) + times(q, r))


on_complex("mul")(partial(_product, lambda a, b: a * b))
on_complex("bmm")(partial(_product, torch.bmm))


@on_complex("div")
def div(a: Tensor, b: Any) -> Tensor:
    r, s = _parts(b)
    top = a * (b.conj() if isinstance(b, Tensor) else b.conjugate())
    return _each_part("div", top, r * r + s * s)


@on_complex("abs")
def magnitude(x: Tensor) -> Tensor:
    return torch.hypot(x.real, x.imag)


@composite("angle")
def angle(x: Tensor) -> Tensor:
    return torch.atan2(*reversed(_parts(x)))


@on_complex("exp")
def exp(x: Tensor) -> Tensor:
    return polar(x.real.exp(), x.imag)


@composite("polar")
def polar(length: Tensor, angle: Tensor) -> Tensor:
    return torch.complex(length * angle.cos(), length * angle.sin())


@rule("_conj", "_conj_physical")
def conjugate(step: Step, x: Operand) -> Operand:
    part = step.read_all(x)
    return step.result(Estimate(part.value.conj_physical(), part.total()), x.dtype, [x])


@composite("_fft_r2c")
def real_transform(x: Tensor, dims: list[int], scaling: int, one_sided: bool) -> Tensor:
    spectrum = torch.ops.aten._fft_c2c(_joined(*_parts(x)), dims, scaling, True)
    return spectrum.narrow(dims[-1], 0, x.shape[dims[-1]] // 2 + 1) if one_sided else spectrum


@composite("_fft_c2r")
def real_inverse(x: Tensor, dims: list[int], scaling: int, length: int) -> Tensor:
    """Each frequency that has a mirror image counts twice, and so does its error."""
    half = x.movedim(dims[-1], -1)[..., : length // 2 + 1]
    frequency = torch.arange(half.shape[-1])
    counted = half * (1 + ((frequency > 0) & (2 * frequency < length)))
    whole = _each_part("constant_pad_nd", counted, [0, length - half.shape[-1]])
    return torch.ops.aten._fft_c2c(whole.movedim(-1, dims[-1]), dims, scaling, False).real
