"""Grades what the server assigns, one job at a time, on a session that stays warm."""

import faulthandler
import logging
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import NoReturn

from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session
from judge.records.errors import BadInput
from judge.records.version import VERSION
from judge.server.challenges import Challenges, versions
from judge.server.limits import MAX_GRADING_SECONDS
from judge.server.queue.broker import Broker
from judge.server.queue.connection import BrokerConnection
from judge.server.queue.messages import Assignment, Declined, Failed, Graded, Heartbeat, Reply

log = logging.getLogger(__name__)

IDLE_SECONDS = 1.0
"""With no job for this long, the worker gets ready for another like the last."""


def claim_card(uuid: str) -> socket.socket:
    """Two workers on one card would spoil each other's times. An abstract socket's name is a lock
    that every user of the machine sees, and that ends with its process."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0kernel-judge worker {uuid}")
    except OSError:
        lock.close()
        raise BadInput("another worker has this card; `judge serve` runs one on card 0") from None
    return lock


def work(
    session: Session,
    broker: Broker,
    challenges: Challenges,
    name: str,
    missing_layers: tuple[str, ...],
) -> NoReturn:
    introduction = Heartbeat(
        worker=secrets.token_hex(8),
        name=name,
        device=session.device.name,
        on_gpu=not session.device.emulated,
        judge_version=VERSION,
        versions=versions(challenges),
        missing_layers=missing_layers,
    )
    log.info("worker %s is %s, on %s", introduction.worker, name, introduction.device)
    likely_next = None
    with BrokerConnection(broker, introduction) as connection:
        import_module("judge.grading.pipeline")  # With torch: seconds that no job should wait.
        while True:
            if assignment := connection.next_assignment(IDLE_SECONDS):
                with _watchdog():
                    reply = _answer(session, connection, challenges, assignment)
                connection.reply(reply)
                if isinstance(reply, Graded):
                    likely_next = assignment
            elif likely_next:
                directory = challenges[likely_next.challenge].manifest.location
                try:
                    with _watchdog():
                        session.prepare(directory, likely_next.precision)
                except Exception:
                    log.exception("cannot prepare %s", likely_next.challenge)
                likely_next = None


@contextmanager
def _watchdog() -> Iterator[None]:
    """A worker that hangs, in a driver say, logs its stacks and ends, to be restarted."""
    faulthandler.dump_traceback_later(MAX_GRADING_SECONDS, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _answer(
    session: Session, connection: BrokerConnection, challenges: Challenges, job: Assignment
) -> Reply:
    offered = challenges.get(job.challenge)
    if not offered or offered.hash != job.challenge_hash or offered.changed_on_disk():
        log.warning("declined %s: this copy differs, or has changed since start-up", job.challenge)
        connection.withdraw(job.challenge)
        return Declined()
    options = Options(case="example" if job.example_only else None, precision=job.precision)
    started = time.monotonic()
    try:
        submission = Submission.from_bytes(job.source, job.file)
        report = session.grade(
            offered.manifest.location, submission, options, connection.report_progress
        )
    except Exception:
        # The cause may name this machine's files, so it goes to the log and not to the user.
        log.exception("attempt %s failed", job.attempt)
        return Failed("the judge or the challenge broke; the worker's log has the cause")
    seconds = time.monotonic() - started
    log.info("attempt %s: %s, %s in %.1f s", job.attempt, job.challenge, report.verdict, seconds)
    return Graded(report, seconds)
