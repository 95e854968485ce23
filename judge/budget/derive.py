"""The exact outputs of a reference, and how far from them an honest float32 program can land."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from judge.budget.boxes import Box, Shape, slices, tiles, whole
from judge.budget.caller import default_settings
from judge.budget.generators import seeding_kept_apart
from judge.budget.operand import Operand
from judge.budget.precision import FLOOR, JUMP, output_reach
from judge.budget.step import OperationCount
from judge.budget.ties import Ties, bounded
from judge.budget.trace import Trace
from judge.records.precision import Precision

GPU_BLOCK = 2**23
"""Elements computed at once. A block of float64 takes 64 MiB, and a few dozen are alive."""

CPU_BLOCK = 2**19
"""Smaller, to stay near the cache."""


_DOUBLE_LIMIT = 2**53
"""float64 holds every whole number up to this."""


@dataclass(frozen=True)
class Budget:
    """Both are float64, with the output's shape and on its device. Only integers too large for
    that stay int64."""

    exact: Tensor
    tolerance: Tensor
    summed: bool = True
    """False if no sum or matrix product went into the output."""

    @property
    def shape(self) -> Shape:
        return tuple(self.exact.shape)

    @property
    def device(self) -> torch.device:
        return self.exact.device

    @property
    def block(self) -> int:
        return block_on(self.device)

    def part(self, box: Box) -> "Budget":
        return Budget(self.exact[slices(box)], self.tolerance[slices(box)])

    def whole(self) -> "Budget":
        return self

    def unless(self, where: Tensor, other: "Budget") -> "Budget":
        return Budget(
            torch.where(where, other.exact, self.exact),
            torch.where(where, other.tolerance, self.tolerance),
        )


@dataclass(frozen=True)
class LazyBudget:
    """A budget that is computed for one box at a time, and not kept."""

    shape: Shape
    device: torch.device
    block: int
    part: Callable[[Box], Budget]
    dtype: torch.dtype = torch.float64
    """Of the reference's result."""
    operations: int = 0
    """That the whole reference takes."""
    summed: bool = True
    operation_names: frozenset[str] = frozenset()

    def whole(self) -> Budget:
        wide = torch.int64 if self.dtype in (torch.int64, torch.uint64) else torch.float64
        exact = torch.empty(self.shape, dtype=wide, device=self.device)
        tolerance = torch.empty_like(exact, dtype=torch.float64)
        for box in boxes_of(self):
            part = self.part(box)
            exact[slices(box)], tolerance[slices(box)] = part.exact, part.tolerance
        least = (
            0 if self.dtype == torch.uint64 else -_DOUBLE_LIMIT
        )  # From 2⁶³ on it reads negative.
        large = wide == torch.int64 and ((exact < least) | (exact > _DOUBLE_LIMIT)).any()
        return Budget(exact if large else exact.double(), tolerance, self.summed)


AnyBudget = Budget | LazyBudget


def block_on(device: torch.device) -> int:
    return CPU_BLOCK if device.type == "cpu" else GPU_BLOCK


def boxes_of(budget: AnyBudget) -> Iterator[Box]:
    """In the order of the elements. An empty output has none."""
    return iter(()) if 0 in budget.shape else tiles(whole(budget.shape), budget.block)


def parts_of(budget: AnyBudget) -> Iterator[Budget]:
    return map(budget.part, boxes_of(budget))


def changed(budget: AnyBudget, change: Callable[[Budget], Budget]) -> LazyBudget:
    def part(box: Box) -> Budget:
        return change(budget.part(box))

    return LazyBudget(budget.shape, budget.device, budget.block, part, summed=budget.summed)


def derive(
    reference: Callable[..., Any],
    arguments: Mapping[str, Tensor | int | float],
    outputs: Sequence[str],
    max_operations: int | None = None,
    **options: Any,
) -> dict[str, Budget]:
    """The budgets of the arguments that `reference` writes. It is called with them all in order."""
    lazy = derive_written(reference, arguments, outputs, max_operations, **options)
    return {name: budget.whole() for name, budget in lazy.items()}


