"""Each person's best accepted time, for one version of a challenge on one kind of card."""

import math
import statistics
from dataclasses import dataclass

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from judge.records.report import FormName
from judge.server.store.models import Entry, User

PAGE = 50


@dataclass(frozen=True)
class Rank:
    rank: int
    user: str
    median_ms: float
    form: FormName
    created: float


@dataclass(frozen=True)
class Board:
    people: int
    page: int
    pages: int
    ranks: tuple[Rank, ...]
    baseline_ms: float | None
    """The median of PyTorch's times in the gradings of the first page."""
    own: Rank | None


_RANKED = (
    Entry.challenge == bindparam("challenge"),
    Entry.challenge_hash == bindparam("version"),
    Entry.median_ms.is_not(None),
)
# Beside min(), SQLite takes a bare column from the row that holds the minimum.
_BESTS = (
    select(Entry.id, Entry.user_id, func.min(Entry.median_ms).label("ms"))
    .where(*_RANKED, Entry.card == bindparam("card"))
    .group_by(Entry.user_id)
    .cte()
)
_ORDER = select(
    _BESTS, func.row_number().over(order_by=(_BESTS.c.ms, _BESTS.c.id)).label("rank")
).cte()
# The first page, the page that was asked for, and the viewer.
_ROWS = (
    select(_ORDER, User.name, Entry.form, Entry.created, Entry.baseline_ms)
    .add_columns(select(func.count()).select_from(_BESTS).scalar_subquery().label("people"))
    .join_from(_ORDER, Entry, Entry.id == _ORDER.c.id)
    .join(User)
    .where(
        (_ORDER.c.rank <= bindparam("size"))
        | _ORDER.c.rank.between(bindparam("first"), bindparam("last"))
        | (_ORDER.c.user_id == bindparam("viewer"))
    )
    .order_by(_ORDER.c.rank)
)


def cards(db: Session, challenge: str, version: str) -> list[str]:
    """The cards that have a leaderboard, each found by one seek in the index."""
    found: list[str] = []
    query = select(func.min(Entry.card)).where(*_RANKED, Entry.card > bindparam("after"))
    given = {"challenge": challenge, "version": version, "after": ""}
    while card := db.scalar(query, given):
        found.append(card)
        given["after"] = card
    return found


def board(
    db: Session, challenge: str, version: str, card: str, page: int, viewer: int | None
) -> Board:
    first, last = (page - 1) * PAGE + 1, page * PAGE
    which = {"challenge": challenge, "version": version, "card": card, "viewer": viewer}
    rows = (
        db.connection().execute(_ROWS, which | {"size": PAGE, "first": first, "last": last}).all()
    )
    ranks = {row.user_id: Rank(row.rank, row.name, row.ms, row.form, row.created) for row in rows}
    people = rows[0].people if rows else 0
    return Board(
        people=people,
        page=page,
        pages=math.ceil(people / PAGE),
        ranks=tuple(entry for entry in ranks.values() if first <= entry.rank <= last),
        baseline_ms=statistics.median(row.baseline_ms for row in rows[:PAGE]) if rows else None,
        own=ranks.get(viewer),
    )
