"""What a call's outputs should be, and how given outputs measure up."""

import math
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch

from judge.budget.compare import Comparison, compare, finite, squared_error, squared_size, within
from judge.budget.derive import AnyBudget, Budget, LazyBudget, changed, derive_written
from judge.budget.errors import NearTie, NoRule, Singular, Spreads, Undecidable
from judge.budget.generators import seeded
from judge.budget.settlements import Expectation, Fit, Outputs
from judge.budget.ties import Ties
from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.manifest import Gate, Metric
from judge.challenge.model import Challenge, StatedTolerance
from judge.grading.backstop import Backstop
from judge.grading.checker import Checker
from judge.grading.stated import SLIGHT, running, stated_budgets, widened, with_slight_errors
from judge.records.errors import BrokenChallenge, JudgeError
from judge.records.precision import Precision
from judge.records.report import GateResult, OutputResult

KEPT_WHOLE = 2**27
"""Elements of an output, whose budget then takes 2 GiB. A larger one's is computed at each use."""


class YieldsNaN(JudgeError):
    """The reference has no answer for a call."""


@dataclass(frozen=True)
class Answer:
    budgets: Mapping[str, AnyBudget]
    """Where more than one answer is right, those of one of them."""
    note: str = ""
    """Said in the report where another suite's tolerances stand in for the derived ones."""
    expectation: Expectation | None = None
    """Present if the budgets were derived in this process."""
    checker: Checker | None = None
    backstop: Backstop | None = None
    operations: int = 0
    """That the reference takes, if the budgets are derived."""
    operation_names: Set[str] = frozenset()


@dataclass(frozen=True)
class Assessment:
    results: tuple[OutputResult, ...]
    budgets: Mapping[str, AnyBudget]
    """What each element was held against."""
    notes: list[str] = field(default_factory=list)
    objection: str = ""
    """Of the challenge's own checker."""

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)


def expect(
    challenge: Challenge,
    call: Call,
    max_operations: int | None = None,
    precision: Precision = Precision.FLOAT32,
) -> Answer:
    """Raises Skip for a call that is too much work, or that cannot be decided."""
    if challenge.check_outputs:
        checker = Checker(challenge, call, max_operations)
        return Answer(checker.budgets, checker=checker)
    try:
        return _derived(challenge, call, max_operations, precision)
    except Undecidable as cause:
        raise Undecidable(f"it cannot be decided: {cause}") from None


def _kept(name: str, budget: AnyBudget) -> AnyBudget:
    """A large one raises YieldsNaN or NearTie only when it is read, and so is derived once."""

    def checked(part: Budget) -> Budget:
        if part.exact.isnan().any():
            raise YieldsNaN(f"the challenge is at fault: its reference yields NaN in '{name}'")
        return part

    if math.prod(budget.shape) <= KEPT_WHOLE:
        return checked(budget.whole())
    return changed(budget, checked)


def _derived(
    challenge: Challenge, call: Call, max_operations: int | None, precision: Precision
) -> Answer:
    outputs, operations = [output.name for output in call.signature.outputs], [0]

    def derive(ties: Ties) -> dict[str, LazyBudget]:
        # A derivation writes to nothing, so the copies of the inputs need not be kept.
        arguments = call.arguments(copy_inputs=False) | dict(call.contents)
        reference = challenge.reference_impl
        budgets = derive_written(
            reference, arguments, outputs, max_operations, precision=precision, ties=ties
        )
        operations.extend(budget.operations for budget in budgets.values())
        return budgets

    with authors_code(challenge.manifest.location):
        try:
            expectation = Expectation(derive, _kept)
        except (NoRule, Singular) as gap:
            if challenge.stated_tolerance is None:
                raise
            return expect_as_stated(challenge, call, max_operations, str(gap))
    is_problem = challenge.manifest.problem
    return Answer(
        expectation.budgets,
        expectation=expectation,
        backstop=Backstop(challenge, call, precision, expectation) if is_problem else None,
        operations=max(operations),
        operation_names=expectation.operation_names,
    )


def reference_passes(challenge: Challenge, call: Call, answer: Answer) -> bool:
    """Run as it is written. It may not, where a sum overflows its type on the way, say."""
    arguments: dict[str, Any] = call.arguments()
    try:
        with running(challenge), seeded(0):
            challenge.reference_impl(*arguments.values())
        return assess(challenge, answer, {name: arguments[name] for name in answer.budgets}).passed
    except (MemoryError, torch.OutOfMemoryError):  # Only the budget works a block at a time.
        return True
    except (BrokenChallenge, Spreads):
        return False


