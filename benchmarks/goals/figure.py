"""One measured figure, and its goal."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def holds(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )

    def __str__(self) -> str:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        goal = " ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        outcome = f"  goal {goal}: {'holds' if self.holds else 'MISSED'}" if goal else ""
        return f"{self.name:<76} {self.value:9.4g}{outcome}"
