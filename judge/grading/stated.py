"""What another suite's own tolerance decides: cases without a budget, and slight errors."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from judge.budget.boxes import Box, slices
from judge.budget.compare import squared_size
from judge.budget.derive import AnyBudget, Budget, LazyBudget, block_on, changed
from judge.budget.errors import TooMuchWork, Undecidable
from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.model import Challenge, StatedTolerance
from judge.grading.operations import Interception, operation_count

SLIGHT = 2.0**-13
"""Of an output's RMS. TF32 and half round to 2⁻¹¹, so their errors stay outside it."""

_LEAST_CHARGE = 10_000
"""Operations counted for any torch call, so that a long Python loop meets the limit too."""


@contextmanager
def running(challenge: Challenge) -> Iterator[None]:
    """For running a challenge's code in real float32: cuDNN convolves in TF32 by default."""
    with authors_code(challenge.manifest.location), torch.backends.cudnn.flags(enabled=False):
        yield


def stated_budgets(
    challenge: Challenge, stated: StatedTolerance, call: Call, max_operations: int | None
) -> dict[str, LazyBudget]:
    """Around torch's own float32 result, as such suites grade. Integers must be equal."""
    arguments: dict[str, Any] = call.arguments(copy_inputs=not challenge.manifest.problem)
    with running(challenge), Watch(math.inf if max_operations is None else max_operations):
        challenge.reference_impl(*arguments.values())
    return {
        o.name: around(arguments[o.name], stated if o.type.floating else StatedTolerance(0, 0))
        for o in call.signature.outputs
    }


def around(result: torch.Tensor, stated: StatedTolerance) -> LazyBudget:
    def part(box: Box) -> Budget:
        return stated.around(result[slices(box)].double())

    return LazyBudget(tuple(result.shape), result.device, block_on(result.device), part)


def with_slight_errors(budget: AnyBudget, stated: StatedTolerance) -> AnyBudget:
    """Another suite never asked for its reference's formula, only for its result."""
    slight = SLIGHT * math.sqrt(squared_size(budget) / math.prod(budget.shape))
    return widened(budget, stated, slight)


def widened(budget: AnyBudget, stated: StatedTolerance, most: float = math.inf) -> AnyBudget:
    """To the stated tolerance, as far as that is under `most`."""

    def wider(part: Budget) -> Budget:
        allowed = stated.around(part.exact).tolerance.clamp(max=most)
        return Budget(part.exact, torch.maximum(part.tolerance, allowed))

    return changed(budget, wider)


class Watch(Interception):
    """Stops a reference that draws random numbers, or passes a count of operations."""

    def __init__(self, operations: float, allow_random: bool = False) -> None:
        super().__init__()
        self._left, self._allow_random = operations, allow_random

    def run(self, name: str, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        # Fused attention carries the tag for its optional dropout.
        random = torch.Tag.nondeterministic_seeded in func.tags and "attention" not in name
        if random and not self._allow_random:
            raise Undecidable(f"the reference draws torch's random numbers ({name})")
        self._left -= max(operation_count(name, func, args), _LEAST_CHARGE)
        if self._left < 0:
            raise TooMuchWork("its reference is over the work limit")
        return func(*args, **kwargs)
