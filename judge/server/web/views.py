"""Puts stored rows and the workers' live state together, for pages and API alike."""

import time
from dataclasses import dataclass

from flask import request
from sqlalchemy.orm import Session

from judge.records.precision import Precision
from judge.records.verdict import Verdict
from judge.server.challenges import Offered
from judge.server.records import Detail, Fleet, State, Stranded, Summary, WorkerStatus
from judge.server.store import history, jobs, leaderboards, submissions, turns
from judge.server.store.leaderboards import Division
from judge.server.store.models import Attempt, Entry, Job, Mode
from judge.server.web.site import choice_argument, number_argument, site


@dataclass(frozen=True)
class Leaderboard(leaderboards.Board):
    challenge: str
    challenge_hash: str
    precisions: list[Precision]
    precision: Precision
    cards: list[str]
    card: str | None
    outdated_times: bool


def summary(db: Session, entry: Entry, job: Job | None) -> Summary:
    current = site().versions.get(entry.challenge)
    return Summary(
        id=entry.id,
        challenge=entry.challenge,
        mode=entry.mode,
        file=entry.file,
        form=entry.form,
        created=entry.created,
        state=State.FINISHED if not job else State.RUNNING if job.attempt_id else State.QUEUED,
        verdict=entry.verdict,
        finished=entry.finished,
        card=entry.card,
        median_ms=entry.median_ms,
        outdated=bool(entry.challenge_hash) and entry.challenge_hash != current,
        worker_available=_has_worker(db, entry, job),
        precision=entry.precision,
        cancelled=entry.cancelled,
        wanted_card=job.card if job else None,
    )


def _has_worker(db: Session, entry: Entry, job: Job | None) -> bool:
    roster = site().dispatcher.roster
    if job and job.attempt_id:
        return db.get_one(Attempt, job.attempt_id).worker in roster.responding
    return roster.can_grade(entry.challenge, job.card if job else None)


def detail(db: Session, entry: Entry) -> Detail:
    job, roster = db.get(Job, entry.id), site().dispatcher.roster
    cards = roster.cards(entry.challenge)
    return Detail(
        **vars(summary(db, entry, job)),
        place=turns.place(db, job, cards) if job and not job.attempt_id else None,
        failed_attempts=job.failures if job else 0,
        progress=roster.progress(job.attempt_id) if job and job.attempt_id else None,
        grading_seconds=entry.grading_seconds,
        report=submissions.report(db, entry.id) if entry.verdict else None,
    )


def own_submission(user_id: int, number: int) -> Detail:
    with site().database.read() as db:
        return detail(db, submissions.owned(db, user_id, number))


def cancel(user_id: int, number: int) -> Detail:
    with site().database.write() as db:
        entry = submissions.owned(db, user_id, number)
        jobs.cancel(db, entry)
        return detail(db, entry)


def selection(user_id: int, name: str | None) -> history.Selection:
    challenge = site().challenge(name).manifest.name if name else None
    mode, verdict = choice_argument("mode", Mode), choice_argument("verdict", Verdict)
    return history.Selection(user_id, challenge, mode, verdict)


def history_page(db: Session, chosen: history.Selection) -> list[Summary]:
    rows = history.page(db, chosen, number_argument("before"), number_argument("after"))
    return [summary(db, entry, job) for entry, job in rows]


def leaderboard(offered: Offered, viewer: int | None, personal: bool = False) -> Leaderboard:
    """By default the first card's at float32 or, if `personal`, one that the viewer has used."""
    name, card = offered.manifest.name, request.args.get("card") or None
    precision = choice_argument("precision", Precision) or (None if personal else Precision.FLOAT32)
    with site().database.read() as db:
        divisions = leaderboards.divisions(db, name, offered.hash)
        own = leaderboards.used_by(db, name, viewer) if viewer and personal else []
        fitting = (
            division
            for division in (*own, *divisions)
            if division in divisions
            and precision in (None, division.precision)
            and card in (None, division.card)
        )
        shown = next(fitting, Division(precision or Precision.FLOAT32, card or ""))
        page = number_argument("page") or 1
        board = leaderboards.board(db, name, offered.hash, shown, page, viewer)
        outdated_times = leaderboards.has_outdated_times(db, name, offered.hash)
    return Leaderboard(
        **vars(board),
        challenge=name,
        challenge_hash=offered.hash,
        precisions=list(dict.fromkeys(division.precision for division in divisions)),
        precision=shown.precision,
        cards=[division.card for division in divisions if division.precision is shown.precision],
        card=shown.card or None,
        outdated_times=outdated_times,
    )


def fleet() -> Fleet:
    roster = site().dispatcher.roster
    statuses = [
        WorkerStatus(
            name=(beat := member.heartbeat).name,
            device=beat.device,
            on_gpu=beat.on_gpu,
            busy=beat.attempt is not None,
            stage=beat.progress.stage if beat.progress else None,
            silent_seconds=round(time.monotonic() - member.heard, 1),
            judge_version=beat.judge_version,
            unavailable=sorted(site().versions.keys() - member.versions.keys()),
            missing_layers=beat.missing_layers,
            responding=roster.responds(member),
        )
        for member in roster.listed
    ]
    with site().database.read() as db:
        depth, demand = jobs.depth(db), jobs.demand(db)
    return Fleet(
        **vars(depth),
        workers=sorted(statuses, key=lambda status: status.name),
        stranded=tuple(
            Stranded(challenge, card, count)
            for challenge, card, count in demand
            if not roster.can_grade(challenge, card)
        ),
    )
