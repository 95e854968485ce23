"""Factorisations and solves. Each is exact for a matrix that is off by a product's error."""

import torch
from torch import Tensor

from judge.budget.errors import Singular
from judge.budget.estimate import Estimate
from judge.budget.operand import Operand, decided
from judge.budget.precision import DEVIATIONS, sum_variance
from judge.budget.rules.table import composite, rule
from judge.budget.step import Step

LINEAR = 0.5
"""The relative change of a pivot up to which a first-order model is within a factor of two."""


def _inverse(triangle: Tensor, upper: bool = False) -> Tensor:
    identity = torch.eye(triangle.shape[-1], dtype=triangle.dtype, device=triangle.device)
    return torch.linalg.solve_triangular(triangle, identity, upper=upper)


def _require_linear(relative_variance: Tensor) -> None:
    if not (relative_variance.sqrt() * DEVIATIONS <= LINEAR).all():
        raise Singular


@rule("linalg_cholesky_ex")
def cholesky(
    step: Step, a: Operand, upper: bool = False, check_errors: bool = False
) -> tuple[Operand, Operand]:
    """δL = L·Φ(L⁻¹·δA·L⁻ᵀ), where Φ keeps the lower triangle (and halves the diagonal)."""
    size = a.shape[-1]
    step.meter.charge(a.numel * size)
    part = step.read_all(a).map(lambda t: t.mT if upper else t)
    lower, status = torch.linalg.cholesky_ex(part.value)
    squares, inverse = lower.square(), _inverse(lower).square()
    terms = squares @ squares.mT
    relative = inverse @ (part.dense_total() + sum_variance(size, terms, terms)) @ inverse.mT
    if not status.any():
        _require_linear(relative)
    estimate = Estimate(lower, squares @ relative.tril())
    factor = step.result(estimate.map(lambda t: t.mT) if upper else estimate, a.dtype, [a])
    return factor, step.given(status)


@rule("_linalg_solve_ex")
def solve(
    step: Step, a: Operand, b: Operand, left: bool = True, check_errors: bool = False
) -> tuple[Operand, ...]:
    """δX = A⁻¹·(δB − δA·X), where δA includes the roundings of A = P·L·U and of both solves."""
    size = a.shape[-1]
    step.meter.charge((a.numel + b.numel) * size)
    vectors = b.ndim == 1 or b.shape == a.shape[:-1]
    matrix, right = step.read_all(a), step.read_all(b).map(lambda t: t[..., None] if vectors else t)
    if not left:
        matrix, right = matrix.map(lambda t: t.mT), right.map(lambda t: t.mT)
    inverse, status = torch.linalg.inv_ex(matrix.value)
    rows, lower, upper = torch.linalg.lu(matrix.value)
    terms = rows @ lower.square() @ upper.square()
    change = 3 * sum_variance(size, terms, terms) + matrix.dense_total()
    if not status.any():
        _require_linear(inverse.square() @ change)
    value = inverse @ right.value
    estimate = Estimate(value, inverse.square() @ (change @ value.square() + right.dense_total()))
    estimate = estimate.map(lambda t: (t if left else t.mT).squeeze(-1 if vectors else ()))
    # The factors and pivots serve only a backward pass, which has no rule.
    return step.result(estimate, b.dtype, [a, b]), a, step.given(status), step.given(status)


@composite("linalg_inv_ex")
def invert(a: Tensor, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    return torch.linalg.solve_ex(a, torch.eye(a.shape[-1], dtype=a.dtype).expand_as(a))


@composite("cholesky_solve")
def cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    lower = factor.mT if upper else factor
    halfway = torch.linalg.solve_triangular(lower, b, upper=False)
    return torch.linalg.solve_triangular(lower.mT, halfway, upper=True)


@rule("_linalg_check_errors")
def check_status(step: Step, status: Operand, caller: str, is_matrix: bool) -> None:
    codes = decided(step.read_all(status), "a factorisation")
    torch.ops.aten._linalg_check_errors(codes, caller, is_matrix=is_matrix)


@rule("linalg_solve_triangular")
def solve_triangular(
    step: Step, a: Operand, b: Operand, upper: bool, left: bool = True, unitriangular: bool = False
) -> Operand:
    """δX = A⁻¹·(δB − δA·X), where δB includes the rounding of each row's sum."""
    size = a.shape[-1]
    step.meter.charge((a.numel + b.numel) * size)
    matrix, right = step.read_all(a), step.read_all(b)
    if not left:
        matrix, right, upper = matrix.map(lambda t: t.mT), right.map(lambda t: t.mT), not upper
    keep = torch.triu if upper else torch.tril
    triangle = keep(matrix.value)
    if unitriangular:
        triangle.diagonal(dim1=-2, dim2=-1).fill_(1)
    inverse = _inverse(triangle, upper)
    value = inverse @ right.value
    terms = triangle.square() @ value.square()
    residual = sum_variance(size, right.value.square() + terms, terms) + right.dense_total()
    residual += keep(matrix.dense_total()) @ value.square()
    estimate = Estimate(value, inverse.square() @ residual)
    return step.result(estimate if left else estimate.map(lambda t: t.mT), b.dtype, [a, b])
