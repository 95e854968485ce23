"""What all elementwise rules share: broadcasting, types, and errors carried to first order."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from judge.budget.boxes import Box, broadcast
from judge.budget.errors import NoRule
from judge.budget.estimate import Axes, Estimate, Shared, add_all
from judge.budget.operand import Memo, Operand
from judge.budget.precision import ROUNDING, UNIT, WHOLE_LIMIT, finite, storage_variance, unit_of
from judge.budget.rules.doubts import integer_doubt
from judge.budget.rules.table import F, rule
from judge.budget.step import Step
from judge.budget.ties import bounded

MAX_SHARED = 4
"""Shared errors followed at once: softmax's two, and two more. Older ones are taken as each
element's own."""

MAKE_WHOLE = ("floor", "ceil", "trunc", "round", "sign")
"""Their results are whole numbers, so that an index computed from them is exact."""

Slope = float | Tensor | Callable[[], Tensor] | None
"""∂result/∂operand. A function is called only if the operand has an error; None stands for 0."""


@dataclass(frozen=True)
class Local:
    """An operation near its operands' values."""

    value: Tensor
    slopes: Sequence[Slope] = ()
    roundings: float | Tensor = 0
    """Its own variance, in units of R·value²."""
    variance: Tensor | None = None
    """Any of its own variance that is not in proportion to the value."""
    linear: int = 0
    """In how many leading operands it is linear, so that it could be done to a sum's terms."""
    bias: Tensor | None = None
    """The deviation of an error of its own that all the elements may have in common."""


class Constants(enum.Enum):
    """What becomes of a Python number that the operands' type cannot hold."""

    EXACT = enum.auto()  # the operation's roundings already allow for it
    FOLLOWED = enum.auto()  # its rounding is one error, which a recurrence compounds at each step
    UNCERTAIN = enum.auto()  # it has the variance of one rounding
    ROUNDED = enum.auto()  # it is only compared or copied, so it is meant as its type holds it


def elementwise(
    *names: str, operands: int = 1, constants: Constants = Constants.EXACT, whole: bool = False
) -> Callable[[F], F]:
    """Enters a formula, which gets an Estimate for each of the first `operands` arguments and
    returns a Local. `whole`: it maps whole numbers to whole numbers."""

    def enter(formula: F) -> F:
        rule(*names)(partial(apply, formula, operands, constants, whole))
        return formula

    return enter


def apply(
    formula: Callable[..., Local] | None,
    count: int,
    constants: Constants,
    whole: bool,
    step: Step,
    /,
    *args: Any,
    **kwargs: Any,
) -> Operand:
    """Without a formula, only integers are served."""
    tensors = [arg for arg in args if isinstance(arg, Operand)]
    shape = broadcast(tensor.shape for tensor in tensors)
    if formula is None and any(tensor.dtype.is_floating_point for tensor in tensors):
        raise NoRule(step.name)
    dtype = step.native(*map(_specimen, args), **kwargs).dtype
    if dtype.is_complex or any(tensor.dtype.is_complex for tensor in tensors):
        raise NoRule(f"{step.name} of complex numbers")
    leading = [a.expand(shape) if isinstance(a, Operand) else a for a in args[:count]]
    if not dtype.is_floating_point and not any(t.dtype.is_floating_point for t in tensors):
        compute = partial(_on_integers, step, [*leading, *args[count:]], kwargs, dtype)
        return step.produce(shape, dtype, compute, tensors)
    if formula is None:
        raise NoRule(step.name)
    if constants is Constants.FOLLOWED and any(tensor.history.summed for tensor in tensors):
        constants = Constants.EXACT  # Beside a sum's error it is not worth the passes.
    common = dtype if dtype.is_floating_point else _compared_as(args[:count])
    whole = step.name in MAKE_WHOLE or (whole and all(map(_is_whole, (*args, *kwargs.values()))))

    def compute_floats(box: Box, memo: Memo) -> Estimate:
        parts = [_read(step, arg, common, constants, box, memo) for arg in leading]
        local = formula(*parts, *args[count:], **kwargs)
        if whole and isinstance(local.roundings, int) and local.roundings:
            local = replace(local, roundings=local.roundings * (local.value.abs() > WHOLE_LIMIT))
        local = replace(local, linear=0) if whole else local
        return stored_as(propagate(local, parts), dtype, rounds=not _is_zero(local.roundings))

    return step.produce(shape, dtype, compute_floats, tensors, whole_numbers=whole)


def propagate(local: Local, parts: Sequence[Estimate | None]) -> Estimate:
    """var r = Σ (∂r/∂x)²·var x, plus the operation's own."""
    variances: list[Tensor | None] = [local.variance]
    shared: list[Shared] = []
    repeats: dict[Axes, Tensor] = {}
    pending: list[list[Tensor]] = []
    for place, (part, given) in enumerate(zip(parts, local.slopes, strict=False)):
        if part is None or part.exact or given is None:
            continue
        slope = given() if callable(given) else given
        if part.variance is not None:
            variances.append(_times(part.variance, slope * slope))
        if part.if_scaled and place < local.linear:
            gained, left = part.scaled_by(slope)
            variances.append(gained)
            pending.append(left)
        for error in part.shared:
            _include(shared, replace(error, deviation=finite(error.deviation * slope)))
        for axes, count in part.repeats.items():
            repeats[axes] = torch.maximum(repeats[axes], count) if axes in repeats else count
    if local.bias is not None:
        shared.append(Shared(frozenset(range(-local.value.ndim, 0)), finite(local.bias)))
    variances += [old.deviation * old.deviation for old in shared[:-MAX_SHARED]]
    variance = add_all(variances)
    if not _is_zero(local.roundings):
        own = (local.value * local.value).mul_(_times_rounding(local.roundings))
        variance = finite(own if variance is None else own + variance)
    elif variance is not None:
        variance = variance.nan_to_num(nan=0.0, posinf=0.0)
    if_scaled = tuple(finite(reduce(torch.add, each)) for each in zip(*pending, strict=True))
    return Estimate(local.value, variance, tuple(shared[-MAX_SHARED:]), repeats, if_scaled)


