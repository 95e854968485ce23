"""Takes submissions in, and reads them back for their owners."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus

import msgspec
from sqlalchemy import func, insert, literal, select, update
from sqlalchemy.orm import Session

from judge.records.precision import Precision
from judge.records.report import FormName, Report
from judge.records.verdict import Verdict
from judge.server.limits import Quotas, Refusal
from judge.server.store.models import Content, Entry, Job, Mode
from judge.server.store.turns import REJUDGE_TURN, book_turn

MINUTE = 60

_AT_REST = Entry.id.not_in(select(Job.submission_id))


@dataclass(frozen=True)
class Upload:
    challenge: str
    mode: Mode
    file: str
    form: FormName
    source: bytes
    precision: Precision = Precision.FLOAT32
    card: str | None = None
    request_key: str | None = None
    """Chosen by the client, so that sending a request again makes no second submission."""


def find_repeat(db: Session, user_id: int, upload: Upload) -> Entry | None:
    if upload.request_key is None:
        return None
    entry = db.scalar(select(Entry).filter_by(user_id=user_id, request_key=upload.request_key))
    sent = (upload.challenge, upload.mode, upload.precision, upload.source)
    if entry and (entry.challenge, entry.mode, entry.precision, source(db, entry.id)) != sent:
        raise Refusal(HTTPStatus.CONFLICT, "That Idempotency-Key belongs to another submission.")
    return entry


def add(db: Session, user_id: int, upload: Upload, quotas: Quotas) -> Entry:
    now = time.time()
    _check_quotas(db, user_id, quotas, now)
    entry = Entry(
        user_id=user_id,
        request_key=upload.request_key,
        challenge=upload.challenge,
        mode=upload.mode,
        file=upload.file,
        form=upload.form,
        precision=upload.precision,
        created=now,
    )
    turn = book_turn(db, user_id, upload.card)
    db.add(entry)
    db.flush()
    db.add(Content(submission_id=entry.id, source=upload.source))
    db.add(
        Job(
            submission_id=entry.id,
            user_id=user_id,
            challenge=upload.challenge,
            card=upload.card,
            turn=turn,
        )
    )
    return entry


def _check_quotas(db: Session, user_id: int, quotas: Quotas, now: float) -> None:
    rate = quotas.submissions_per_minute
    latest = select(Entry.created).filter_by(user_id=user_id).order_by(Entry.id.desc())
    oldest_counted = db.scalar(latest.offset(rate - 1).limit(1))
    if oldest_counted is not None and 0 <= now - oldest_counted < MINUTE:
        wait = math.ceil(oldest_counted + MINUTE - now)
        message = f"The limit is {rate} submissions a minute. Try again in {wait} s."
        raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, message, wait)
    own_jobs = select(func.count()).where(Job.user_id == user_id, Job.turn < REJUDGE_TURN)
    if db.scalars(own_jobs).one() >= quotas.unfinished:
        message = f"You have {quotas.unfinished} unfinished submissions, which is the limit."
        raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, message, retry_after=5)


def owned(db: Session, user_id: int, submission_id: int) -> Entry:
    """Reports quote the source, so another user's submission is as good as absent."""
    entry = db.get(Entry, submission_id)
    if not entry or entry.user_id != user_id:
        raise Refusal(HTTPStatus.NOT_FOUND, f"You have no submission {submission_id}.")
    return entry


def source(db: Session, submission_id: int) -> bytes:
    return db.scalars(select(Content.source).filter_by(submission_id=submission_id)).one()


def report(db: Session, submission_id: int) -> Report | None:
    stored = db.scalar(select(Content.report).filter_by(submission_id=submission_id))
    return msgspec.json.decode(stored, type=Report) if stored else None


def count_outdated(db: Session, versions: Mapping[str, str]) -> int:
    """Full gradings of an earlier version of their challenge, for which no rejudging is queued."""
    group = (Entry.challenge, Entry.challenge_hash)
    query = select(*group, func.count()).where(Entry.mode == Mode.SUBMIT, _AT_REST)
    return sum(
        count
        for challenge, version, count in db.execute(query.group_by(*group))
        if version and versions.get(challenge, version) != version
    )


def rejudge(
    db: Session,
    versions: Mapping[str, str],
    only: Sequence[int] = (),
    everything: bool = False,
    any_card: bool = False,
) -> int:
    """Queues finished submissions to these challenges again, and returns how many.

    Unless told which or `everything`, it takes those that are out of date or were left undecided.
    """
    if unknown := set(only) - set(db.scalars(select(Entry.id).where(Entry.id.in_(only)))):
        raise Refusal(HTTPStatus.NOT_FOUND, f"There is no submission {min(unknown)}.")
    card = literal(None) if any_card else Entry.card
    undecided = Entry.verdict.in_([verdict for verdict in Verdict if verdict.undecided])
    columns = [Job.submission_id, Job.user_id, Job.challenge, Job.card, Job.turn]
    before = db.scalars(select(func.count()).select_from(Job)).one()
    for challenge, version in versions.items():
        query = select(Entry.id, Entry.user_id, Entry.challenge, card, literal(REJUDGE_TURN)).where(
            Entry.challenge == challenge, ~Entry.cancelled, _AT_REST
        )
        query = query.where(Entry.id.in_(only) if only else Entry.mode == Mode.SUBMIT)
        if not (only or everything):
            query = query.where((Entry.challenge_hash != version) | undecided)
        db.execute(insert(Job).from_select(columns, query))
    return db.scalars(select(func.count()).select_from(Job)).one() - before


def free_from_cards(
    db: Session, live_cards: Mapping[str, Collection[str]], only: Sequence[int] = ()
) -> int:
    """Lets any worker take the unfinished jobs of these challenges, and returns how many changed.

    Unless it is named, a job whose owner chose a card keeps it while a worker has one.
    """
    freed = 0
    for challenge, cards in live_cards.items():
        unbound = (Job.turn == REJUDGE_TURN) | Job.card.not_in(cards)
        change = update(Job).where(Job.challenge == challenge, Job.card.is_not(None))
        change = change.where(Job.submission_id.in_(only) if only else unbound)
        freed += db.connection().execute(change.values(card=None)).rowcount
    return freed
