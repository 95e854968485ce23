"""A user's submissions, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from judge.records.verdict import Verdict
from judge.server.store.models import Entry, Job, Mode

PAGE = 50


@dataclass(frozen=True)
class Selection:
    user_id: int
    challenge: str | None = None
    mode: Mode | None = None
    verdict: Verdict | None = None

    @property
    def conditions(self) -> list[ColumnElement[bool]]:
        given = [getattr(Entry, name) == value for name, value in vars(self).items() if value]
        # A cancelled submission has a verdict only so that programs stop waiting for one.
        return [*given, ~Entry.cancelled] if self.verdict else given


def page(
    db: Session, selection: Selection, before: int | None, after: int | None
) -> Sequence[tuple[Entry, Job | None]]:
    """Newest first: the latest, or those just before or just after a number."""
    query = select(Entry, Job).outerjoin(Job).where(*selection.conditions)
    if before:
        query = query.where(Entry.id < before)
    if after:
        query = query.where(Entry.id > after)
    rows = db.execute(query.order_by(Entry.id if after else Entry.id.desc()).limit(PAGE))
    return sorted(((entry, job) for entry, job in rows), key=lambda row: -row[0].id)


def goes_on(db: Session, selection: Selection, newest: int, oldest: int) -> tuple[bool, bool]:
    """Whether there are newer submissions, and whether there are older ones."""
    query = select(Entry.id).where(*selection.conditions).limit(1)
    newer, older = (db.scalar(query.where(side)) for side in (Entry.id > newest, Entry.id < oldest))
    return bool(newer), bool(older)
