"""How large a challenge's tolerances are, for its statement.

Deriving them on a performance test can take minutes on a CPU, so `python -m judge.present.measure`
stores them beside the challenge. Without current stored figures, a smaller case stands in.
"""

import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import judge.budget.derive
from judge.budget.derive import Budget, derive
from judge.budget.errors import NoRule
from judge.build.cache import cached
from judge.build.launches import describe_scalars
from judge.challenge.call import case_elements, draw
from judge.challenge.cases import Case
from judge.challenge.catalogue import challenge_hash
from judge.challenge.definition import Challenge, Suite, authors_code
from judge.errors import BrokenChallenge, Skip

STORED = "tolerances.json"
SEED = 0
# About a second on one core.
MAX_ELEMENTS = 250_000
MAX_OPERATIONS = 100_000_000


@dataclass(frozen=True)
class OutputTolerance:
    name: str
    median: float
    largest: float
    deviation: float
    """The standard deviation of the exact answer, to set the tolerances against."""


@dataclass(frozen=True)
class Tolerances:
    challenge_hash: str
    case: str
    scalars: str
    outputs: tuple[OutputTolerance, ...]

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2, allow_nan=False) + "\n"


def measure(
    challenge: Challenge, case: Case, device: str = "cpu", max_operations: int | None = None
) -> Tolerances:
    """Raises Skip where this case has no budget, or none within `max_operations`."""
    manifest = challenge.manifest
    call = draw(manifest, case, SEED, device)
    outputs = [output.name for output in manifest.signature.outputs]
    with authors_code(manifest.directory):
        try:
            budgets = derive(challenge.reference_impl, call.arguments(), outputs, max_operations)
        except NoRule as error:
            raise Skip(str(error)) from None
    return Tolerances(
        challenge_hash(manifest.directory),
        case.name,
        describe_scalars(call.scalars),
        tuple(_summary(name, budgets[name]) for name in outputs),
    )


def best_known(challenge: Challenge, suite: Suite) -> Tolerances | None:
    """Of the performance test if possible, or else of the small case that is most like it."""
    version = challenge_hash(challenge.manifest.directory)
    stored = _read(challenge.manifest.directory / STORED)
    if stored and stored.challenge_hash == version:
        return stored

    def make(directory: Path) -> None:
        for case in _candidates(challenge, suite):
            try:
                figures = measure(challenge, case, max_operations=MAX_OPERATIONS)
            except Skip:
                continue
            (directory / STORED).write_text(figures.to_json(), "utf-8")
            return

    rules = sorted(Path(judge.budget.derive.__file__).parent.rglob("*.py"))
    code = [path.read_bytes() for path in (Path(__file__), *rules)]
    return _read(cached([STORED, version, *code], make) / STORED)


def _candidates(challenge: Challenge, suite: Suite) -> Iterator[Case]:
    """Most functional cases hold extreme values, so those drawn like the timed one come first."""

    def recipe(case: Case) -> object:
        if callable(case.inputs):
            return case.inputs
        return {name: draw for name, draw in case.inputs.items() if callable(draw)}

    def size(case: Case) -> int:
        return case_elements(challenge.manifest, case)

    timed = suite.performance
    alike = [case for case in suite.functional if recipe(case) == recipe(timed)]
    ordered = [timed, *sorted(alike, key=size, reverse=True), suite.example]
    return (case for case in ordered if size(case) <= MAX_ELEMENTS)


def _summary(name: str, budget: Budget) -> OutputTolerance:
    finite = torch.isfinite(budget.exact) & torch.isfinite(budget.tolerance)
    if not finite.any():
        return OutputTolerance(name, 0, 0, 0)
    tolerance, exact = budget.tolerance[finite], budget.exact[finite]
    figures = (tolerance.median(), tolerance.max(), exact.std(correction=0))
    return OutputTolerance(name, *(float(f"{figure.item():.3g}") for figure in figures))


def _read(path: Path) -> Tolerances | None:
    def output(name: str, **figures: Any) -> OutputTolerance:
        return OutputTolerance(name, **{key: float(value) for key, value in figures.items()})

    try:
        fields = json.loads(path.read_bytes())
        return Tolerances(**{**fields, "outputs": tuple(output(**o) for o in fields["outputs"])})
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise BrokenChallenge(f"{path}: cannot be read ({error}); delete it") from None
