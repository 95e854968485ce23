"""Rejects a gross error that the budget of a problem in KernelBench's format would let through.

The budget allows a sum in any order. Over a billion terms, one float32 total stops growing, so the
tolerance is as large as the answer. An author would add a smaller case, but a problem has one size.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from judge.budget.compare import Comparison, finite, squared_error, squared_size
from judge.budget.derive import AnyBudget
from judge.budget.settlements import Expectation
from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.manifest import Metric
from judge.challenge.model import Challenge
from judge.grading.torch_settings import torch_at
from judge.records.errors import BrokenChallenge, Skip
from judge.records.precision import Precision
from judge.records.report import GateResult

ATTAINED = 1e-4
"""KernelBench's rtol. Where torch's own ‖error‖ / ‖exact‖ is under it, the answer is no noise."""
LIMIT = 100 * ATTAINED


@dataclass(frozen=True)
class Backstop:
    NOTE: ClassVar[str] = (
        f"The answer is off by more than {LIMIT:.0%}, where torch's own is within {ATTAINED:.2%}. "
        "The error budget is wider than that here, as it is for a very long sum. If yours goes "
        "into one float32 total, add it up as a tree, or in double."
    )

    challenge: Challenge
    call: Call
    precision: Precision
    expectation: Expectation

    def check(
        self, name: str, got: Tensor, budget: AnyBudget, comparison: Comparison
    ) -> GateResult | None:
        """The failed gate, if there is one."""
        if not (comparison.passed and got.is_floating_point() and got.numel()):
            return None
        # It nearly always ends here, without another pass over the budget.
        norm = torch.linalg.vector_norm(got if got.itemsize >= 4 else got.float()).item()
        if comparison.max_abs_diff * math.sqrt(got.numel()) <= norm * LIMIT / 2:
            return None
        error, size = squared_error(got, budget), squared_size(budget)
        if not size or error <= size * LIMIT**2 or not self._attained(name, budget, size):
            return None
        return GateResult(
            Metric.RELATIVE_ERROR.value, finite(math.sqrt(error / size)), LIMIT, False
        )

    def _attained(self, name: str, budget: AnyBudget, size: float) -> bool:
        """Whether torch's answer is close, whichever way the near-ties fall."""
        arguments: dict[str, Any] = self.call.arguments(copy_inputs=False)
        try:
            with authors_code(self.challenge.manifest.location):
                with torch_at(self.precision, self.call.device):
                    self.challenge.reference_impl(*arguments.values())
                own, most = arguments[name], size * ATTAINED**2
                return (
                    squared_error(own, budget) <= most
                    and squared_error(own, self.expectation.contrary()[name]) <= most
                )
        except (BrokenChallenge, Skip):  # It bears no autocast, or its ties contradict each other.
            return False
