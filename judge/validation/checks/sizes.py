"""Consistent: the cases' scalars obey the limits, and reach both ends of each."""

import math
from collections.abc import Iterator, Sequence

from judge.challenge.authors_code import authors_code
from judge.challenge.call import case_shapes
from judge.challenge.cases import Case
from judge.challenge.manifest import Limits
from judge.challenge.model import Challenge, Suite
from judge.validation.records import Finding, Kind, Record


def check_sizes(challenge: Challenge, suite: Suite) -> Iterator[Record]:
    manifest = challenge.manifest
    with authors_code(manifest.location):
        sweep = challenge.sweep() if challenge.sweep else ()
        for case in (*suite.cases, *sweep):
            case_shapes(manifest, case)
            yield from _obeyed(manifest.limits, case)
        yield from _reached(manifest.limits, suite.cases)


def _obeyed(limits: Limits, case: Case) -> Iterator[Record]:
    for size in limits.sizes:
        if not size.holds(case.scalars):
            value = size.quantity.value(case.scalars)
            message = f"{size.quantity} is {value}, outside [{size.low}, {size.high}]"
            yield Finding(Kind.OUTSIDE_LIMITS, case.name, message)
    for rule in limits.rules:
        if not rule.value(case.scalars):
            yield Finding(Kind.OUTSIDE_LIMITS, case.name, f"it breaks the rule {rule}")


def _reached(limits: Limits, cases: Sequence[Case]) -> Iterator[Record]:
    for size in limits.sizes:
        for end in (size.low, size.high):
            pairs = ((size.quantity.value(c.scalars), end.value(c.scalars)) for c in cases)
            if not any(math.isclose(*pair, rel_tol=1e-12) for pair in pairs):
                message = f"no case has {size.quantity} = {end}; add one, or narrow the limit"
                yield Finding(Kind.LIMIT_NOT_REACHED, None, message)
