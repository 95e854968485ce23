"""Why a reference may get no budget."""

from judge.records.errors import Skip


class NoRule(Exception):
    """The reference uses an operation whose rounding the budget does not model."""

    def __init__(self, operation: str) -> None:
        super().__init__(operation)
        self.operation = operation

    def __str__(self) -> str:
        return f"the error budget has no rule for the operation '{self.operation}'"


class Undecidable(Skip):
    """Honest programs may disagree: a near-tie or torch's random numbers decide the output."""


class TooMuchWork(Skip):
    """The reference takes more operations than the caller allows."""