def expect_as_stated(
    challenge: Challenge, call: Call, max_operations: int | None, why: str
) -> Answer:
    """As another suite grades its own problem."""
    stated = challenge.stated_tolerance
    assert stated, "only another suite's problem has one"
    note = (
        f"Graded by the challenge's own tolerance ({stated}) around torch's float32 result, "
        f"since {why}."
    )
    budgets = stated_budgets(challenge, stated, call, max_operations)
    return Answer({name: _kept(name, budget) for name, budget in budgets.items()}, note)


def assess(challenge: Challenge, answer: Answer, outputs: Outputs) -> Assessment:
    """Of all the outputs, or of some. Raises Spreads where near-ties leave a failure open."""
    stated, notes, objection = challenge.stated_tolerance, [answer.note] if answer.note else [], ""
    outputs = {name: outputs[name] for name in answer.budgets if name in outputs}
    if answer.checker:
        off = math.inf if (objection := answer.checker.objection(outputs)) else 0.0
        fit = Fit(answer.budgets, dict.fromkeys(outputs, Comparison(off, off, not objection)))
    elif answer.expectation:
        with authors_code(challenge.manifest.location):
            fit = answer.expectation.fit(outputs)
    else:
        fit = Fit.of(outputs, answer.budgets)
    if stated and answer.expectation and not fit.passed:
        fit = _allowing_slight_errors(fit, stated, outputs, notes)
    if not fit.passed and not fit.decided:
        raise Spreads
    if not fit.passed and challenge.draws_noise:
        raise Undecidable(
            "it cannot be decided: Model draws random numbers as it runs, and the answer is not "
            "the one that torch's draws give; draw them with the same torch functions"
        )
    # A problem's suite holds answers against torch's and not the exact ones, so it is asked apart.
    asked = None if challenge.manifest.problem else stated
    results = []
    for name, got in outputs.items():
        comparison, budget = fit.comparisons[name], fit.budgets[name]
        gates = [
            _gate(gate, got, budget) for gate in challenge.manifest.gates if gate.output == name
        ]
        if answer.backstop and (gross := answer.backstop.check(name, got, budget, comparison)):
            gates.append(gross)
            notes.append(Backstop.NOTE)
        results.append(
            OutputResult(
                name,
                comparison.passed and all(gate.passed for gate in gates),
                finite(comparison.max_abs_diff),
                finite(comparison.budget_used),
                tuple(gates),
                _within_stated(got, answer.budgets[name], asked) if asked else None,
                by_checker=bool(answer.checker),
            )
        )
    return Assessment(tuple(results), fit.budgets, notes, objection)


def passes(challenge: Challenge, answer: Answer, outputs: Outputs) -> bool:
    """As `assess(...).passed`, but a large answer that is plainly wrong is not read to its end."""
    stated = challenge.stated_tolerance or StatedTolerance(0, 0)
    if answer.expectation and answer.expectation.covers_ties:
        lazy = {
            n: b for n, b in answer.budgets.items() if isinstance(b, LazyBudget) and n in outputs
        }
        with suppress(NearTie), authors_code(challenge.manifest.location):
            if not all(within(outputs[name], widened(each, stated)) for name, each in lazy.items()):
                return False
    return assess(challenge, answer, outputs).passed


def _allowing_slight_errors(
    fit: Fit, stated: StatedTolerance, outputs: Outputs, notes: list[str]
) -> Fit:
    """An output that fails even so keeps its derived budget, against which it is explained."""
    budgets, comparisons = dict(fit.budgets), dict(fit.comparisons)
    for name, got in outputs.items():
        if got.is_floating_point() and not comparisons[name].passed:
            if not within(got, widened(budgets[name], stated)):  # Quick, and needs no RMS.
                continue
            wider = with_slight_errors(budgets[name], stated)
            if (comparison := compare(got, wider)).passed:
                budgets[name], comparisons[name] = wider, comparison
                notes.append(
                    f"Some elements of '{name}' are outside their error budget, as when a formula "
                    "cancels more than the reference's. They pass, since the challenge's own "
                    f"tolerance ({stated}) holds and each error is under 1/{1 / SLIGHT:,.0f} of "
                    "the output's RMS."
                )
    return Fit(budgets, comparisons, fit.decided)


def _within_stated(got: torch.Tensor, budget: AnyBudget, stated: StatedTolerance) -> bool:
    return within(got, changed(budget, lambda part: stated.around(part.exact)))


def _gate(gate: Gate, got: torch.Tensor, budget: AnyBudget) -> GateResult:
    error, size = squared_error(got, budget), squared_size(budget)
    nmse = error / size if size else 0.0 if error == 0 else math.inf
    value = nmse if gate.metric is Metric.NMSE else math.sqrt(nmse)
    return GateResult(gate.metric.value, finite(value), gate.limit, value <= gate.limit)
