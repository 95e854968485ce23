"""The tensors that a reference is given: they look like its own, and hold estimates."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from judge.budget.boxes import tiles, whole
from judge.budget.errors import NoRule
from judge.budget.estimate import Estimate, History
from judge.budget.layout import Layout
from judge.budget.operand import Deferred, Held, Operand
from judge.budget.step import Step


@dataclass
class Storage:
    """What a tensor and all its views refer to. Writes change it for them all."""

    source: Held | Deferred
    history: History
    stands_for: str | None = None
    """The view that this is a copy in place of. A write would not reach that view's base."""

    def write(self, step: Step, layout: Layout, new: Operand) -> None:
        """`new` is a fresh result with the layout's shape."""
        if self.stands_for:
            raise NoRule(f"a write through {self.stands_for}")
        order = layout.order()
        if layout.permute(order).is_contiguous() and new.numel == math.prod(self.source.shape):
            self.source, self.history = step.in_order(new, order).source, new.history
            return
        stored = self._writable(step, new.dtype).estimate
        variance = stored.variance
        for box in tiles(whole(layout.shape), step.block):
            part, target = new.read(box, {}), layout.part(box)
            target.carve(stored.value).copy_(part.value)
            if variance is None and not part.exact:
                variance = torch.zeros_like(stored.value, dtype=torch.float64)
            if variance is not None:
                target.carve(variance).copy_(part.dense_total())
        self.source = Held(Estimate(stored.value, variance), writable=True)
        self.history = History.of([self.history, new.history])

    def _writable(self, step: Step, dtype: torch.dtype) -> Held:
        if isinstance(self.source, Held) and self.source.writable:
            return self.source
        everything = Operand(self.source, Layout.contiguous(self.source.shape), dtype, self.history)
        old = step.read_all(everything)
        copy = Estimate(old.value, None if old.exact else old.dense_total())
        return Held(copy.map(lambda tensor: tensor.clone(memory_format=torch.contiguous_format)))


@dataclass
class Scope:
    """The call of a reference that a traced tensor belongs to."""

    device: torch.device
    ended: bool = False


class Traced(Tensor):
    contents: Storage
    outline: Tensor
    """A tensor without data, on which torch works out the layout of each view."""
    scope: Scope

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def __new__(cls: Any, contents: Storage, outline: Tensor, scope: Scope) -> "Traced":
        self = Tensor._make_wrapper_subclass(
            cls,
            outline.shape,
            strides=outline.stride(),
            storage_offset=outline.storage_offset(),
            dtype=outline.dtype,
            device=scope.device,
        )
        self.contents, self.outline, self.scope = contents, outline, scope
        return self

    @staticmethod
    def of(result: Operand, scope: Scope, stands_for: str | None = None) -> "Traced":
        strides = result.layout.strides
        outline = torch.empty_strided(result.shape, strides, dtype=result.dtype, device="meta")
        return Traced(Storage(result.source, result.history, stands_for), outline, scope)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """A tensor that outlives its call, in a cache of the reference's, acts as its value."""

        def value(tensor: Traced) -> Tensor:
            if not tensor.scope.ended or func._schema.is_mutable:
                raise NoRule(f"{func} on a tensor that has left the reference's call or thread")
            return tensor.operand().read_all().value.to(tensor.dtype, copy=True)

        args, kwargs = tree_map_only(Traced, value, (args, kwargs or {}))
        return func(*args, **kwargs)

    def operand(self) -> Operand:
        contents = self.contents
        return Operand(contents.source, Layout.of(self.outline), self.dtype, contents.history)

    def item(self) -> Any:
        """A rounded number stays a tensor, so that its error follows it through Python's sums."""
        try:
            return super().item()
        except NoRule:
            return self.detach().reshape(()).clone()

    def tolist(self) -> Any:
        return [row.tolist() for row in self] if self.ndim else self.item()

    def numpy(self, *, force: bool = False) -> Any:
        raise NoRule("numpy")

    def data_ptr(self) -> int:
        raise NoRule("data_ptr")

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.detach().clone().requires_grad_(self.requires_grad)

    def __format__(self, spec: str) -> str:
        """A reference's logging must not stop it."""
        return repr(self)

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"Traced(shape={tuple(self.shape)}, dtype={self.dtype})"
