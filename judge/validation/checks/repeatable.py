"""Consistent: a seed gives the same cases, and the same inputs, every time."""

from collections.abc import Iterator, Mapping

import torch

from judge.challenge.call import Call, bytes_of, draw
from judge.challenge.cases import Case, constant, normal, uniform
from judge.challenge.manifest import Manifest
from judge.challenge.model import Suite
from judge.validation.records import Finding, Kind, Record


def check_same_cases(suite: Suite, again: Suite) -> Iterator[Record]:
    def outline(of: Suite) -> list[object]:
        return [(case.name, case.scalars, case.shapes) for case in of.cases]

    if outline(suite) != outline(again):
        message = "the generators give other cases or sizes when they run again with the same seed"
        yield Finding(Kind.NOT_REPEATABLE, None, message)


def check_same_inputs(
    manifest: Manifest, case: Case, twin: Case, call: Call, seed: int
) -> Iterator[Record]:
    """`twin` is the same case from a second run of the generators."""
    if _plain_draws(case) and _plain_draws(twin) and case.inputs == twin.inputs:
        return
    again = draw(manifest, twin, seed, call.device)
    for name, values in call.contents.items():
        if name not in again.contents or not same_bits(values, again.contents[name]):
            advice = "a draw must take its random numbers from the generator that it is given"
            message = f"{name} differs between two draws with the same seed; {advice}"
            yield Finding(Kind.NOT_REPEATABLE, case.name, message)
            return


def same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    return torch.equal(bytes_of(first), bytes_of(second))


def _plain_draws(case: Case) -> bool:
    return isinstance(case.inputs, Mapping) and all(
        isinstance(source, uniform | normal | constant) for source in case.inputs.values()
    )
