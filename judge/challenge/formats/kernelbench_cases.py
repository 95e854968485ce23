"""A KernelBench problem's cases: its own `get_inputs`, and the same with other random numbers.

Only the draws inside `get_inputs` change, so what it makes of them stays: a triangle, a softmax.
The shapes stay too, since a solution may count on them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from judge.challenge.cases import Case, DrawnCase
from judge.challenge.formats.kernelbench_outline import Outline, Placing
from judge.challenge.model import Suite
from judge.challenge.signature import Role, Shape

BULKY = 2**22
"""Elements in a call, beyond which drawing it on the host takes longer than grading it."""
_LONG_SUM = 1024
_TERMS = 64
"""Where each output sums over `_LONG_SUM` inputs or more, a sparse case leaves it this many."""


@dataclass(frozen=True)
class _Spread:
    scale: float
    density: float = 1.0


_SPREADS = {
    "signed": (_Spread(1), "The random numbers have both signs."),
    "wide": (_Spread(8), "The random numbers have both signs, and are 8 times as large."),
    "narrow": (_Spread(1 / 32), "The random numbers have both signs, and are 32 times as small."),
}


def suite_of(get_inputs: Callable[[], Any], outline: Outline) -> Suite:
    sizes = dict.fromkeys(Role, 0)
    for tensor in outline.signature.tensors:
        sizes[tensor.role] += math.prod(outline.shapes[tensor.name])
    spreads = dict(_SPREADS)
    floating = all(output.type.floating for output in outline.signature.outputs)
    if floating and not outline.weight_bytes and sizes[Role.IN] >= _LONG_SUM * sizes[Role.OUT] > 0:
        spread = _Spread(8, _TERMS * sizes[Role.OUT] / sizes[Role.IN])
        spreads["sparse"] = spread, "Nearly all random numbers are zero, so each other one counts."
    inputs = partial(_inputs, get_inputs, outline)
    alike: dict[str, Any] = {"shapes": outline.shapes, "bulky": sum(sizes.values()) > BULKY}
    drawn = (
        DrawnCase(f"drawn_{name}", reason, {}, partial(inputs, spread), **alike)
        for name, (spread, reason) in spreads.items()
    )
    signed, *others = drawn
    return Suite(
        None,
        (),
        Case("performance", "The problem's own get_inputs.", {}, partial(inputs, None), **alike),
        drawn=(replace(signed, usual_scale=True), *others),
    )


def _inputs(
    get_inputs: Callable[[], Any],
    outline: Outline,
    spread: _Spread | None,
    rng: np.random.Generator,
    shapes: Mapping[str, Shape],
    device: str,
) -> dict[str, Tensor]:
    def drawn(spread: _Spread | None) -> dict[str, Tensor]:
        with Placing(device), _Spreading(spread) if spread else nullcontext():
            tensors = [leaf for leaf in tree_leaves(get_inputs()) if isinstance(leaf, Tensor)]
        return dict(zip((t.name for t in outline.signature.inputs), tensors, strict=True))

    # An index that is made from a random float would leave its range.
    whole = [t.name for t in outline.signature.inputs if spread and not t.type.floating]
    plain = {name: tensor for name, tensor in drawn(None).items() if name in whole} if whole else {}
    return drawn(spread) | plain


class _Spreading(TorchFunctionMode):
    """In place, and on the tensor's own device: an input can take 16 GiB."""

    def __init__(self, spread: _Spread) -> None:
        super().__init__()
        self._scale, self._density = spread.scale, spread.density

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        values = func(*args, **(kwargs or {}))
        uniform = func in (torch.rand, torch.rand_like)
        # A lone number is rather a scale or a probability than data.
        if (uniform or func in (torch.randn, torch.randn_like)) and values.ndim:
            data = values.detach()
            (data.mul_(2).sub_(1) if uniform else data).mul_(self._scale)
            if self._density < 1:
                data.masked_fill_(torch.empty_like(data).uniform_() >= self._density, 0)
        return values
