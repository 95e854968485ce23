"""`judge.compare` and `judge.assert_close`: any result against any torch function."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from judge.budget.caller import default_settings
from judge.budget.derive import AnyBudget, LazyBudget, boxes_of, derive_lazily, device_of
from judge.budget.errors import NoRule, Singular, Spreads, Undecidable
from judge.budget.mismatch import explain
from judge.budget.needed import (
    like_rounded_operands,
    precision_advice,
    precision_needed,
    with_cause,
)
from judge.budget.other_gelu import other_gelu
from judge.budget.results import Unlike, budgets_in, tensors_in
from judge.budget.settlements import Expectation, Fit
from judge.budget.ties import Ties
from judge.records.errors import BadInput
from judge.records.mismatch_text import comparison_lines, mismatch_facts
from judge.records.precision import Precision
from judge.records.report import Mismatch
from judge.records.text import budget_share, figure

LOOSE = 0.1
"""A median tolerance over this share of the answer's spread is worth a warning. One rounding to
bfloat16 takes 0.02."""

_STORED_RESULT = (
    "If the reference returns a result that was computed earlier, that counts as an exact input: "
    "pass the function that computes it."
)


@dataclass(frozen=True)
class Result:
    """True if it passed. `str` of it says why not."""

    passed: bool
    budget_used: float
    """The largest |error| / tolerance of any element. Infinite where nothing was comparable."""
    max_abs_diff: float
    precision_needed: Precision | None
    """The strictest precision at which it would pass."""
    message: str = field(repr=False)
    mismatch: Mismatch | None = field(default=None, repr=False)
    """The first output that failed, explained."""
    warnings: tuple[str, ...] = field(default=(), repr=False)
    """Why the outcome may show little."""
    decided: bool = field(default=True, repr=False)
    """False where near-ties leave a failure open."""

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join([self.message, *self.warnings])


def compare(
    got: Any, reference: Callable[..., Any], *inputs: Any, precision: str = "float32"
) -> Result:
    """Holds `got` against `reference(*inputs)`, each element within its own error budget.

    Raises BadInput for a reference that has no budget. The reference's own errors pass through.
    """
    allowed = Precision.named(precision)
    if not callable(reference):
        raise BadInput(
            f"the reference must be a function or a module, not a {type(reference).__name__}: "
            "the budget comes from its operations. Call compare(got, function, *inputs)"
        )
    if device_of(reference, inputs).type == "meta":
        raise BadInput("the reference's tensors are on the meta device, which holds no values")
    try:
        with default_settings(), torch.no_grad():
            return _Comparing(got, reference, inputs).result(allowed)
    except Unlike as difference:
        return Result(False, math.inf, math.inf, None, str(difference))
    except NoRule as gap:
        raise BadInput(f"{gap}; {gap.advice}") from gap
    except Singular as cause:
        raise BadInput(f"{cause}; give it one that is better conditioned") from cause
    except Undecidable as cause:
        advice = "pass them in as inputs, and call .eval() on a module that has dropout"
        raise BadInput(f"{cause}; {advice}") from cause


def assert_close(
    got: Any, reference: Callable[..., Any], *inputs: Any, precision: str = "float32"
) -> None:
    """As `compare`, but raises AssertionError unless it passes."""
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if not (result := compare(got, reference, *inputs, precision=precision)):
        raise AssertionError(str(result))
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=2)


class _Comparing:
    def __init__(self, got: Any, reference: Callable[..., Any], inputs: tuple[Any, ...]) -> None:
        self._got, self._reference, self._inputs = got, reference, inputs
        # A reference that only captures its tensors most likely has them where `got` is.
        self._device = device_of(reference, inputs or (got,))
        self._tensors: dict[str, torch.Tensor] | None = None
        self._operation_names: set[str] = set()

    def _fit(self, precision: Precision) -> Fit:
        def derive(ties: Ties) -> Mapping[str, LazyBudget]:
            returned = derive_lazily(
                self._reference, self._inputs, precision=precision, ties=ties, device=self._device
            )
            budgets = budgets_in(returned)
            self._tensors = self._tensors or tensors_in(self._got, returned)
            return budgets

        expectation = Expectation(derive)
        self._operation_names = expectation.operation_names
        return expectation.fit(self._tensors or {})

    def result(self, allowed: Precision) -> Result:
        fit, order = self._fit(allowed), list(Precision)

        def passes(precision: Precision) -> bool:
            if precision is allowed:
                return fit.passed
            hopeless = not fit.passed and order.index(precision) < order.index(allowed)
            return not hopeless and self._fit(precision).passed

        needed = precision_needed(passes)
        largest = max(each.max_abs_diff for each in fit.comparisons.values())
        used = f"it uses {budget_share(fit.used)} of the error budget at {allowed}"
        got = self._tensors or {}
        given = [x for x in tree_leaves(self._inputs) if isinstance(x, torch.Tensor)]
        doubts = tuple(_overwritten(got, given))
        if fit.passed:
            message = f"Passed: {used}. Max abs diff: {figure(largest)}"
            loose = (line for name, each in fit.budgets.items() for line in _loose(name, each))
            doubts += (*loose, *_doubles(got, fit.budgets))
            return Result(True, fit.used, largest, needed, message, warnings=doubts)
        name = next(name for name, each in fit.comparisons.items() if not each.passed)
        mismatch = explain("", name, got[name], fit.budgets[name], inputs=given)
        if cause := other_gelu(self._operation_names, lambda: self._fit(allowed).passed):
            headline = f"Wrong answer: {cause}"
            mismatch = replace(mismatch, suggests=cause.partition(". ")[0])
        elif needed and like_rounded_operands(mismatch):
            headline = precision_advice(needed, f'precision="{needed}"')
            mismatch = with_cause(mismatch, needed)
        elif mismatch.worst.exact == "nan":
            headline = "Nothing can pass, since the reference yields NaN. Try other inputs."
        elif not fit.decided:
            headline = f"It cannot be decided: {Spreads.REASON}. Try other inputs."
        elif mismatch.worst.tolerance == 0 and not self._inputs:
            headline = f"Wrong answer. {_STORED_RESULT}"
        else:
            measured = fit.used < math.inf and mismatch.worst.tolerance
            headline = f"Wrong answer: {used}." if measured else "Wrong answer."
        facts = dict(mismatch_facts(mismatch))
        if not fit.decided:
            del facts["This suggests"]
        listed = (f"  {label:<15}{text}" for label, text in facts.items())
        message = "\n".join([headline, *comparison_lines(mismatch), *listed])
        return Result(False, fit.used, largest, needed, message, mismatch, doubts, fit.decided)


def _overwritten(got: Mapping[str, torch.Tensor], inputs: list[torch.Tensor]) -> Iterator[str]:
    """A kernel that works in place has changed the input that the reference is then given."""

    def place(tensor: torch.Tensor) -> tuple[Any, ...]:
        return tensor.device, tensor.data_ptr(), tensor.numel()

    places = {place(x) for x in inputs if x.numel()}
    for name, tensor in got.items():
        if place(tensor) in places:
            yield (
                f"'{name}' is one of the inputs. If the kernel wrote there, the reference has read "
                "its result: give the reference a copy from before the call."
            )


def _doubles(got: Mapping[str, torch.Tensor], budgets: Mapping[str, AnyBudget]) -> Iterator[str]:
    for name, budget in budgets.items():
        wanted = budget.dtype if isinstance(budget, LazyBudget) else None
        if wanted == got[name].dtype == torch.float64:
            yield (
                f"'{name}' is float64, but its budget is float32's: a kernel that computes in "
                "float32 would pass too."
            )


def _loose(name: str, budget: AnyBudget) -> Iterator[str]:
    """Judged by the first block, since a lazy budget is computed anew for each reading."""
    if (box := next(boxes_of(budget), None)) is None:
        return
    part = budget.part(box)
    exact, tolerance = (each[part.exact.isfinite()] for each in (part.exact, part.tolerance))
    if not exact.is_floating_point() or not exact.any():
        return
    size, spread = exact.square().mean().sqrt().item(), exact.std(correction=0).item()
    # An answer that is constant, such as a lone number, has only its size.
    ratio = tolerance.median().item() / (spread if spread > 1e-9 * size else size or math.inf)
    if ratio > LOOSE:
        yield (
            f"The median tolerance of '{name}' is {figure(ratio)} times the spread of its values, "
            "so a wrong kernel could pass too. Use inputs on which less cancels, shorter sums, or "
            "fewer layers at once."
        )
