"""Runs a reference on traced tensors, handing each of its operations to a rule."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from judge.budget.errors import NoRule, Undecidable
from judge.budget.layout import Layout
from judge.budget.operand import Operand
from judge.budget.rules import COMPOSITES, RULES, Redirect, find_rule
from judge.budget.rules.casts import convert, reinterpret
from judge.budget.step import OperationCount, Step
from judge.budget.traced import Traced

SPELLED_OUT = torch._C.DispatchKey.CompositeImplicitAutograd
"""Marks the operations, such as matmul and einsum, that torch itself defines by simpler ones."""


class Trace(TorchDispatchMode):
    """torch keeps its stack of modes per thread, so traces in other threads do not meet."""

    def __init__(self, device: torch.device, block: int, meter: OperationCount) -> None:
        super().__init__()
        self.device, self.block, self.meter = device, block, meter

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """True would wrap this mode in a guard that imports torch._dynamo, which takes seconds."""
        return False

    def step(self, name: str) -> Step:
        return Step(name, self.device, self.block, self.meter)

    def lift(self, tensor: Tensor) -> Traced:
        if isinstance(tensor, Traced):
            return tensor
        return Traced.of(self.step("input").given(tensor), self.device)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func._schema.name.removeprefix("aten::"), dict(kwargs or {})
        if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), SPELLED_OUT):
            # Not func.decompose, which prefers definitions in Python that import sympy.
            with self:
                return func._op_dk(SPELLED_OUT, *args, **kwargs)
        if torch.Tag.nondeterministic_seeded in func.tags and name not in COMPOSITES:
            raise Undecidable(f"the reference draws torch's random numbers ({name})")
        if torch.Tag.inplace_view in func.tags:
            return self._change_layout(func, name, args, kwargs)
        if name == "lift_fresh":
            return self.lift(args[0])
        if (func.is_view or name == "_unsafe_view") and name not in RULES:
            return self._view(func, name, self.lift(args[0]), args[1:], kwargs)
        targets = [kwargs.pop(a.name) for a in func._schema.arguments if a.is_out]
        if (plain := _plain_name(name)) != name:
            targets = [args[0]]
        try:
            results = self._apply(plain, args, kwargs)
        except TypeError as error:
            # torch has checked the arguments, so they are a form that the rule does not take.
            raise NoRule(f"{plain}.{func._overloadname} with these arguments") from error
        if not targets:
            view = name if func.is_view else None
            return _each(results, Operand, lambda result: Traced.of(result, self.device, view))
        for target, result in zip(targets, results if targets[1:] else [results], strict=True):
            self._write(name, target, result)
        return tuple(targets) if targets[1:] else targets[0]

    def _apply(self, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        if name in COMPOSITES:
            with self:
                results = COMPOSITES[name](*args, **kwargs)
            if isinstance(results, Redirect):
                name, args, kwargs = results.name, results.args, {}
            elif results is not NotImplemented:
                return results

        def operand(tensor: Tensor) -> Operand:
            return self.lift(tensor).operand()

        args = _each(args, Tensor, operand)
        kwargs = {key: _each(value, Tensor, operand) for key, value in kwargs.items()}
        return find_rule(name)(self.step(name), *args, **kwargs)

    def _write(self, name: str, target: Tensor, result: Operand | Traced) -> None:
        if not isinstance(target, Traced):
            raise NoRule(f"{name} into a tensor made outside the reference")
        step, new = self.step(name), result.operand() if isinstance(result, Traced) else result
        if new.shape != target.shape:
            raise NoRule(f"{name} of shape {new.shape} into a tensor of {tuple(target.shape)}")
        if isinstance(result, Traced) or new.dtype != target.dtype:
            new = convert(step, new, target.dtype)
        target.contents.write(step, Layout.of(target.outline), new)

    def _view(self, func: Any, name: str, base: Traced, args: Any, kwargs: dict[str, Any]) -> Any:
        self.meter.charge(0)
        if func is torch.ops.aten.view.dtype:
            return Traced.of(
                reinterpret(self.step(name), base.operand(), *args), self.device, "view(dtype)"
            )
        if name == "_unsafe_view":
            func = torch.ops.aten.view.default
        try:
            outlines = func(base.outline, *args, **kwargs)
        except RuntimeError:
            if func is not torch.ops.aten.view.default or base.outline.is_contiguous():
                raise
            # Results here are contiguous, where torch's keep their operand's order of strides.
            copy = convert(self.step(name), base.operand(), base.dtype)
            base = Traced.of(copy, self.device, "a view of a transposed result")
            outlines = func(base.outline, *args)
        if isinstance(outlines, Tensor) and (outlines.dtype != base.dtype or outlines.is_conj()):
            raise NoRule(name)
        return _each(outlines, Tensor, lambda outline: Traced(base.contents, outline, self.device))

    def _change_layout(self, func: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Traced:
        """`squeeze_` and its kin, which torch's own matmul uses."""
        tensor = args[0]
        if not isinstance(tensor, Traced) or name.startswith(("resize", "set")):
            raise NoRule(name)
        tensor.outline = getattr(torch.ops.aten, name[:-1])(tensor.outline, *args[1:], **kwargs)
        with torch._C._DisableTorchDispatch():
            func(*args, **kwargs)
        return tensor


def _plain_name(name: str) -> str:
    """`add` for the in-place `add_`, and `__lshift__` for `__ilshift__`."""
    if name.startswith("__"):
        return name.replace("__i", "__", 1)
    return name.removesuffix("_")


def _each(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, list | tuple):
        changed = [_each(item, kind, change) for item in value]
        return changed if isinstance(value, list) else tuple(changed)
    return value
