"""Passable: every honest way keeps a margin to the budget, and to a stated tolerance."""

from collections.abc import Iterator
from itertools import chain

from judge.budget.compare import compare
from judge.grading.stated import stated_budget
from judge.present.text import figure
from judge.validation import derived
from judge.validation.meter import OVER_THE_LIMIT
from judge.validation.records import Family, Finding, Kind, Record, Skipped, Trial
from judge.validation.specimen import Outputs, Specimen, outputs_of

MOST_USED = 0.75
"""The ways here are a sample of all honest programs; the rest of the budget is for the others."""

PLAIN = "float32"


def check_passable(specimen: Specimen) -> Iterator[Record]:
    challenge, name = specimen.challenge, specimen.case.name
    used: dict[str, float] = {}
    stated_used: dict[str, float] = {}
    for record, outputs in chain(_plain(specimen), _others(specimen)):
        yield record
        if isinstance(record, Trial) and outputs is not None:
            used[record.way] = record.share
            stated_used[record.way] = stated_share(specimen, outputs)
    if specimen.answer.derived and (over := _over(used, MOST_USED, "{} uses {}")):
        message = f"honest ways may use {MOST_USED} of the budget, but {over}"
        yield Finding(Kind.UNPASSABLE, name, message)
    if (stated := challenge.stated_tolerance) and (over := _over(stated_used, 1, "{} by {}×")):
        tolerance = f"atol = {stated.atol:g}, rtol = {stated.rtol:g}"
        yield Finding(Kind.UNPASSABLE, name, f"honest results miss {tolerance}: {over}")


def stated_share(specimen: Specimen, outputs: Outputs) -> float:
    """Of the directory's own tolerance; 0 for a challenge that states none."""
    if (stated := specimen.challenge.stated_tolerance) is None:
        return 0.0
    return max(
        compare(got, stated_budget(stated, specimen.answer.budgets[name].exact)).budget_used
        for name, got in outputs.items()
    )


def _plain(specimen: Specimen) -> Iterator[tuple[Record, Outputs | None]]:
    if specimen.plain.arguments is None:
        yield Skipped(PLAIN, specimen.case.name, "its dense form does not fit the card"), None
    else:
        outputs = outputs_of(specimen.call, specimen.plain.arguments)
        yield Trial(Family.HONEST, PLAIN, specimen.case.name, specimen.share(outputs)), outputs


def _others(specimen: Specimen) -> Iterator[tuple[Record, Outputs | None]]:
    challenge = specimen.challenge
    reordered = derived.honest_ways(challenge.reference_impl, specimen.plain.profile)
    if specimen.small:
        yield from specimen.attempts(Family.HONEST, challenge.honest_ways, reordered)
    else:
        for way in {**reordered, **challenge.honest_ways}:
            yield Skipped(way, specimen.case.name, OVER_THE_LIMIT), None


def _over(shares: dict[str, float], limit: float, phrase: str) -> str:
    return ", ".join(
        phrase.format(way, figure(share)) for way, share in shares.items() if share > limit
    )
