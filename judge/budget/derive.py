"""The exact outputs of a reference, and how far from them an honest float32 program can land."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from judge.budget.boxes import tiles, whole, within
from judge.budget.operand import Operand, decided
from judge.budget.precision import FLOOR
from judge.budget.step import OperationCount
from judge.budget.trace import Trace

GPU_BLOCK = 2**23
"""Elements computed at once. A block of float64 takes 64 MiB, and a few dozen are alive."""

CPU_BLOCK = 2**19
"""Smaller, to stay near the cache."""


@dataclass(frozen=True)
class Budget:
    """Both are float64, with the output's shape and on its device."""

    exact: Tensor
    tolerance: Tensor


def derive(
    reference: Callable[..., Any],
    arguments: Mapping[str, Tensor | int | float],
    outputs: Sequence[str],
    max_operations: int | None = None,
    *,
    block: int | None = None,
) -> dict[str, Budget]:
    """Calls `reference` once, with `arguments` in order, and leaves them as they are.

    Raises NoRule, Undecidable or TooMuchWork. `block` changes time and memory, not the result.
    """
    device = next(value.device for value in arguments.values() if isinstance(value, Tensor))
    block = block or (CPU_BLOCK if device.type == "cpu" else GPU_BLOCK)
    trace = Trace(device, block, OperationCount(max_operations))
    with torch.inference_mode(False), torch.no_grad():
        traced = {n: trace.lift(v) for n, v in arguments.items() if isinstance(v, Tensor)}
        with trace:
            reference(*{**arguments, **traced}.values())
        return {name: _budget(name, traced[name].operand(), device, block) for name in outputs}


def _budget(name: str, output: Operand, device: torch.device, block: int) -> Budget:
    exact = torch.empty(output.shape, dtype=torch.float64, device=device)
    tolerance = torch.zeros_like(exact)
    everything = whole(output.shape)
    for box in tiles(everything, block):
        part, index = output.read(box, {}), within(box, everything)
        if output.dtype.is_floating_point:
            overflows = part.value.to(output.dtype).double().abs() == math.inf
            exact[index] = torch.where(overflows, part.value * math.inf, part.value)
            tolerance[index] = part.reach() + FLOOR
        else:
            exact[index] = decided(part, f"'{name}'")
    return Budget(exact, tolerance)
