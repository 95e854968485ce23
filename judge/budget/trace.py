"""Runs a reference on traced tensors, handing each of its operations to a rule."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from judge.budget.bounds import within_bounds
from judge.budget.caller import Belongings
from judge.budget.errors import NoRule, Undecidable
from judge.budget.layout import Layout
from judge.budget.operand import Operand
from judge.budget.rules import COMPLEX, COMPOSITES, FUNCTIONS, RULES, find_rule
from judge.budget.rules.casts import convert, reinterpret
from judge.budget.rules.fourier import to_pairs
from judge.budget.step import OperationCount, Step
from judge.budget.strides import result_order
from judge.budget.ties import Ties
from judge.budget.traced import Scope, Storage, Traced
from judge.records.precision import Precision

SPELLED_OUT = torch._C.DispatchKey.CompositeImplicitAutograd
"""Marks the operations, such as matmul and einsum, that torch itself defines by simpler ones."""


class Trace(TorchDispatchMode):
    """torch keeps its stack of modes per thread, so traces in other threads do not meet."""

    def __init__(
        self,
        device: torch.device,
        block: int,
        meter: OperationCount,
        precision: Precision,
        ties: Ties,
    ) -> None:
        super().__init__()
        self.device, self.block, self.meter, self.precision = device, block, meter, precision
        self.ties = ties
        self.scope, self.belongings = Scope(device), Belongings()
        self.stand_ins: dict[tuple[int, torch.dtype], Storage] = {}
        """For the memory of each real tensor: all that share it see the reference's writes."""
        self.spelling = 0
        """How many composites are under way."""
        compiling, dispatch = "torch._dynamo" in sys.modules, Trace._dispatch
        self.dispatch = torch.compiler.disable(dispatch) if compiling else dispatch
        """Within a reference that has `torch.compile` on it, the rules must not be compiled."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """True would wrap this mode in a guard that imports torch._dynamo, which takes seconds."""
        return False

    def step(self, name: str) -> Step:
        return Step(name, self.device, self.block, self.meter, self.precision, self.ties)

    def run(self, reference: Callable[..., Any], inputs: Sequence[Any]) -> Any:
        """What the reference returns, with an Operand for each tensor and number. Call it once."""
        twins: dict[int, Tensor] = {}

        def twin(tensor: Tensor) -> Tensor:
            lifted = self.lift(tensor).requires_grad_(tensor.requires_grad)
            return twins.setdefault(id(tensor), lifted)

        def operand(result: Tensor | float) -> Operand:
            output = self.lift(torch.as_tensor(result)).operand()
            return to_pairs(self.step("output"), output) if output.dtype.is_complex else output

        try:
            with self.belongings:
                if isinstance(owner := getattr(reference, "__self__", reference), nn.Module):
                    self.belongings.callback(self.belongings.watch(owner.modules()))
                given = tree_map_only(Tensor, twin, tuple(inputs))
                with torch.autograd.set_multithreading_enabled(False), self, _Calls(self):
                    results = reference(*given)
                return tree_map_only((Tensor, int, float), operand, results)
        finally:
            self.scope.ended = True

    def lift(self, tensor: Tensor) -> Traced:
        if isinstance(tensor, Traced):
            return tensor
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise NoRule("reading a sparse, quantised or nested tensor")
        tensor = tensor.resolve_conj().resolve_neg()
        self.belongings.keep_tensor(tensor)
        memory = tensor.untyped_storage()
        length, key = memory.nbytes() // tensor.itemsize, (memory._cdata, tensor.dtype)
        if key not in self.stand_ins:
            given = self.step("input").given(tensor.detach().as_strided((length,), (1,), 0))
            self.stand_ins[key] = Storage(given.source, given.history)
        outline = Layout.of(tensor).carve(torch.empty(length, dtype=tensor.dtype, device="meta"))
        return Traced(self.stand_ins[key], outline, self.scope)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.dispatch(self, func, args, kwargs)

    def _dispatch(self, func: Any, args: Any, kwargs: Any) -> Any:
        if func.namespace == "profiler":
            return func(*args, **(kwargs or {}))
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
            return self._literal(args[0])
        if (func.is_view or name == "_unsafe_view") and name not in RULES:
            return self._view(func, name, self.lift(args[0]), args[1:], kwargs)
        if self.ties.flipping:
            with self:
                args = within_bounds(func, args)
        targets = [kwargs.pop(a.name) for a in func._schema.arguments if a.is_out]
        if (plain := _plain_name(name)) != name:
            targets = [args[0]]
        try:
            results = self._apply(plain, args, kwargs)
        except TypeError as error:
            # torch has checked the arguments, so they are a form that the rule does not take.
            raise NoRule(f"{plain}.{func._overloadname} with these arguments") from error
        if not targets:

            def laid_out(result: Operand | Traced) -> Traced:
                new = result.operand() if isinstance(result, Traced) else result
                order = tuple(range(new.ndim))
                if not self.spelling:
                    order = result_order(func, name, args, kwargs, new.shape)
                new = self.step(name).in_order(new, order)
                return Traced.of(new, self.scope, name if func.is_view else None)

            return _each(results, (Operand, Traced), laid_out)
        for target, result in zip(targets, results if targets[1:] else [results], strict=True):
            self._write(name, target, result)
        return tuple(targets) if targets[1:] else targets[0]

    def _literal(self, tensor: Tensor) -> Traced:
        """From `torch.tensor`. A count kept as a float, as optimisers keep theirs, stays exact."""
        literal = Traced.of(self.step("tensor").given(tensor), self.scope)
        if tensor.is_floating_point() and tensor.double().frac().eq(0).all():
            literal.contents.history = replace(literal.contents.history, whole=True)
        return literal

    def _apply(self, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        self.meter.names.add(name)
        if name in COMPLEX and any(map(_is_complex, args)):
            return self._spell(COMPLEX[name], args, kwargs)
        if name in COMPOSITES:
            results = self._spell(COMPOSITES[name], args, kwargs)
            if results is not NotImplemented:
                return results
        kwargs = {key: self._operands(value) for key, value in kwargs.items()}
        return find_rule(name)(self.step(name), *self._operands(args), **kwargs)

    def by_rule(self, name: str, args: Any) -> Traced:
        return Traced.of(RULES[name](self.step(name), *self._operands(args)), self.scope)

    def _operands(self, args: Any) -> Any:
        return _each(args, Tensor, lambda tensor: self.lift(tensor).operand())

    def _spell(self, composite: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        self.spelling += 1
        try:
            with self:
                return composite(*args, **kwargs)
        finally:
            self.spelling -= 1

    def _write(self, name: str, tensor: Tensor, result: Operand | Traced) -> None:
        target = self.lift(tensor)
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
                reinterpret(self.step(name), base.operand(), *args), self.scope, "view(dtype)"
            )
        if name == "_unsafe_view":
            func = torch.ops.aten.view.default
        try:
            outlines = func(base.outline, *args, **kwargs)
        except RuntimeError:
            if func is not torch.ops.aten.view.default or base.outline.is_contiguous():
                raise
            # A library's kernel may lay its result out otherwise than `result_order` has it.
            copy = convert(self.step(name), base.operand(), base.dtype)
            base = Traced.of(copy, self.scope, "a view of a transposed result")
            outlines = func(base.outline, *args)
        if isinstance(outlines, Tensor) and (outlines.dtype != base.dtype or outlines.is_conj()):
            raise NoRule(name)
        return _each(outlines, Tensor, lambda outline: Traced(base.contents, outline, self.scope))

    def _change_layout(self, func: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Traced:
        """`squeeze_` and its kin, which torch's own matmul uses."""
        tensor = args[0]
        if not isinstance(tensor, Traced) or name.startswith(("resize", "set")):
            raise NoRule(name)
        tensor.outline = getattr(torch.ops.aten, name[:-1])(tensor.outline, *args[1:], **kwargs)
        with torch._C._DisableTorchDispatch():
            func(*args, **kwargs)
        return tensor


