"""Sees a way's torch operations after torch has reduced them to a few: `@` and einsum to `mm`."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_FIRST_FACTOR = {
    **dict.fromkeys(["mm", "bmm", "mv", "dot", "_scaled_mm"], 0),
    **dict.fromkeys(["addmm", "baddbmm", "addmv"], 1),
}


class Interception(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Nothing here is compiled, and shielding a mode from the compiler imports it: 2 s.
        return False

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        return self.run(func.overloadpacket.__name__, func, list(args), dict(kwargs or {}))

    def run(self, name: str, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError


def factors(name: str) -> slice | None:
    """Where a matrix product has its two factors among its arguments."""
    first = _FIRST_FACTOR.get(name)
    return None if first is None else slice(first, first + 2)


def operation_count(name: str, func: Any, args: Sequence[Any]) -> int:
    """Roughly, the arithmetic that one torch operation stands for."""
    tensors = [] if func.is_view else [arg for arg in args if isinstance(arg, torch.Tensor)]
    if name in ("mm", "bmm", "addmm", "baddbmm"):
        return 2 * tensors[-2].numel() * tensors[-1].shape[-1]
    if name == "convolution":
        return 2 * tensors[0].numel() * tensors[1].numel() // max(tensors[0].shape[1], 1)
    return sum(tensor.numel() for tensor in tensors)


def product_elements(left: torch.Tensor, right: torch.Tensor) -> int:
    return math.prod(left.shape[:-1]) * (right.shape[-1] if right.dim() > 1 else 1)
