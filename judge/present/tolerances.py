"""How large a challenge's tolerances are, for its statement.

Deriving them on a performance test can take minutes on a CPU, so `python -m judge.present.measure`
stores them beside the challenge. A smaller case is stored with them: while its figures still come
out the same, so would theirs. Otherwise it stands in for them.
"""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch

from judge.budget.derive import Budget, derive
from judge.budget.errors import NoRule
from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call, case_elements, case_scalars, draw
from judge.challenge.cases import Case
from judge.challenge.catalogue import challenge_hash
from judge.challenge.expressions import ExpressionError
from judge.challenge.manifest import Manifest
from judge.challenge.model import Challenge, Suite
from judge.forms.cache import cached
from judge.records.errors import BrokenChallenge, Skip
from judge.records.text import describe_scalars

STORED = "tolerances.json"
SCALED_DOWN = "the performance test, scaled down"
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
    case: str
    scalars: str
    outputs: tuple[OutputTolerance, ...]
    stand_in: "Tolerances | None" = None

    def write(self, directory: Path) -> None:
        (directory / STORED).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def budgets_of(challenge: Challenge, call: Call, max_operations: int | None) -> dict[str, Budget]:
    """Raises Skip where the call has no budget, or none within `max_operations`."""
    if challenge.check_outputs:
        raise Skip("its own checker judges the answers")
    outputs = [output.name for output in call.signature.outputs]
    with authors_code(challenge.manifest.location):
        try:
            return derive(challenge.reference_impl, call.arguments(), outputs, max_operations)
        except NoRule as error:
            raise Skip(str(error)) from None


def measure(
    challenge: Challenge, case: Case, device: str = "cpu", max_operations: int | None = None
) -> Tolerances:
    call = draw(challenge.manifest, case, SEED, device)
    budgets = budgets_of(challenge, call, max_operations)
    return Tolerances(
        case.name,
        describe_scalars(call.scalars),
        tuple(_summary(output.name, budgets[output.name]) for output in call.signature.outputs),
    )


def best_known(challenge: Challenge, suite: Suite) -> Tolerances | None:
    stored, small = _read(challenge.manifest.directory / STORED), stand_in(challenge, suite)
    sizes = describe_scalars(case_scalars(challenge.manifest, suite.performance))
    return stored if stored and (stored.stand_in, stored.scalars) == (small, sizes) else small


def stand_in(challenge: Challenge, suite: Suite) -> Tolerances | None:
    """Of the performance test if possible, else of a smaller one like it, else of the example."""
    manifest = challenge.manifest

    def make(directory: Path) -> None:
        smaller = (*_scaled_down(manifest, suite.performance), suite.example)
        for case in filter(None, (suite.performance, *smaller)):
            # An author never promised that the inputs can be drawn at other sizes.
            excused = (Skip, BrokenChallenge) if case.name == SCALED_DOWN else (Skip,)
            with suppress(*excused):
                if case_elements(manifest, case) <= MAX_ELEMENTS:
                    measure(challenge, case, max_operations=MAX_OPERATIONS).write(directory)
                    return

    return _read(cached([STORED, challenge_hash(manifest.location)], make) / STORED)


def _scaled_down(manifest: Manifest, case: Case) -> Iterator[Case]:
    """Halves the largest size that the limits allow, again and again; equal sizes stay equal."""
    if any(tensor.dimensions is None for tensor in manifest.signature.tensors):
        return
    sizes = [scalar.name for scalar in manifest.signature.scalars if not scalar.type.floating]
    scalars = case_scalars(manifest, case)
    while True:
        choices = (
            {**scalars, **{name: size // 2 for name in sizes if scalars[name] == size}}
            for size in sorted({scalars[name] for name in sizes}, reverse=True)
            if size > 1
        )
        try:
            scalars = next(filter(manifest.limits.admit, choices))
        except (StopIteration, ExpressionError):
            return
        yield dataclasses.replace(case, name=SCALED_DOWN, scalars=scalars)


def _summary(name: str, budget: Budget) -> OutputTolerance:
    finite = torch.isfinite(budget.exact) & torch.isfinite(budget.tolerance)
    if not finite.any():
        return OutputTolerance(name, 0, 0, 0)
    tolerance, exact = budget.tolerance[finite], budget.exact[finite]
    figures = (tolerance.median(), tolerance.max(), exact.std(correction=0))
    return OutputTolerance(name, *(float(f"{figure.item():.3g}") for figure in figures))


def _read(path: Path) -> Tolerances | None:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Tolerances)
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise BrokenChallenge(f"{path}: cannot be read ({error}); delete it") from None
