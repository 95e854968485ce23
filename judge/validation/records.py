"""What the checks yield, and the record of one challenge's validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec


class Kind(StrEnum):
    UNPASSABLE = "unpassable"
    TOOTHLESS = "toothless"
    TRIVIAL_ANSWER = "trivial_answer"
    CONSTANT_ANSWER = "constant_answer"
    UNUSED_INPUT = "unused_input"
    ILL_CONDITIONED = "ill_conditioned"
    UNDECIDABLE = "undecidable"
    OUTSIDE_LIMITS = "outside_limits"
    LIMIT_NOT_REACHED = "limit_not_reached"
    NOT_REPEATABLE = "not_repeatable"
    BAD_REFERENCE = "bad_reference"
    BAD_STATEMENT = "bad_statement"
    BAD_STARTER = "bad_starter"
    WRONG_VERDICT = "wrong_verdict"
    BROKEN = "broken"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    case: str | None
    message: str


@dataclass(frozen=True)
class Skipped:
    check: str
    case: str | None
    reason: str


TEETH = "teeth"
"""The check that is skipped when it stays open whether a wrong answer can pass."""


class Family(StrEnum):
    HONEST = "honest"
    WRONG = "wrong"
    TRIVIAL = "trivial"


@dataclass(frozen=True)
class Trial:
    """One cell of the matrix. A way that does not apply to a case has no trial there."""

    family: Family
    way: str
    case: str
    share: float
    """Of the budget at the worst element, or of a gate if that is more."""


class Basis(StrEnum):
    BUDGET = "budget"
    EXACT = "exact"
    CHECKER = "checker"
    STATED_TOLERANCE = "stated_tolerance"
    UNDECIDABLE = "undecidable"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class CheckedCase:
    """What a case's answers are compared by."""

    case: str
    basis: Basis


@dataclass(frozen=True)
class Conditioning:
    output: str
    ratio: float
    """The performance test's largest tolerance over its answer's standard deviation."""
    limit: float


@dataclass(frozen=True)
class Graded:
    file: str
    verdict: str


Record = Finding | Skipped | Trial | CheckedCase | Conditioning | Graded


@dataclass(frozen=True)
class Validation:
    """Its fields are the JSON document's, name for name."""

    name: str
    valid: bool
    """Whether nothing was found."""
    teeth_open: bool
    """Whether something was skipped that might have shown a wrong answer passing."""
    findings: tuple[Finding, ...]
    skipped: tuple[Skipped, ...]
    cases: tuple[CheckedCase, ...]
    trials: tuple[Trial, ...]
    conditioning: tuple[Conditioning, ...]
    submissions: tuple[Graded, ...]

    @classmethod
    def of(cls, name: str, records: Iterable[Record]) -> "Validation":
        distinct = list(dict.fromkeys(records))

        def all_of(kind: type) -> tuple[Any, ...]:
            return tuple(record for record in distinct if isinstance(record, kind))

        kinds = (Finding, Skipped, CheckedCase, Trial, Conditioning, Graded)
        teeth_open = any(skipped.check == TEETH for skipped in all_of(Skipped))
        return cls(name, not all_of(Finding), teeth_open, *map(all_of, kinds))

    def to_dict(self) -> dict[str, Any]:
        """A figure that is not finite is None, since strict JSON has none."""
        return msgspec.json.decode(msgspec.json.encode(self))
