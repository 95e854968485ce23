"""Copies and changes of type. A cast to a narrow type is an allowance: the value stays exact."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.boxes import Box, broadcast
from judge.budget.errors import NoRule
from judge.budget.estimate import Estimate
from judge.budget.operand import Memo, Operand, decided
from judge.budget.rules.elementwise import as_float, read_broadcast
from judge.budget.rules.selection import comparison, staircase
from judge.budget.rules.table import composite, rule
from judge.budget.step import Step
from judge.budget.ties import Decision


def convert(step: Step, x: Operand, dtype: torch.dtype) -> Operand:
    if x.dtype.is_complex and not dtype.is_complex:
        raise NoRule(f"a cast from {x.dtype} to {dtype}")
    decision = Decision(step.ties)

    def compute(box: Box, memo: Memo) -> Estimate:
        part = read_broadcast(x, box, memo)
        if dtype == x.dtype or x.dtype.is_complex:
            return part
        if dtype.is_complex:
            real = as_float(part, x.dtype, dtype.to_real())
            return Estimate(real.value.to(torch.complex128), real.total())
        if dtype == torch.float8_e4m3fn:
            # It has no infinity: a card's conversion stops at its largest number.
            largest = torch.finfo(dtype).max
            saturated = replace(part, value=part.value.double().clamp(-largest, largest))
            return as_float(saturated, x.dtype, dtype)
        if dtype.is_floating_point:
            return as_float(part, x.dtype, dtype)
        return _to_integer(decision, part, dtype)

    return step.produce(x.shape, dtype, compute, [x], whole_numbers=x.history.whole)


def _to_integer(decision: Decision, part: Estimate, dtype: torch.dtype) -> Estimate:
    if part.exact or not part.value.is_floating_point():
        return Estimate(part.value.to(dtype), part.variance)
    if dtype == torch.bool:
        local = comparison(torch.ne, decision, part, Estimate(part.value.new_zeros(())))
    else:
        local = staircase(torch.trunc, decision, part)
    return Estimate(local.value.to(dtype), local.variance)


@rule("_to_copy", "clone", "lift_fresh_copy")
def to_copy(step: Step, x: Operand, dtype: torch.dtype | None = None, **placement: Any) -> Operand:
    return convert(step, x, dtype or x.dtype)


@rule("copy")
def copy(step: Step, target: Operand, source: Operand, non_blocking: bool = False) -> Operand:
    return convert(step, source.expand(broadcast([target.shape, source.shape])), target.dtype)


def in_type(name: str, x: Tensor, *args: Any, dtype: torch.dtype | None = None) -> Any:
    """Given a type, torch converts the terms to it first, and integers wrap in it."""
    if dtype is None:
        return NotImplemented
    return getattr(torch.ops.aten, name)(x.to(dtype), *args).to(dtype)


for _name in ("sum", "cumsum", "prod", "cumprod"):
    composite(_name)(partial(in_type, _name))


def reinterpret(step: Step, x: Operand, dtype: torch.dtype) -> Operand:
    """`view(dtype)`, as a copy. The bits of a rounded float are not known."""
    estimate = step.read_all(x)
    if x.dtype.is_floating_point and not estimate.exact:
        raise NoRule(f"view({dtype}) of a rounded value")
    bits = decided(estimate, "a reinterpreted value").to(x.dtype, copy=True)
    return step.given(bits.view(dtype))
