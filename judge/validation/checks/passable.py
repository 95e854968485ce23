"""Passable: every honest way keeps a margin to the budget, and to a stated tolerance."""

from collections.abc import Iterator
from itertools import chain

from judge.budget.compare import compare
from judge.records.text import share_figure
from judge.validation import generated_ways
from judge.validation.meter import OVER_THE_LIMIT
from judge.validation.prepared_case import Outputs, PreparedCase, outputs_of
from judge.validation.records import Family, Finding, Kind, Record, Skipped, Trial

MOST_USED = 0.75
"""The ways here are a sample of all honest programs; the rest of the budget is for the others."""

PLAIN = "float32"


def check_passable(prepared: PreparedCase) -> Iterator[Record]:
    challenge, name = prepared.challenge, prepared.case.name
    used: dict[str, float] = {}
    stated_used: dict[str, float] = {}
    for record, outputs in chain(_plain(prepared), _others(prepared)):
        yield record
        if isinstance(record, Trial) and outputs is not None:
            used[record.way] = record.share
            stated_used[record.way] = stated_share(prepared, outputs)
    if not prepared.answer.note and (over := _over(used, MOST_USED, "{} uses {}")):
        message = f"honest ways may use {MOST_USED} of the budget, but {over}"
        yield Finding(Kind.UNPASSABLE, name, message)
    if (stated := challenge.stated_tolerance) and (over := _over(stated_used, 1, "{} by {}×")):
        yield Finding(Kind.UNPASSABLE, name, f"honest results miss {stated}: {over}")


def stated_share(prepared: PreparedCase, outputs: Outputs) -> float:
    """Of the directory's own tolerance; 0 for a challenge that states none."""
    if (stated := prepared.challenge.stated_tolerance) is None:
        return 0.0
    return max(
        compare(got, stated.around(prepared.answer.budgets[name].whole().exact)).budget_used
        for name, got in outputs.items()
    )


def _plain(prepared: PreparedCase) -> Iterator[tuple[Record, Outputs | None]]:
    if prepared.plain.arguments is None:
        yield Skipped(PLAIN, prepared.case.name, "its dense form does not fit the card"), None
    else:
        outputs = outputs_of(prepared.call, prepared.plain.arguments)
        yield Trial(Family.HONEST, PLAIN, prepared.case.name, prepared.share(outputs)), outputs


def _others(prepared: PreparedCase) -> Iterator[tuple[Record, Outputs | None]]:
    challenge = prepared.challenge
    reordered = generated_ways.honest_ways(
        challenge.reference_impl, prepared.profile, prepared.precision
    )
    if prepared.small:
        yield from prepared.attempts(Family.HONEST, challenge.honest_ways, reordered)
    else:
        for way in {**reordered, **challenge.honest_ways}:
            yield Skipped(way, prepared.case.name, OVER_THE_LIMIT), None


def _over(shares: dict[str, float], limit: float, phrase: str) -> str:
    return ", ".join(
        phrase.format(way, share_figure(share)) for way, share in shares.items() if share > limit
    )