def derive_written(
    reference: Callable[..., Any],
    arguments: Mapping[str, Tensor | int | float],
    outputs: Sequence[str],
    max_operations: int | None = None,
    **options: Any,
) -> dict[str, LazyBudget]:
    def written(*given: Any) -> dict[str, Any]:
        reference(*given)
        named = dict(zip(arguments, given, strict=True))
        return {name: named[name] for name in outputs}

    return derive_lazily(written, list(arguments.values()), max_operations, **options)


def derive_returned(
    reference: Callable[..., Any],
    inputs: Sequence[Any],
    max_operations: int | None = None,
    **options: Any,
) -> Any:
    """What `reference(*inputs)` returns, with a Budget in place of each tensor and number."""
    lazy = derive_lazily(reference, inputs, max_operations, **options)
    return tree_map_only(LazyBudget, LazyBudget.whole, lazy)


def derive_lazily(
    reference: Callable[..., Any],
    inputs: Sequence[Any],
    max_operations: int | None = None,
    *,
    precision: Precision = Precision.FLOAT32,
    ties: Ties | None = None,
    device: torch.device | None = None,
    block: int | None = None,
) -> Any:
    """What `reference(*inputs)` returns, with a LazyBudget in place of each tensor and number.

    A complex result's budget is that of `view_as_real` of it.
    Every tensor that it meets is an exact input, and all of the caller's is left as it was.
    `device` is where the budget is computed: by default, beside the inputs or the module.
    `block` changes time and memory, not the result.
    Raises NoRule, Undecidable or TooMuchWork. Reading a part may raise NearTie too.
    """
    device = device or device_of(reference, inputs)
    block, ties = block or block_on(device), ties or Ties()
    meter = OperationCount(max_operations)

    def run(graph: bool) -> Any:
        ties.rankings.clear()
        meter.count = 0
        with torch.set_grad_enabled(graph):
            return Trace(device, block, meter, Precision(precision), ties).run(reference, inputs)

    def budget(output: Operand) -> LazyBudget:
        part = partial(_part, output, ties)
        facts = (output.dtype, meter.count, output.history.summed, frozenset(meter.names))
        return LazyBudget(output.shape, device, block, part, *facts)

    # A graph holds every intermediate, and forbids `out=`: parameters alone do not ask for one.
    graph = any(x.requires_grad for x in tree_leaves(inputs) if isinstance(x, Tensor))
    with default_settings(), seeding_kept_apart(), torch.inference_mode(False):
        try:
            outputs = run(graph)
        except RuntimeError as error:
            if "grad" not in str(error):
                raise
            outputs = run(not graph)
    return tree_map_only(Operand, budget, outputs)


def device_of(reference: Callable[..., Any], inputs: Sequence[Any]) -> torch.device:
    owned = reference.state_dict().values() if isinstance(reference, nn.Module) else ()
    devices = (x.device for x in (*tree_leaves(inputs), *owned) if isinstance(x, Tensor))
    return next((device for device in devices if device.type != "cpu"), torch.device("cpu"))


def _part(output: Operand, ties: Ties, box: Box) -> Budget:
    with default_settings():
        part = output.read(box, {})
        value, variance = part.value, part.dense_total()
        if output.dtype.is_floating_point:
            overflows = value.to(output.dtype).double().abs() == math.inf
            tolerance = output_reach(value, variance, output.dtype) + FLOOR
            return Budget(torch.where(overflows, value * math.inf, value), tolerance)
        if part.exact or not variance.any():
            return Budget(value.long(), variance)
        bounded(variance)
        ties.vague = True
        # It holds the steps that ties may take, with the margin of any honest use, and no more.
        steps = (variance / JUMP).sqrt_().round_()
        return Budget(value.long(), torch.where(steps > 0, steps + 0.75, 0.0))
