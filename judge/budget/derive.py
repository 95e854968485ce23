"""The exact outputs of a reference, and how far from them an honest float32 program can land."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import KeyPath, keystr, tree_leaves, tree_map_with_path

from judge.budget.boxes import tiles, whole, within
from judge.budget.caller import default_settings, generators_kept
from judge.budget.operand import Operand, decided
from judge.budget.precision import FLOOR, output_reach
from judge.budget.step import OperationCount
from judge.budget.trace import Trace
from judge.records.precision import Precision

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
    precision: Precision = Precision.FLOAT32,
    block: int | None = None,
) -> dict[str, Budget]:
    """Calls `reference` with `arguments` in order, and leaves them as they are.

    Raises NoRule, Undecidable or TooMuchWork. `block` changes time and memory, not the result.
    """

    def written(*given: Any) -> dict[str, Any]:
        reference(*given)
        named = dict(zip(arguments, given, strict=True))
        return {name: named[name] for name in outputs}

    # The generators are not put back: another thread may be drawing a case from them.
    return _derive(written, list(arguments.values()), max_operations, precision, None, block)


def derive_returned(
    reference: Callable[..., Any],
    inputs: Sequence[Any],
    max_operations: int | None = None,
    *,
    precision: Precision = Precision.FLOAT32,
    device: torch.device | None = None,
    block: int | None = None,
) -> Any:
    """What `reference(*inputs)` returns, with a Budget in place of each tensor and number.

    A complex result's budget is that of `view_as_real` of it.
    Every tensor that it meets is an exact input, and all of the caller's is left as it was.
    `device` is where the budget is computed: by default, beside the inputs or the module.
    """
    with generators_kept():
        return _derive(reference, inputs, max_operations, precision, device, block)


def _derive(
    reference: Callable[..., Any],
    inputs: Sequence[Any],
    max_operations: int | None,
    precision: Precision,
    device: torch.device | None,
    block: int | None,
) -> Any:
    device = device or _device_of(reference, inputs)
    block = block or (CPU_BLOCK if device.type == "cpu" else GPU_BLOCK)

    def run(graph: bool) -> Any:
        with torch.set_grad_enabled(graph):
            trace = Trace(device, block, OperationCount(max_operations), Precision(precision))
            return trace.run(reference, inputs)

    def budget(path: KeyPath, output: Any) -> Any:
        name = keystr(path).replace("[", "").replace("]", " ").strip()
        name = name if name.startswith("'") else f"the result {name}".strip()
        return _budget(name, output, device, block) if isinstance(output, Operand) else output

    # A graph holds every intermediate, and forbids `out=`: parameters alone do not ask for one.
    graph = any(x.requires_grad for x in tree_leaves(inputs) if isinstance(x, Tensor))
    with default_settings(device):
        try:
            outputs = run(graph)
        except RuntimeError as error:
            if "grad" not in str(error):
                raise
            outputs = run(not graph)
        return tree_map_with_path(budget, outputs)


def _device_of(reference: Callable[..., Any], inputs: Sequence[Any]) -> torch.device:
    owned = reference.state_dict().values() if isinstance(reference, nn.Module) else ()
    devices = (x.device for x in (*tree_leaves(inputs), *owned) if isinstance(x, Tensor))
    return next((device for device in devices if device.type != "cpu"), torch.device("cpu"))


def _budget(name: str, output: Operand, device: torch.device, block: int) -> Budget:
    exact = torch.empty(output.shape, dtype=torch.float64, device=device)
    tolerance = torch.zeros_like(exact)
    everything = whole(output.shape)
    for box in tiles(everything, block):
        part, index = output.read(box, {}), within(box, everything)
        if output.dtype.is_floating_point:
            overflows = part.value.to(output.dtype).double().abs() == math.inf
            exact[index] = torch.where(overflows, part.value * math.inf, part.value)
            tolerance[index] = output_reach(part.value, part.dense_total(), output.dtype) + FLOOR
        else:
            exact[index] = decided(part, name)
    return Budget(exact, tolerance)
