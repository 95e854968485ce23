"""Conditioned: the performance test's largest tolerance is small against its answer's spread."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch

from judge.budget.derive import Budget
from judge.grading.answers import expect
from judge.records.errors import BrokenChallenge, Skip, Stop
from judge.validation.meter import Profile
from judge.validation.prepared_case import PreparedCase
from judge.validation.records import Conditioning, Finding, Kind, Record

ALWAYS_ENOUGH = 2**-8
"""A test that checks every element to 8 bits of the answer's spread is never called blind."""

MARGIN = 8.0
"""Over what the length of the sums and the declared precision cost on the best of inputs."""

RANGES = (1.0, 0.1)
"""Tried in turn for the suggestion; scores shrink with the square of the range."""

_DEVIATIONS = 8
_FLOAT32_UNIT = 2**-24


def check_conditioning(prepared: PreparedCase) -> Iterator[Record]:
    if not prepared.answer.expectation:
        return
    for output in (o.name for o in prepared.call.signature.outputs if o.type.floating):
        measured = _measure(output, prepared.answer.budgets[output].whole(), prepared.profile)
        yield measured
        if measured.ratio > measured.limit:
            yield Finding(
                Kind.ILL_CONDITIONED,
                prepared.case.name,
                f"the largest tolerance of '{output}' is {measured.ratio:.2g} of its standard "
                f"deviation, where {measured.limit:.2g} is the most that keeps the test sharp; "
                f"{_suggestion(prepared, output)}",
            )


def _measure(output: str, budget: Budget, profile: Profile) -> Conditioning:
    finite = budget.exact.isfinite()
    exact, tolerance = budget.exact[finite], budget.tolerance[finite]
    if not exact.numel():
        return Conditioning(output, 0.0, ALWAYS_ENOUGH)
    deviations = exact - exact.mean() if exact.numel() > 1 else exact
    spread = deviations.square().mean().sqrt().item()
    if spread == 0:
        return Conditioning(output, math.inf, ALWAYS_ENOUGH)
    # A tolerance scales with its element, so the largest one stands out as far as the largest
    # element does: the first rows of causal attention are 25 deviations from the rest.
    crest = deviations.abs().max().item() / spread
    # Rounding to fp8 alone may cost more than the spread, and no inputs mend that.
    most = max(1.0, 2 * crest * _DEVIATIONS * profile.narrow_unit / math.sqrt(3))
    limit = min(max(MARGIN * crest * _unavoidable(profile), ALWAYS_ENOUGH), most)
    return Conditioning(output, tolerance.max().item() / spread, limit)


def _unavoidable(profile: Profile) -> float:
    """The relative tolerance of the longest sum when nothing cancels, and of a declared cast."""
    n = profile.longest_sum
    variance = (n + 4) * _FLOAT32_UNIT**2 / 3 + (n * _FLOAT32_UNIT / 16) ** 2
    return _DEVIATIONS * math.sqrt(variance + profile.narrow_unit**2 / 3)


def _suggestion(prepared: PreparedCase, output: str) -> str:
    """A range that has been tried: the same inputs are moved into it and derived again."""
    call = prepared.call
    floats = {t.name: call.contents[t.name] for t in call.signature.inputs if t.type.floating}
    for bound in RANGES:
        moved = {
            name: _into(values, bound) for name, values in floats.items() if _past(values, bound)
        }
        if not moved:
            continue
        try:
            answer = expect(
                prepared.challenge,
                replace(call, contents={**call.contents, **moved}),
                precision=prepared.precision,
            )
        except (BrokenChallenge, Skip, Stop):
            continue
        trial = _measure(output, answer.budgets[output].whole(), prepared.profile)
        if trial.ratio <= trial.limit:
            return f"with {', '.join(moved)} in [{-bound:g}, {bound:g}] it is {trial.ratio:.2g}"
    return "no narrower range mends it: look for cancellation, or inputs that are all alike"


def _past(values: torch.Tensor, bound: float) -> bool:
    values = values.float()
    return bool(values.numel() and values.abs().max() > bound and values.max() > values.min())


def _into(values: torch.Tensor, bound: float) -> torch.Tensor:
    low, high = values.float().aminmax()
    return ((2 * (values.float() - low) / (high - low) - 1) * bound).to(values.dtype)