def _include(errors: list[Shared], new: Shared) -> None:
    same = [i for i, old in enumerate(errors) if new.constant and old.constant == new.constant]
    if same:
        new = replace(new, deviation=new.deviation + errors.pop(same[0]).deviation)
    errors.append(new)


def stored_as(estimate: Estimate, dtype: torch.dtype, rounds: bool = True) -> Estimate:
    """A result of a type narrower than float32 is computed in float32, then rounded once more."""
    if not rounds or unit_of(dtype) == UNIT:
        return estimate
    rounding = finite(storage_variance(estimate.value, dtype))
    return replace(estimate, variance=add_all([estimate.variance, rounding]))


def read_broadcast(operand: Operand, box: Box, memo: Memo) -> Estimate:
    """An element that is broadcast takes the same error everywhere it goes."""
    part = operand.read_unexpanded(box, memo)
    sizes = range(-operand.ndim, 0)
    spread = frozenset(a for a in sizes if operand.shape[a] > 1 and not operand.layout.moves(a))
    if not spread or part.exact or not operand.dtype.is_floating_point:
        return part
    return Estimate(part.value, None, (Shared(spread, part.dense_total().sqrt()),))


def as_float(part: Estimate, source: torch.dtype, dtype: torch.dtype) -> Estimate:
    """The value stays exact, with the variance of any rounding to `dtype`."""
    value = part.value.double()
    if not source.is_floating_point:
        bounded(part.variance)
    if source.is_floating_point:
        if source == dtype or dtype.itemsize > source.itemsize:
            return part
        rounding = finite(storage_variance(value, dtype))
    elif source == torch.bool or source.itemsize == 1 < dtype.itemsize:
        return replace(part, value=value)
    else:
        rounding = storage_variance(value, dtype) * (value.abs() > 1 / unit_of(dtype))
    return replace(part, value=value, variance=add_all([part.variance, rounding]))


def held_by(dtype: torch.dtype, number: Any) -> Any:
    """The nearest number of a type."""
    wide = torch.float64 if isinstance(number, float) else None
    return torch.tensor(number, dtype=wide, device="cpu").to(dtype).item()


def _read(
    step: Step, arg: Any, common: torch.dtype, constants: Constants, box: Box, memo: Memo
) -> Estimate | None:
    """An operand, as torch converts it to the type that they all have in common."""
    if arg is None:
        return None
    if isinstance(arg, Operand):
        part = read_broadcast(arg, box, memo)
        keep = arg.dtype == torch.bool and constants is Constants.ROUNDED
        return part if keep else as_float(part, arg.dtype, common)
    if constants is Constants.ROUNDED:
        return Estimate(step.scalar(held_by(common, arg)))
    narrow = common if unit_of(common) > UNIT else torch.float32
    if constants is Constants.UNCERTAIN and held_by(narrow, arg) != arg:
        return Estimate(step.scalar(arg), finite(storage_variance(step.scalar(arg), narrow)))
    if constants is Constants.FOLLOWED and held_by(torch.float32, arg) != arg:
        rounding = Shared(frozenset(), step.scalar(arg * ROUNDING**0.5), constant=arg)
        return Estimate(step.scalar(arg), shared=(rounding,))
    return Estimate(step.scalar(arg))


def _compared_as(args: Sequence[Any]) -> torch.dtype:
    first, *others = map(_specimen, args)
    return torch.result_type(first, *others) if others else first.dtype


def _on_integers(
    step: Step, args: Sequence[Any], kwargs: dict[str, Any], dtype: Any, box: Box, memo: Memo
) -> Estimate:
    """torch's own result, in doubt wherever an operand is."""
    parts = [arg.read_unexpanded(box, memo) if isinstance(arg, Operand) else arg for arg in args]
    value = step.native(*(p.value if isinstance(p, Estimate) else p for p in parts), **kwargs)
    return Estimate(value.to(dtype), integer_doubt(step.name, parts, dtype, plain=not kwargs))


def _specimen(arg: Any) -> Any:
    """A tiny stand-in, from which torch itself works out the result's type."""
    if isinstance(arg, Operand):
        return torch.ones((1,) * min(arg.ndim, 1), dtype=arg.dtype, device="cpu")
    return arg


def _is_whole(arg: Any) -> bool:
    if isinstance(arg, Operand):
        return arg.history.whole
    return not isinstance(arg, float) or arg.is_integer()


def _is_zero(roundings: float | Tensor) -> bool:
    return not isinstance(roundings, Tensor) and roundings == 0


def _times(variance: Tensor, factor: float | Tensor) -> Tensor:
    return variance if not isinstance(factor, Tensor) and factor == 1 else variance * factor


def _times_rounding(roundings: float | Tensor) -> float | Tensor:
    return (roundings.double() if isinstance(roundings, Tensor) else roundings) * ROUNDING
