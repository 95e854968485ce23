"""Each person's best accepted time, for one version of a challenge on one kind of card."""

import bisect
import math
import statistics
from dataclasses import dataclass
from operator import itemgetter

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from judge.grading.report import Form
from judge.server.store.models import Entry, User

PAGE = 50


@dataclass(frozen=True)
class Rank:
    rank: int
    user: str
    median_ms: float
    form: Form
    created: float


@dataclass(frozen=True)
class Board:
    people: int
    page: int
    pages: int
    ranks: tuple[Rank, ...]
    baseline_ms: float | None
    """The median of PyTorch's times in the gradings of the first page."""
    baseline_after: int
    """How many people are faster than PyTorch."""
    own: Rank | None


def _ranked(challenge: str, version: str) -> tuple[ColumnElement[bool], ...]:
    return (
        Entry.challenge == challenge,
        Entry.challenge_hash == version,
        Entry.median_ms.is_not(None),
    )


def cards(db: Session, challenge: str, version: str) -> list[str]:
    """The cards that have a leaderboard, each found by one seek in the index."""
    found: list[str] = []
    first = select(func.min(Entry.card)).where(*_ranked(challenge, version))
    while card := db.scalar(first.where(Entry.card > (found[-1] if found else ""))):
        found.append(card)
    return found


def board(
    db: Session, challenge: str, version: str, card: str, page: int, viewer: int | None
) -> Board:
    # Beside min(), SQLite takes a bare column from the row that holds the minimum.
    best = func.min(Entry.median_ms)
    query = select(Entry.id, Entry.user_id, best).where(*_ranked(challenge, version))
    query = query.where(Entry.card == card).group_by(Entry.user_id).order_by(best, Entry.id)
    order = db.connection().execute(query).all()
    shown = range(len(order))[(page - 1) * PAGE : page * PAGE]
    own = [index for index, (_, user_id, _) in enumerate(order) if user_id == viewer]
    leaders = range(len(order))[:PAGE]

    wanted = {order[index].id: index for index in (*leaders, *shown, *own)}
    columns = (Entry.id, Entry.baseline_ms, User.name, Entry.median_ms, Entry.form, Entry.created)
    rows = db.connection().execute(select(*columns).join(User).where(Entry.id.in_(wanted)))
    details = {wanted[row.id]: row for row in rows}

    def rank(index: int) -> Rank:
        row = details[index]
        return Rank(index + 1, row.name, row.median_ms, row.form, row.created)

    baseline = statistics.median(details[i].baseline_ms for i in leaders) if order else None
    return Board(
        people=len(order),
        page=page,
        pages=math.ceil(len(order) / PAGE),
        ranks=tuple(map(rank, shown)),
        baseline_ms=baseline,
        baseline_after=bisect.bisect_left(order, baseline or 0, key=itemgetter(2)),
        own=rank(own[0]) if own else None,
    )
