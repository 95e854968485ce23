"""Explains a failed comparison: its worst element, where it fails, and what that suggests."""

import math

import numpy as np
import torch

from judge.budget.compare import compare, shares
from judge.budget.derive import Budget
from judge.challenge.call import POISON
from judge.grading.answers import finite
from judge.grading.clusters import describe_cluster
from judge.records.report import Element, HeatMap, Mismatch

HEAT_MAP_CELLS = 48
"""At most, each way."""

# TF32 and half keep 11 bits where float32 keeps 24, so their errors are 2¹³ times as large. A
# budget is eight deviations of several roundings, which leaves them within about 2¹⁴ budgets.
_LOW_PRECISION_SHARE = 2**14
_LOW_PRECISION_RELATIVE = 2**-5


def explain(case: str, output: str, got: torch.Tensor, budget: Budget) -> Mismatch:
    share = shares(got, budget)
    failed = ~(share <= 1)
    flat = int(share.argmax())
    value, exact = got.reshape(-1)[flat].item(), budget.exact.reshape(-1)[flat].item()
    worst = Element(
        tuple(map(int, np.unravel_index(flat, got.shape))),
        _number(value, 9),
        _number(exact, 9),
        finite(float(budget.tolerance.reshape(-1)[flat])),
    )
    return Mismatch(
        case=case,
        output=output,
        expected=_preview(budget.exact),
        got=_preview(got),
        max_abs_diff=finite(compare(got, budget).max_abs_diff),
        worst=worst,
        failed_elements=int(failed.sum()),
        elements=got.numel(),
        where=describe_cluster(failed) if failed.any() else "no single element",
        suggests=_suggestion(got, budget, share, failed),
        heat_map=_heat_map(share),
    )


def _suggestion(
    got: torch.Tensor, budget: Budget, share: torch.Tensor, failed: torch.Tensor
) -> str:
    if not failed.any():
        return "each element is within its budget, but together they lean too far: sums too narrow"
    wrong = got.double()[failed]
    raw = got.reshape(-1).view(torch.uint8).view(got.numel(), -1)
    unwritten = int(((raw == POISON).all(1) & failed.reshape(-1)).sum())
    if 2 * unwritten >= len(wrong):
        return (
            "never written: these elements still hold what the judge filled them with. Check the "
            "grid's size and the bounds of the last tile"
        )
    if not got.is_floating_point():
        return "a logic error: integers are compared exactly"
    if 2 * int(wrong.isnan().sum()) >= len(wrong):
        return (
            "NaN: from 0/0, inf - inf or an exp that overflowed, or from memory that was never "
            "written or lies outside a buffer (the judge fills both with NaN)"
        )
    if not wrong.isfinite().all():
        return "some values are not finite: an overflow, or a division by zero"
    if not wrong.any():
        return "the values are zero: an underflow, or a sum that never ran"
    exact = budget.exact[failed]
    scale = float((wrong * exact).sum() / exact.square().sum())
    if (
        len(wrong) >= 8
        and abs(scale - 1) > 1e-3
        and ((wrong - scale * exact).abs() <= 1e-4 * wrong.abs()).all()
    ):
        return f"every wrong value is {scale:.4g} times the right one: a wrong or missing factor"
    largest = float(budget.exact.nan_to_num(0, 0, 0).abs().max())
    small = float((wrong - exact).abs().max()) <= _LOW_PRECISION_RELATIVE * largest
    if small and float(share.max()) <= _LOW_PRECISION_SHARE:
        return (
            "precision: errors of this size come from TF32 or half products or sums, or from a "
            "constant that is slightly off"
        )
    return "a logic error: the values are much further off than any rounding would put them"


def _number(value: float, digits: int) -> str:
    return str(value) if isinstance(value, int) else f"{value:.{digits}g}"


def _preview(tensor: torch.Tensor) -> str:
    flat = tensor.reshape(-1)
    digits = 6 if tensor.is_floating_point() else 19

    def listed(part: torch.Tensor) -> list[str]:
        return [_number(value, digits) for value in part.tolist()]

    words = listed(flat) if len(flat) <= 4 else [*listed(flat[:2]), "...", *listed(flat[-1:])]
    return f"[{', '.join(words)}]"


def _heat_map(share: torch.Tensor) -> HeatMap:
    columns = share.shape[-1] if share.dim() else 1
    matrix = share.reshape(1, -1, columns).nan_to_num(math.inf, math.inf)
    size = (min(matrix.shape[1], HEAT_MAP_CELLS), min(columns, HEAT_MAP_CELLS))
    patches = torch.nn.functional.adaptive_max_pool2d(matrix, size)[0].tolist()
    cells = tuple(tuple(finite(float(f"{cell:.3g}")) for cell in row) for row in patches)
    return HeatMap(matrix.shape[1], columns, cells)
