"""Each person's best accepted time, for one version of a challenge, one precision and one card."""

import math
import statistics
from bisect import bisect_left
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from judge.forms.form import Runtime
from judge.forms.table import FORMS
from judge.records.precision import Precision
from judge.records.report import FormName
from judge.records.text import duration
from judge.server.store.models import Entry, User

PAGE = 50
LATELY = 200
"""The submissions that are looked at to find a user's own card."""
LEAST_OWN_SHARE = 0.5


class Mark(StrEnum):
    LIBRARY = "library"
    """Most of its time is in kernels that it did not write: it is a wrapper, or has a decoy."""
    UNMEASURED = "unmeasured"


@dataclass(frozen=True)
class Division:
    """Times are compared only within one."""

    precision: Precision
    card: str


@dataclass(frozen=True)
class Rank:
    rank: int
    """Times that read the same share one."""
    position: int
    """1 for the first row, 2 for the next, and so on."""
    user: str
    median_ms: float
    form: FormName
    created: float
    language: str
    own_kernel_share: float | None
    mark: Mark | None


@dataclass(frozen=True)
class Board:
    people: int
    page: int
    pages: int
    ranks: tuple[Rank, ...]
    baseline_ms: float | None
    """The median of PyTorch's times in the gradings of the first page."""
    ahead_of_baseline: int
    own: Rank | None


class _Best(NamedTuple):
    ms: float
    id: int
    user_id: int


def _ranked(challenge: str, version: str) -> ColumnElement[bool]:
    current = (Entry.challenge == challenge) & (Entry.challenge_hash == version)
    return current & Entry.median_ms.is_not(None)


def divisions(db: Session, challenge: str, version: str) -> list[Division]:
    """Those that have times, strictest first, each found by one seek in the index."""
    found = []
    for precision in Precision:
        query = select(func.min(Entry.card)).where(
            _ranked(challenge, version), Entry.precision == precision
        )
        card: str | None = ""
        while card := db.scalar(query.where(Entry.card > card)):
            found.append(Division(precision, card))
    return found


def has_outdated_times(db: Session, challenge: str, version: str) -> bool:
    timed = select(Entry.id).where(Entry.challenge == challenge, Entry.median_ms.is_not(None))
    others = (Entry.challenge_hash < version, Entry.challenge_hash > version)  # A seek each.
    return any(db.scalar(timed.where(other).limit(1)) for other in others)


def used_by(db: Session, challenge: str, user_id: int) -> list[Division]:
    """Where this user was lately graded: first where they got a time, and the latest first."""
    query = select(Entry.id, Entry.precision, Entry.card, Entry.median_ms)
    query = query.filter_by(user_id=user_id, challenge=challenge).order_by(Entry.id.desc())
    late = query.limit(LATELY).subquery().c
    kinds = select(late.precision, late.card).group_by(late.precision, late.card)
    latest = func.max(late.id)
    kinds = kinds.order_by(latest.filter(late.median_ms.is_not(None)).desc(), latest.desc())
    return [Division(precision, card) for precision, card in db.execute(kinds) if card]


def _bests(db: Session, challenge: str, version: str, division: Division) -> list[_Best]:
    """Fastest first. They come as one row: at each row the driver hands Python's lock to another
    thread, and thousands of waits for it would take longer than the query."""
    # Beside min(), SQLite takes a bare column from the row that holds the minimum.
    query = select(func.min(Entry.median_ms).label("ms"), Entry.id, Entry.user_id)
    query = query.where(_ranked(challenge, version)).filter_by(**vars(division))
    rows = query.group_by(Entry.user_id).subquery()
    listed = db.scalars(select(func.json_group_array(func.json_array(*rows.c)))).one()
    return sorted(msgspec.json.decode(listed, type=list[_Best]))


def _mark(own_share: float | None) -> Mark | None:
    if own_share is None:
        return Mark.UNMEASURED
    return Mark.LIBRARY if own_share < LEAST_OWN_SHARE else None


def board(
    db: Session, challenge: str, version: str, division: Division, page: int, viewer: int | None
) -> Board:
    bests = _bests(db, challenge, version, division)
    leading = range(len(bests))[:PAGE]
    shown = range(len(bests))[(page - 1) * PAGE : page * PAGE]
    own = [index for index, best in enumerate(bests) if best.user_id == viewer]
    times = (Entry.median_ms, Entry.baseline_ms, Entry.own_kernel_share)
    about = select(Entry.id, User.name, Entry.form, Entry.created, *times).join(User)
    wanted = Entry.id.in_([bests[index].id for index in {*leading, *shown, *own}])
    details = {row.id: row for row in db.connection().execute(about.where(wanted))}

    def rank(index: int) -> Rank:
        best, row = bests[index], details[bests[index].id]
        # Times that read the same lie together, and end with this one.
        same = duration(best.ms)
        first = bisect_left(bests, True, hi=index, key=lambda other: duration(other.ms) == same)
        form, share = FORMS[row.form], row.own_kernel_share
        return Rank(
            *(first + 1, index + 1, row.name, row.median_ms, row.form, row.created),
            language=form.language.name,
            own_kernel_share=share,
            mark=_mark(share) if form.runtime is Runtime.PYTHON else None,
        )

    baselines = [details[bests[index].id].baseline_ms for index in leading]
    baseline_ms = statistics.median(baselines) if baselines else None
    return Board(
        people=len(bests),
        page=page,
        pages=math.ceil(len(bests) / PAGE),
        ranks=tuple(map(rank, shown)),
        baseline_ms=baseline_ms,
        ahead_of_baseline=bisect_left(bests, baseline_ms or 0, key=lambda best: best.ms),
        own=rank(own[0]) if own else None,
    )
