"""Operations on integers and booleans alone. Nothing rounds, so torch's own result is exact."""

from typing import Any

import torch
from torch import Tensor

from judge.budget.errors import NoRule
from judge.budget.estimate import Estimate
from judge.budget.operand import Operand, decided
from judge.budget.rules.elementwise import Constants, apply
from judge.budget.rules.table import rule
from judge.budget.step import Step


def on_integers(step: Step, *args: Any, **kwargs: Any) -> Any:
    packet: Any = getattr(torch.ops.aten, step.name, None)
    if packet is None:
        raise NoRule(step.name)
    tags = (getattr(packet, overload).tags for overload in packet.overloads())
    if step.name.endswith("shift__") or any(torch.Tag.pointwise in each for each in tags):
        return apply(None, len(args), Constants.EXACT, False, step, *args, **kwargs)

    def exact(arg: Any) -> Any:
        if isinstance(arg, list):
            return [exact(item) for item in arg]
        if not isinstance(arg, Operand):
            return arg
        if arg.dtype.is_floating_point or arg.dtype.is_complex:
            raise NoRule(step.name)
        return decided(step.read_all(arg), f"an operand of {step.name}")

    def result(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        if value.is_floating_point() or value.is_complex():
            raise NoRule(step.name)
        return step.result(Estimate(value.to(step.device, copy=True)), value.dtype)

    values = packet(*map(exact, args), **{key: exact(arg) for key, arg in kwargs.items()})
    return tuple(map(result, values)) if isinstance(values, tuple) else result(values)


@rule("_local_scalar_dense")
def to_python(step: Step, x: Operand) -> Any:
    estimate = step.read_all(x)
    if not x.dtype.is_floating_point:
        return decided(estimate, "the reference's control flow").item()
    if not estimate.exact and estimate.dense_total().any():
        advice = "keep it a tensor, with torch's functions in place of those of `math`"
        raise NoRule("float() of a rounded value", advice)
    return estimate.value.item()
