"""A small case's inputs and budgets, as they go from one of the judge's processes to another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch

from judge.budget.derive import Budget
from judge.challenge.call import Call, bytes_of, case_elements, torch_type
from judge.challenge.cases import Case
from judge.challenge.drawn.plan import SMALL
from judge.challenge.expressions import Scalars
from judge.challenge.manifest import Manifest
from judge.challenge.signature import Shape
from judge.grading.answers import Answer


def small_cases(manifest: Manifest, cases: Iterable[Case]) -> list[Case]:
    """Those that are left to the other process."""
    return [c for c in cases if not c.bulky and case_elements(manifest, c) <= SMALL[0]]


@dataclass(frozen=True)
class Parcel:
    """It holds arrays, since torch would send each tensor as a file of shared memory."""

    scalars: Scalars
    shapes: Mapping[str, Shape]
    contents: Mapping[str, np.ndarray]
    """As bytes, since numpy has neither bfloat16 nor fp8."""
    budgets: Mapping[str, tuple[np.ndarray, np.ndarray, bool]]
    rest: Answer

    @classmethod
    def of(cls, call: Call, answer: Answer) -> Self | None:
        """None unless the budgets decide every output by themselves."""
        if not (answer.expectation and answer.expectation.is_plain):
            return None
        whole = {name: budget.whole() for name, budget in answer.budgets.items()}
        return cls(
            dict(call.scalars),
            call.shapes,
            {name: bytes_of(tensor).numpy() for name, tensor in call.contents.items()},
            {name: (b.exact.numpy(), b.tolerance.numpy(), b.summed) for name, b in whole.items()},
            replace(answer, budgets={}, expectation=None),
        )

    def opened(self, manifest: Manifest, device: str) -> tuple[Call, Answer]:
        placed = partial(torch.as_tensor, device=device)
        contents = {}
        for tensor in (t for t in manifest.signature.tensors if t.name in self.contents):
            values = torch.empty(self.shapes[tensor.name], dtype=torch_type(tensor.type))
            bytes_of(values).numpy()[:] = self.contents[tensor.name]
            contents[tensor.name] = values.to(device)
        budgets = {
            name: Budget(placed(exact), placed(tolerance), summed)
            for name, (exact, tolerance, summed) in self.budgets.items()
        }
        call = Call(manifest.signature, self.scalars, self.shapes, contents, device)
        return call, replace(self.rest, budgets=budgets)
