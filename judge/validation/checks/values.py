"""Consistent: the inputs, and the quantities measured on them, obey their limits and near them."""

import math
from collections.abc import Iterator

import torch

from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.cases import Case
from judge.challenge.manifest import ValueLimit
from judge.challenge.model import Challenge
from judge.records.errors import BrokenChallenge, Skip, did_you_mean
from judge.validation.prepared_case import meter, run
from judge.validation.records import Finding, Kind, Record, Skipped
from judge.validation.work import Allowance

NEAR = 0.5
"""Random values never hit a bound. One within half of it has the same or the next exponent."""


class ValueCheck:
    """Sees each case in turn, and remembers how large each quantity has been."""

    def __init__(self, challenge: Challenge) -> None:
        self._challenge = challenge
        self._limits = challenge.manifest.limits.values
        self._largest = dict.fromkeys(self._limits, 0.0)
        self._seen = dict.fromkeys(self._limits, 0)
        known = [*(t.name for t in challenge.manifest.signature.inputs), *challenge.measures]
        for name in (limit.name for limit in self._limits if limit.name not in known):
            raise BrokenChallenge(
                f"{challenge.manifest.directory / 'challenge.yaml'}: limits.values bounds "
                f"'{name}', which is neither an input nor in MEASURES; {did_you_mean(name, known)}"
            )

    def obeyed(self, case: Case, call: Call, allowance: Allowance) -> Iterator[Record]:
        for limit in self._limits:
            try:
                values = self._values(limit, call, allowance)
            except Skip as skip:
                yield Skipped(f"the limit on {limit.name}", case.name, str(skip))
                continue
            self._seen[limit] += 1
            if not values.numel():
                continue
            low, high = (end.item() for end in values.double().aminmax())
            # A bound such as 0.1 is reached by the nearest value of the tensor's own type.
            slack = torch.finfo(values.dtype).eps if values.is_floating_point() else 0
            lowest, highest = (
                limit.low - slack * abs(limit.low),
                limit.high + slack * abs(limit.high),
            )
            if not lowest <= low <= high <= highest:
                message = (
                    f"{limit.name} spans [{low:.6g}, {high:.6g}], "
                    f"outside [{limit.low:g}, {limit.high:g}]"
                )
                yield Finding(Kind.OUTSIDE_LIMITS, case.name, message)
            if not math.isnan(low):
                self._largest[limit] = max(self._largest[limit], abs(low), abs(high))

    def reached(self, cases: int) -> Iterator[Record]:
        for limit, largest in self._largest.items():
            bound = max(abs(limit.low), abs(limit.high))
            if largest >= NEAR * bound:
                continue
            gap = f"{limit.name} may be as large as {bound:g}, but is at most {largest:.3g}"
            if self._seen[limit] < cases:
                yield Skipped("limits reached", None, f"{gap} in the cases that ran here")
            else:
                advice = f"add a case with {NEAR * bound:g} or more, or narrow the limit"
                yield Finding(Kind.LIMIT_NOT_REACHED, None, f"{gap}; {advice}")

    def _values(self, limit: ValueLimit, call: Call, allowance: Allowance) -> torch.Tensor:
        if limit.name in call.contents:
            return call.contents[limit.name]
        measure = self._challenge.measures[limit.name]
        measured = run(self._challenge, measure, call.arguments(), meter(allowance))
        with authors_code(self._challenge.manifest.location):
            return torch.as_tensor(measured)
