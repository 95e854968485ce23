"""What a call's outputs should be, and how given outputs measure up."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch

from judge.budget.compare import compare
from judge.budget.derive import Budget, derive
from judge.budget.errors import NoRule, Undecidable
from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.manifest import Gate, Metric
from judge.challenge.model import Challenge
from judge.grading.stated import stated_budgets
from judge.records.errors import JudgeError
from judge.records.precision import Precision
from judge.records.report import GateResult, OutputResult


@dataclass(frozen=True)
class Answer:
    budgets: dict[str, Budget]
    note: str = ""
    """Said in the report where the tolerances are not the derived ones."""

    @property
    def derived(self) -> bool:
        return not self.note


def expect(
    challenge: Challenge,
    call: Call,
    max_operations: int | None = None,
    precision: Precision = Precision.FLOAT32,
) -> Answer:
    """Raises Skip for a call that is too much work, or that cannot be decided."""
    try:
        answer = _answer(challenge, call, max_operations, precision)
    except Undecidable as cause:
        raise Undecidable(f"it cannot be decided: {cause}") from None
    for name, budget in answer.budgets.items():
        if budget.exact.isnan().any():
            raise JudgeError(f"the challenge is at fault: its reference yields NaN in '{name}'")
    return answer


def _answer(
    challenge: Challenge, call: Call, max_operations: int | None, precision: Precision
) -> Answer:
    outputs = [output.name for output in call.signature.outputs]
    with authors_code(challenge.manifest.directory):
        try:
            return Answer(
                derive(
                    challenge.reference_impl,
                    call.arguments(),
                    outputs,
                    max_operations,
                    precision=precision,
                )
            )
        except NoRule as gap:
            if (stated := challenge.stated_tolerance) is None:
                raise
            note = (
                f"Graded by the directory's own tolerance ({stated}) around torch's float32 "
                f"result, since {gap}."
            )
    return Answer(stated_budgets(challenge, stated, call, max_operations), note)


def assess(
    challenge: Challenge, answer: Answer, outputs: Mapping[str, torch.Tensor]
) -> tuple[OutputResult, ...]:
    results, stated = [], challenge.stated_tolerance
    for name, budget in answer.budgets.items():
        comparison = compare(outputs[name], budget)
        gates = tuple(
            _gate(gate, outputs[name], budget.exact)
            for gate in challenge.manifest.gates
            if gate.output == name
        )
        results.append(
            OutputResult(
                name,
                comparison.passed and all(gate.passed for gate in gates),
                finite(comparison.max_abs_diff),
                finite(comparison.budget_used),
                gates,
                compare(outputs[name], stated.around(budget.exact)).passed if stated else None,
            )
        )
    return tuple(results)


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _gate(gate: Gate, got: torch.Tensor, exact: torch.Tensor) -> GateResult:
    error = float((got.double() - exact).square().sum())
    size = float(exact.square().sum())
    nmse = error / size if size else 0.0 if error == 0 else math.inf
    value = nmse if gate.metric is Metric.NMSE else math.sqrt(nmse)
    return GateResult(gate.metric.value, finite(value), gate.limit, value <= gate.limit)
