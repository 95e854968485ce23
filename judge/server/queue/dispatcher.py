"""The server's end of the queue: hears workers, stores results, and hands out jobs.

An attempt is leased to one worker, and each heartbeat that names it renews the lease. Whatever
breaks (the worker dies, the queue loses the assignment or the reply, the server dies between its
commit and its send), such heartbeats stop, the lease runs out and the job waits again.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from judge.records.verdict import Verdict
from judge.server.limits import MAX_GRADING_SECONDS
from judge.server.queue.broker import POLL_SECONDS, UNREACHABLE, Broker
from judge.server.queue.messages import Assignment, Declined, Failed, Graded, Heartbeat, Reply
from judge.server.queue.roster import Member, Roster
from judge.server.store import jobs, submissions
from judge.server.store.database import Database, Unavailable
from judge.server.store.models import Entry, Mode, Outcome

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
REST_SECONDS = (0, 2, 6, 14, 30)
"""After each failure in a row. A worker with a broken card fails quickly, and would otherwise use
up the attempts of the whole queue before anyone could mend it."""


@dataclass
class Lease:
    worker: str
    submission_id: int
    granted: float
    renewed: float


@dataclass(frozen=True)
class Rest:
    failures: int = 0
    until: float = -math.inf


class Dispatcher:
    """Other threads may only read `roster` and call `notify`."""

    def __init__(
        self,
        database: Database,
        broker: Broker,
        versions: Mapping[str, str],
        lease_seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._database, self._broker, self._versions = database, broker, versions
        self._lease_seconds, self._clock = lease_seconds, clock
        self._members: dict[str, Member] = {}
        self._rests: dict[str, Rest] = {}
        self._new_work = threading.Event()
        self._nothing_for: list[jobs.Taker] = []
        self._listening = False
        now = clock()
        self._heard_at = now
        self.roster = Roster(taken=now)
        with database.write() as db:
            jobs.reconcile(db, versions)
            # Their workers may have carried on while the server was away.
            self._leases = {
                attempt.id: Lease(attempt.worker, attempt.submission_id, now, now)
                for attempt in jobs.open_attempts(db)
            }

    def notify(self) -> None:
        """Says that a job has been committed."""
        self._new_work.set()

    def run(self, stop: threading.Event) -> None:
        pause = 0.0
        while not stop.wait(pause):
            try:
                self.step()
                pause = POLL_SECONDS if self.roster.queue_reachable else RETRY_SECONDS
            except Unavailable:
                pause = 2 * RETRY_SECONDS  # The database has logged why.
            except Exception:
                # Each step can be repeated, and /health notices the stall.
                log.exception("dispatching failed")
                pause = 10 * RETRY_SECONDS

    def step(self) -> None:
        try:
            self._listen()
            self._expire()
            self.roster = Roster(tuple(self._members.values()), True, self._clock())
            self._hand_out()
        except UNREACHABLE as error:
            if self.roster.queue_reachable:
                log.error("cannot reach the queue %s: %s", self._broker, error)
            # Nobody can be heard meanwhile, so silence proves nothing.
            for lease in self._leases.values():
                lease.renewed = self._clock()
            self.roster = Roster(self.roster.members, False, self._clock())

    def _listen(self) -> None:
        self._heard_at = self._clock()
        mail = self._broker.collect()
        if not self.roster.queue_reachable:
            log.info("the queue is back")
        # The first heartbeats found may have been left long ago, by workers that are dead now.
        # A goodbye stays true, as from the server's own worker when it was stopped in a grading.
        for heartbeat in mail.heartbeats:
            if self._listening or heartbeat.leaving:
                self._hear(heartbeat)
        self._listening = True
        for attempt, reply in mail.replies.items():
            self._store(attempt, reply)
            self._broker.acknowledge(attempt)

    def _hear(self, beat: Heartbeat) -> None:
        now = self._clock()
        known = self._members.get(beat.worker)
        member = Member.of(beat, known.joined if known else now, now, self._versions)
        if not known:
            agreed = f"{len(member.versions)} of {len(self._versions)} challenges"
            log.info("worker %s joined, with %s and %s", beat.name, beat.device, agreed)
        self._members[beat.worker] = member
        lease = self._leases.get(beat.attempt or "")
        if lease and lease.worker == beat.worker:
            lease.renewed = now

    def _store(self, attempt: str, reply: Reply) -> None:
        if attempt not in self._leases:
            log.info("ignored a reply to attempt %s, which is over", attempt)
            return
        match reply:
            case Graded(report, _) if report.verdict is Verdict.JUDGE_ERROR:
                self._fail(attempt, report.message)
            case Graded(report, seconds):
                with self._database.write() as db:
                    taken = jobs.finish(db, attempt, report, seconds)
                lease = self._leases.pop(attempt)
                self._rests.pop(lease.worker, None)
                log.info(
                    "submission %d: %s in %.1f s%s",
                    *(lease.submission_id, report.verdict, seconds),
                    "" if taken else ", which decides less, so the earlier result stands",
                )
            case Failed(reason):
                self._fail(attempt, reason)
            case Declined():
                self._abandon(attempt, Outcome.DECLINED, "the worker's challenge differs")

    def _fail(self, attempt: str, reason: str) -> None:
        worker = self._leases[attempt].worker
        self._abandon(attempt, Outcome.FAILED, reason)
        failures = min(self._rests.get(worker, Rest()).failures + 1, len(REST_SECONDS))
        self._rests[worker] = Rest(failures, self._clock() + REST_SECONDS[failures - 1])

    def _expire(self) -> None:
        # Silence is measured up to the last look at the queue, in case the server itself stalled.
        oldest = self._heard_at - self._lease_seconds
        for attempt, lease in list(self._leases.items()):
            member = self._members.get(lease.worker)
            if member and member.heartbeat.leaving:
                self._abandon(attempt, Outcome.LOST, "the worker was stopped")
            elif lease.renewed < oldest:
                self._abandon(attempt, Outcome.LOST, "the worker stopped reporting on it")
            elif lease.granted < self._heard_at - MAX_GRADING_SECONDS:
                self._abandon(attempt, Outcome.LOST, f"it took over {MAX_GRADING_SECONDS} s")
        for worker, member in list(self._members.items()):
            if member.heartbeat.leaving or member.heard < oldest:
                self._broker.forget(worker)
                del self._members[worker]
                self._rests.pop(worker, None)
                log.info("worker %s has gone", member.heartbeat.name)

    def _abandon(self, attempt: str, outcome: Outcome, reason: str) -> None:
        with self._database.write() as db:
            jobs.abandon(db, attempt, outcome, reason)
        number = self._leases.pop(attempt).submission_id
        log.warning("submission %d: attempt %s %s: %s", number, attempt, outcome, reason)
        self.notify()

    def _hand_out(self) -> None:
        busy = {lease.worker for lease in self._leases.values()}
        busy |= {worker for worker, rest in self._rests.items() if rest.until > self._clock()}
        takers = [taker for taker in self.roster.takers() if taker.worker not in busy]
        # The database is asked again only when the jobs or the workers have changed.
        if self._new_work.is_set():
            self._new_work.clear()
            self._nothing_for = []
        self._nothing_for = [taker for taker in self._nothing_for if taker in takers]
        for taker in takers:
            if taker not in self._nothing_for and not self._assign(taker):
                self._nothing_for.append(taker)

    def _assign(self, taker: jobs.Taker) -> bool:
        with self._database.write() as db:
            if not (attempt := jobs.start(db, taker)):
                return False
            entry = db.get_one(Entry, attempt.submission_id)
            assignment = Assignment(
                attempt=attempt.id,
                challenge=entry.challenge,
                challenge_hash=attempt.challenge_hash,
                file=entry.file,
                source=submissions.source(db, entry.id),
                example_only=entry.mode is Mode.RUN,
                precision=entry.precision,
            )
        now = self._clock()
        self._leases[attempt.id] = Lease(taker.worker, entry.id, now, now)
        self._broker.assign(taker.worker, assignment)
        log.info("submission %d: attempt %s sent to worker %s", entry.id, attempt.id, taker.worker)
        return True
