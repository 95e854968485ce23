"""Why a reference may get no budget."""

from judge.records.errors import Skip
from judge.records.verdict import SkipReason


class NoRule(Exception):
    """The reference uses an operation whose rounding the budget does not model."""

    def __init__(
        self, operation: str, advice: str = "write that step of the reference with other operations"
    ) -> None:
        super().__init__(operation, advice)
        self.operation, self.advice = operation, advice

    def __str__(self) -> str:
        return f"the error budget has no rule for the operation '{self.operation}'"


class Undecidable(Skip):
    """Honest programs may disagree: a near-tie or torch's random numbers decide the output."""

    code = SkipReason.UNDECIDABLE


class Singular(Undecidable):
    """Rounding may change a factorisation or a solve beyond recognition."""

    def __str__(self) -> str:
        return "the reference factorises a matrix that is singular in float32"


class NearTie(Undecidable):
    """A near-tie decides more than a tolerance can hold. Settling the ties gets past it."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} depends on a near-tie, which honest programs settle either way")


class Spreads(Undecidable):
    """An answer differs from the exact one where so many near-ties meet that it may be honest."""

    REASON = "near-ties, which honest programs settle either way, spread through the answer"

    def __str__(self) -> str:
        return f"it cannot be decided: {self.REASON}"


class TooMuchWork(Skip):
    """The reference takes more operations than the caller allows."""
