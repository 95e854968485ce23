"""One case, drawn and derived once, on which every check then runs."""

import math
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch

from judge.budget.precision import unit_of
from judge.budget.rules.narrow import operand_unit
from judge.challenge.call import Call, holds, torch_type
from judge.challenge.cases import Case
from judge.challenge.model import Challenge, Way
from judge.grading.answers import Answer, assess
from judge.grading.stated import running
from judge.records.errors import BrokenChallenge, Skip
from judge.records.precision import Precision
from judge.validation.meter import OUT_OF_MEMORY, OVER_THE_LIMIT, Profile, TooLarge, WorkMeter
from judge.validation.records import Family, Record, Skipped, Trial
from judge.validation.work import Allowance, Work

Outputs = Mapping[str, torch.Tensor]

TINY = 2**15
"""Elements in a case on which even a Python loop over each of them ends soon."""


@dataclass(frozen=True)
class PlainRun:
    """`reference_impl` as it is written, in torch's own float32."""

    arguments: Mapping[str, Any] | None
    """As it left them; None where its tensors would not fit the card."""
    profile: Profile


@dataclass(frozen=True)
class PreparedCase:
    challenge: Challenge
    case: Case
    call: Call
    plain: PlainRun
    answer: Answer
    work: Work
    precision: Precision

    @property
    def profile(self) -> Profile:
        """The reference's, with the allowance that the precision adds to its products."""
        profile = self.plain.profile
        if self.precision is Precision.FLOAT32 or not profile.multiplies_matrices:
            return profile
        unit = max(profile.narrow_unit, operand_unit(self.precision))
        return replace(profile, narrow_unit=unit, longest_clean_product=0)

    @property
    def small(self) -> bool:
        """Whether the work limit lets every way run on it."""
        return self.plain.profile.steps <= self.work.small

    def _attempt(self, name: str, way: Way, derived: bool) -> Outputs | None:
        """The way's outputs, or None if it does not apply. Raises Skip if it cannot be run."""
        fits = self.plain.arguments is not None
        if derived and not fits:
            raise TooLarge(self.work.case.tensor_bytes)
        # The meter doubles the cost of small operations, so it runs only where it may be needed.
        allowance = self.work.way if self.small else self.work.performance
        tiny = self.small and sum(map(math.prod, self.call.shapes.values())) <= TINY
        unbounded = fits and (derived or tiny or math.isinf(allowance.steps))
        arguments = self.call.arguments()
        outcome = run(
            self.challenge, way, arguments, nullcontext() if unbounded else meter(allowance)
        )
        if outcome is NotImplemented:
            return None
        outputs = outputs_of(self.call, arguments)
        # A wrong way that writes nothing would fail every case, and so vouch for any tests.
        resized = any(values.shape != self.call.shapes[key] for key, values in outputs.items())
        if resized or (outcome is not None and all(holds(v).all() for v in outputs.values())):
            path = self.challenge.manifest.directory / "challenge.py"
            raise BrokenChallenge(f"{path}: the way '{name}' must write its outputs in place")
        return outputs

    def share(self, outputs: Outputs) -> float:
        """The largest share of a tolerance or a gate that these outputs use."""
        shares = [0.0]
        for result in assess(self.challenge, self.answer, outputs).results:
            figures = [(result.budget_used, 1.0), *((g.value, g.limit) for g in result.gates)]
            shares += [math.inf if value is None else value / limit for value, limit in figures]
        return max(shares)

    def attempts(
        self, family: Family, own: Mapping[str, Way], derived: Mapping[str, Way]
    ) -> Iterator[tuple[Record, Outputs | None]]:
        """A trial with its outputs for each way that applies, or why the way was skipped."""
        for name, way in {**derived, **own}.items():
            try:
                if (outputs := self._attempt(name, way, name not in own)) is not None:
                    yield Trial(family, name, self.case.name, self.share(outputs)), outputs
            except Skip as skip:
                yield Skipped(name, self.case.name, str(skip)), None


def meter(allowance: Allowance) -> WorkMeter:
    return WorkMeter(allowance.steps, allowance.tensor_bytes)


def run(
    challenge: Challenge, way: Way, arguments: Mapping[str, Any], mode: AbstractContextManager[Any]
) -> Any:
    try:
        with running(challenge), mode:
            return way(*arguments.values())
    except torch.OutOfMemoryError:
        raise Skip(OUT_OF_MEMORY) from None


def outputs_of(call: Call, arguments: Mapping[str, Any]) -> Outputs:
    return {output.name: arguments[output.name] for output in call.signature.outputs}


def run_plainly(challenge: Challenge, call: Call, allowance: Allowance) -> PlainRun:
    """Raises Skip past a limit on steps. A card has none, and its budgets take rows in blocks."""
    arguments, counter = call.arguments(), meter(allowance)
    try:
        run(challenge, challenge.reference_impl, arguments, counter)
    except Skip:
        if math.isfinite(allowance.steps):
            raise Skip(OVER_THE_LIMIT) from None
        # The run ended before it had shown its sums and casts, so the signature stands in.
        longest = max(size for shape in call.shapes.values() for size in shape)
        types = [torch_type(t.type) for t in call.signature.tensors if t.type.narrow]
        unit = max(map(unit_of, types), default=0.0)
        return PlainRun(None, replace(counter.profile, longest_sum=longest, narrow_unit=unit))
    return PlainRun(arguments, counter.profile)