class _Calls(TorchFunctionMode):
    """Sees calls before torch turns them into operations. Its mere presence keeps torch.nn's
    transformer layers off their fused paths."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func == Tensor.data.__set__:  # type: ignore[attr-defined]
            return self._set_data(*args)
        if args and isinstance(args[0], Tensor) and not isinstance(args[0], Traced):
            self.trace.belongings.keep_tensor(args[0])
            if func in (Tensor.tolist, Tensor.numpy, Tensor.__deepcopy__):
                return getattr(self._lift(args[0]), func.__name__)(*args[1:])
        return FUNCTIONS.get(func, func)(*args, **(kwargs or {}))

    def _lift(self, tensor: Tensor) -> Traced:
        with torch._C._DisableTorchDispatch():
            return self.trace.lift(tensor)

    def _set_data(self, tensor: Tensor, data: Tensor) -> None:
        if isinstance(tensor, Traced):
            tensor.data = new = self._lift(data)
            tensor.contents, tensor.outline = new.contents, new.outline
        elif (tensor.shape, tensor.dtype) == (data.shape, data.dtype):
            self._lift(tensor).copy_(data.detach())
        else:
            raise NoRule("giving a captured tensor data of another shape or type")


def _plain_name(name: str) -> str:
    """`add` for the in-place `add_`, and `__lshift__` for `__ilshift__`."""
    if name.startswith("__"):
        return name.replace("__i", "__", 1)
    return name.removesuffix("_")


def _is_complex(arg: Any) -> bool:
    return arg.is_complex() if isinstance(arg, Tensor) else isinstance(arg, complex)


def _each(value: Any, kind: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, list | tuple):
        changed = [_each(item, kind, change) for item in value]
        return changed if isinstance(value, list) else tuple(changed)
    return value
