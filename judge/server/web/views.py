"""Puts stored rows and the workers' live state together, for pages and API alike."""

import time
from dataclasses import dataclass

from flask import request
from sqlalchemy.orm import Session

from judge.server.challenges import Offered
from judge.server.records import Detail, State, Summary, WorkerStatus
from judge.server.store import leaderboards, submissions, turns
from judge.server.store.models import Entry, Job
from judge.server.web.site import number_argument, site


@dataclass(frozen=True)
class Leaderboard(leaderboards.Board):
    challenge: str
    challenge_hash: str
    cards: list[str]
    card: str | None


def summary(entry: Entry, job: Job | None) -> Summary:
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
    )


def detail(db: Session, entry: Entry) -> Detail:
    job, roster = db.get(Job, entry.id), site().dispatcher.roster
    return Detail(
        **vars(summary(entry, job)),
        place=turns.place(db, job) if job and not job.attempt_id else None,
        worker_available=roster.can_grade(entry.challenge, job.card if job else None),
        failed_attempts=job.failures if job else 0,
        progress=roster.progress(job.attempt_id) if job and job.attempt_id else None,
        grading_seconds=entry.grading_seconds,
        report=submissions.report(db, entry.id) if entry.verdict else None,
    )


def own_submission(user_id: int, number: int) -> Detail:
    with site().database.read() as db:
        return detail(db, submissions.owned(db, user_id, number))


def history(user_id: int, name: str | None) -> list[Summary]:
    challenge = site().challenge(name).manifest.name if name else None
    with site().database.read() as db:
        rows = submissions.history(db, user_id, challenge, number_argument("before"))
    return [summary(entry, job) for entry, job in rows]


def leaderboard(offered: Offered, viewer: int | None) -> Leaderboard:
    name, page = offered.manifest.name, number_argument("page") or 1
    with site().database.read() as db:
        cards = leaderboards.cards(db, name, offered.hash)
        card = request.args.get("card") or next(iter(cards), None)
        board = leaderboards.board(db, name, offered.hash, card or "", page, viewer)
    return Leaderboard(
        **vars(board), challenge=name, challenge_hash=offered.hash, cards=cards, card=card
    )


def workers() -> list[WorkerStatus]:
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
        )
        for member in site().dispatcher.roster.members
    ]
    return sorted(statuses, key=lambda status: status.name)
