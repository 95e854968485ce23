"""Teeth: every wrong way that applies is far outside the budget on some case."""

from collections.abc import Collection, Iterator, Sequence

from judge.records.precision import Precision
from judge.validation import generated_ways
from judge.validation.meter import OVER_THE_LIMIT
from judge.validation.prepared_case import PreparedCase
from judge.validation.records import (
    TEETH,
    Basis,
    CheckedCase,
    Family,
    Finding,
    Kind,
    Record,
    Skipped,
    Trial,
)

LEAST_EXCESS = 4.0
"""A fault that only grazes the budget would pass under another seed."""


def try_wrong_ways(prepared: PreparedCase, earlier: Sequence[Record]) -> Iterator[Record]:
    """On a case that is not small, only faults that nothing has caught yet are worth the work."""
    challenge, profile = prepared.challenge, prepared.profile
    own = dict(challenge.wrong_ways)
    general = generated_ways.wrong_ways(challenge.reference_impl, prepared.call.signature, profile)
    if prepared.answer.checker:
        general = {}  # Whether narrow arithmetic is wrong is then for the author to say.
    if not prepared.small:
        caught = {way for way, trial in _worst(earlier).items() if trial.share >= LEAST_EXCESS}
        for way in [way for way in {**general, **own} if way in caught]:
            own.pop(way, None)
            general.pop(way, None)
            yield Skipped(way, prepared.case.name, OVER_THE_LIMIT)
    for record, _ in prepared.attempts(Family.WRONG, own, general):
        yield record


def check_teeth(
    records: Sequence[Record], own: Collection[str], precision: Precision, timed: str
) -> Iterator[Record]:
    """A fault that no case here has caught is undecided while some case has not been tried.
    So are the trivial answers, if that is the `timed` case.

    The author's `own` ways are wrong in float32. A looser precision may be meant to allow them.
    """
    untried = {r.case for r in records if isinstance(r, CheckedCase) and r.basis is Basis.SKIPPED}
    cut_short = {record.check for record in records if isinstance(record, Skipped)}
    worst = _worst(records)
    if timed in untried:
        reason = "the performance test did not run here, so a constant or a guess may pass it"
        yield Skipped(TEETH, None, reason)
    for way in own:
        if way not in worst and (untried or way in cut_short):
            yield Skipped(TEETH, None, f"{way} was tried on no case that ran here")
    for way, trial in worst.items():
        if trial.share >= LEAST_EXCESS:
            continue
        best = f"it uses at most {trial.share:.3g} of the budget, on '{trial.case}'"
        if way in own and precision is not Precision.FLOAT32:
            yield Skipped(way, None, f"no case catches it at precision {precision}: {best}")
        elif untried or way in cut_short:
            yield Skipped(TEETH, None, f"no case that ran here catches {way}: {best}")
        else:
            advice = f"add a case on which it uses {LEAST_EXCESS:g} or more"
            if way not in own and way.endswith("_sums"):
                advice += ", such as a long sum of equal terms, or one that rises and cancels"
            yield Finding(Kind.TOOTHLESS, None, f"no case catches {way}: {best}; {advice}")


def _worst(records: Sequence[Record]) -> dict[str, Trial]:
    worst: dict[str, Trial] = {}
    for trial in records:
        if isinstance(trial, Trial) and trial.family is Family.WRONG:
            worst[trial.way] = max(worst.get(trial.way, trial), trial, key=lambda t: t.share)
    return worst
