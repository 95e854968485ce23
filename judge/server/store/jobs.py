"""A job's life: waiting, one attempt at a time, and then exactly one result.

Each step is one write transaction that first looks the job up by its current attempt, so a result
that comes late, or twice, changes nothing.
"""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus

import msgspec
from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from judge.records.report import Report
from judge.records.verdict import Verdict
from judge.server.limits import MAX_ATTEMPTS, Refusal
from judge.server.store.models import Attempt, Content, Entry, Job, Mode, Outcome
from judge.server.store.turns import WAITING, give_back_turn


@dataclass(frozen=True)
class Taker:
    """A free worker, and what it may be given."""

    worker: str
    card: str | None
    versions: Mapping[str, str]
    has_twin: bool = False
    """Whether another live worker can do all that this one can, and so retry what it failed."""


@dataclass(frozen=True)
class Depth:
    waiting: int
    running: int


def depth(db: Session) -> Depth:
    jobs, running = db.execute(select(func.count(), func.count(Job.attempt_id))).one()
    return Depth(jobs - running, running)


def demand(db: Session) -> list[tuple[str, str | None, int]]:
    """How many jobs wait, by challenge and by the card that they need."""
    need = (Job.challenge, Job.card)
    rows = db.execute(select(*need, func.count()).where(WAITING).group_by(*need))
    return [(challenge, card, count) for challenge, card, count in rows]


def next_job(db: Session, taker: Taker) -> Job | None:
    # coalesce hides the index on attempt_id, with which SQLite would sort every waiting job.
    query = select(Job).where(
        func.coalesce(Job.attempt_id, "") == "",
        Job.challenge.in_(taker.versions),
        Job.card.is_(None) | (Job.card == taker.card),
    )
    if taker.has_twin:
        query = query.where(Job.failed_on.is_distinct_from(taker.worker))
    return db.scalar(query.order_by(Job.turn, Job.submission_id).limit(1))


def start(db: Session, taker: Taker) -> Attempt | None:
    if not (job := next_job(db, taker)):
        return None
    attempt = Attempt(
        id=secrets.token_hex(12),
        submission_id=job.submission_id,
        worker=taker.worker,
        card=taker.card,
        challenge_hash=taker.versions[job.challenge],
        turn=job.turn,
        started=time.time(),
    )
    db.add(attempt)
    db.flush()
    job.attempt_id = attempt.id
    return attempt


def open_attempts(db: Session) -> Sequence[Attempt]:
    return db.scalars(select(Attempt).join(Job, Job.attempt_id == Attempt.id)).all()


def finish(db: Session, attempt_id: str, report: Report, seconds: float) -> bool:
    """Returns whether the result was taken."""
    if not (job := db.scalar(select(Job).filter_by(attempt_id=attempt_id))):
        return False
    attempt = _end(db, job, Outcome.GRADED)
    return _conclude(db, job, report, attempt.challenge_hash, attempt.card, seconds)


def abandon(db: Session, attempt_id: str, outcome: Outcome, reason: str) -> None:
    """The job waits again in its old place, unless it has used up its attempts."""
    if not (job := db.scalar(select(Job).filter_by(attempt_id=attempt_id))):
        return
    attempt = _end(db, job, outcome)
    if outcome is not Outcome.DECLINED:
        job.failures += 1
        job.failed_on = attempt.worker
    if job.failures >= MAX_ATTEMPTS:
        _give_up(db, job, f"Grading failed {MAX_ATTEMPTS} times. The last time: {reason}")


def cancel(db: Session, entry: Entry) -> None:
    """Only a first grading that waits: a rejudging is the operator's, and not for dodging."""
    if entry.cancelled:
        return
    job = db.get(Job, entry.id)
    if entry.verdict or not job or job.attempt_id:
        stage = "has been" if entry.verdict else "is being"
        message = f"Submission {entry.id} {stage} graded, so it cannot be cancelled."
        raise Refusal(HTTPStatus.CONFLICT, message)
    give_back_turn(db, job)
    _give_up(db, job, "It was cancelled before it was graded.")
    entry.cancelled, entry.card = True, None


def reconcile(db: Session, versions: Mapping[str, str]) -> None:
    """At start-up: deals with jobs whose challenge has changed or gone since they were made."""
    for attempt in open_attempts(db):
        challenge = db.get_one(Entry, attempt.submission_id).challenge
        if versions.get(challenge) != attempt.challenge_hash:
            abandon(db, attempt.id, Outcome.DECLINED, "")
    for job in db.scalars(select(Job).where(WAITING, Job.challenge.not_in(versions))).all():
        _give_up(db, job, "This server no longer offers the challenge.")


def _end(db: Session, job: Job, outcome: Outcome) -> Attempt:
    attempt = db.get_one(Attempt, job.attempt_id)
    attempt.ended, attempt.outcome = time.time(), outcome
    job.attempt_id = None
    return attempt


def _give_up(db: Session, job: Job, message: str) -> None:
    report = Report(
        challenge=job.challenge,
        verdict=Verdict.JUDGE_ERROR,
        message=message,
        device="",
        seed=0,
        precision=db.get_one(Entry, job.submission_id).precision,
    )
    _conclude(db, job, report, version="", card=job.card, seconds=0)


def _decides_less(new: Verdict, card: str | None, earlier: Entry) -> bool:
    """Such a rejudging leaves the earlier result standing, and with it a time on a leaderboard."""
    if earlier.verdict is None or earlier.verdict.undecided:
        return False
    if new is Verdict.PROVISIONAL:
        # The CPU leaves out cases and checks, perhaps the very one that a GPU failed it on.
        return earlier.verdict is Verdict.ACCEPTED or (card is None and earlier.card is not None)
    return new.undecided


def _conclude(
    db: Session, job: Job, report: Report, version: str, card: str | None, seconds: float
) -> bool:
    entry = db.get_one(Entry, job.submission_id)
    db.delete(job)
    if _decides_less(report.verdict, card, entry):
        return False
    ranked = entry.mode is Mode.SUBMIT and report.verdict is Verdict.ACCEPTED and card is not None
    timing = report.timing if ranked else None
    entry.finished, entry.grading_seconds = time.time(), seconds
    entry.verdict, entry.challenge_hash, entry.card = report.verdict, version, card
    entry.median_ms = timing.median_ms if timing else None
    entry.baseline_ms = timing.baseline_ms if timing else None
    entry.own_kernel_share = timing.own_kernel_share if timing else None
    stored = msgspec.json.encode(report)
    db.execute(update(Content).filter_by(submission_id=entry.id).values(report=stored))
    return True
