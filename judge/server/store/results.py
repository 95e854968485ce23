"""How far people have got with each challenge."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from judge.records.precision import Precision
from judge.records.verdict import Verdict
from judge.server.records import BestResult
from judge.server.store.models import Entry, Mode, User

_GRADED_IN_FULL = Entry.mode == Mode.SUBMIT


@dataclass(frozen=True)
class Standing:
    verdict: Verdict
    precision: Precision
    best_ms: float | None

    @property
    def merit(self) -> tuple[int, int]:
        return self.verdict.precedence, -list(Precision).index(self.precision)


def standings(db: Session, user_id: int, versions: Mapping[str, str]) -> dict[str, Standing]:
    """On each challenge's current version: the best verdict, at the strictest precision with it."""
    group = (Entry.challenge, Entry.challenge_hash, Entry.precision, Entry.verdict)
    query = select(*group, func.min(Entry.median_ms)).where(_GRADED_IN_FULL)
    found = defaultdict(list)
    rows = db.execute(query.filter_by(user_id=user_id).group_by(*group))
    for challenge, version, precision, verdict, best_ms in rows:
        if verdict and versions.get(challenge) == version:
            found[challenge].append(Standing(verdict, precision, best_ms))
    return {name: max(each, key=lambda standing: standing.merit) for name, each in found.items()}


def best_results(db: Session, versions: Mapping[str, str]) -> list[BestResult]:
    """One for each user, challenge and precision that they used; a blank one if they used none."""
    query = select(
        *(Entry.id, Entry.user_id, Entry.challenge, Entry.challenge_hash, Entry.precision),
        *(Entry.verdict, Entry.median_ms, Entry.card, Entry.created),
    ).where(_GRADED_IN_FULL, ~Entry.cancelled, Entry.challenge.in_(versions))
    sent = defaultdict(list)
    for row in db.execute(query):
        sent[row.user_id, row.challenge, row.precision].append(row)
    results = []
    for user_id, user in db.execute(select(User.id, User.name).order_by(User.name)):
        for challenge, version in versions.items():
            used = filter(None, (sent.get((user_id, challenge, each)) for each in Precision))
            bests = [_best(user, version, rows) for rows in used]
            results += bests or [BestResult(user=user, challenge=challenge)]
    return results


def _best(user: str, version: str, rows: Sequence[Any]) -> BestResult:
    def merit(row: Any) -> tuple[bool, int, float, int]:
        """A current result, then the verdict, the time, and having been sent first."""
        precedence = row.verdict.precedence if row.verdict else -1
        return row.challenge_hash == version, precedence, -(row.median_ms or 0), -row.id

    best = max(rows, key=merit)
    return BestResult(
        user=user,
        challenge=best.challenge,
        submissions=len(rows),
        precision=best.precision,
        id=best.id,
        created=best.created,
        verdict=best.verdict,
        median_ms=best.median_ms,
        card=best.card,
        outdated=bool(best.challenge_hash) and best.challenge_hash != version,
    )
