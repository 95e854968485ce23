"""The workers that are alive, and which challenges each of them should be given."""

from collections.abc import Mapping
from dataclasses import dataclass

from judge.records.report import Progress
from judge.records.version import VERSION
from judge.server.queue.messages import Heartbeat
from judge.server.store.jobs import Taker

SILENCE_SECONDS = 3.0
"""A worker that has been silent for longer gets no new job, though it keeps the one that it has."""


@dataclass(frozen=True)
class Member:
    heartbeat: Heartbeat
    heard: float
    """On the server's monotonic clock. No two machines' clocks are ever compared."""
    versions: Mapping[str, str]
    """The challenges on which it agrees with the server."""

    @classmethod
    def of(cls, heartbeat: Heartbeat, now: float, served: Mapping[str, str]) -> "Member":
        same_judge = heartbeat.judge_version == VERSION
        return cls(
            heartbeat, now, dict(served.items() & heartbeat.versions.items()) if same_judge else {}
        )


@dataclass(frozen=True)
class Roster:
    """A snapshot, which request threads read while the dispatcher makes the next."""

    members: tuple[Member, ...] = ()
    queue_reachable: bool = True
    taken: float = 0.0

    def progress(self, attempt: str) -> Progress | None:
        beats = (member.heartbeat for member in self.members)
        return next((beat.progress for beat in beats if beat.attempt == attempt), None)

    def cards(self, challenge: str) -> list[str]:
        return sorted({card for m in self._able(challenge) if (card := m.heartbeat.card)})

    def can_grade(self, challenge: str, card: str | None = None) -> bool:
        return card in self.cards(challenge) if card else bool(self._able(challenge))

    def takers(self) -> list[Taker]:
        """The idle workers. A CPU gets no challenge that a GPU could decide instead."""
        on_gpus = {name for m in self.members if m.heartbeat.on_gpu for name in m.versions}
        responsive = [m for m in self.members if self.taken - m.heard <= SILENCE_SECONDS]

        def taker(member: Member) -> Taker:
            beat, versions = member.heartbeat, member.versions
            has_twin = any(
                other is not member
                and (other.heartbeat.card, other.versions) == (beat.card, versions)
                for other in responsive
            )
            if not beat.on_gpu:
                versions = {name: versions[name] for name in versions.keys() - on_gpus}
            return Taker(beat.worker, beat.card, versions, has_twin)

        return [taker(member) for member in responsive if member.heartbeat.attempt is None]

    def _able(self, challenge: str) -> list[Member]:
        return [member for member in self.members if challenge in member.versions]
