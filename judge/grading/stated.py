"""The answer to another suite's problem where the budget has no rule."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from judge.budget.derive import Budget
from judge.budget.errors import TooMuchWork, Undecidable
from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.model import Challenge, StatedTolerance
from judge.grading.operations import Interception, operation_count

_LEAST_CHARGE = 10_000
"""Operations counted for any torch call, so that a long Python loop meets the limit too."""


@contextmanager
def running(challenge: Challenge) -> Iterator[None]:
    """For running a challenge's code in real float32: cuDNN convolves in TF32 by default."""
    with authors_code(challenge.manifest.directory), torch.backends.cudnn.flags(enabled=False):
        yield


def stated_budgets(
    challenge: Challenge, stated: StatedTolerance, call: Call, max_operations: int | None
) -> dict[str, Budget]:
    """Around torch's own float32 result, as such suites grade. Integers must be equal."""
    arguments: dict[str, Any] = call.arguments()
    with running(challenge), _Watch(math.inf if max_operations is None else max_operations):
        challenge.reference_impl(*arguments.values())
    return {
        o.name: (stated if o.type.floating else StatedTolerance(0, 0)).around(
            arguments[o.name].double()
        )
        for o in call.signature.outputs
    }


class _Watch(Interception):
    """Stops a reference that draws random numbers, or passes a count of operations."""

    def __init__(self, operations: float) -> None:
        super().__init__()
        self._left = operations

    def run(self, name: str, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        # Fused attention carries the tag for its optional dropout.
        if torch.Tag.nondeterministic_seeded in func.tags and "attention" not in name:
            raise Undecidable(f"the reference draws torch's random numbers ({name})")
        self._left -= max(operation_count(name, func, args), _LEAST_CHARGE)
        if self._left < 0:
            raise TooMuchWork("its reference is over the work limit")
        return func(*args, **kwargs)
