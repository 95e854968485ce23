"""The workers that are alive, and which challenges each of them should be given."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from judge.records.report import Progress
from judge.records.version import VERSION
from judge.server.queue.messages import Heartbeat
from judge.server.store.jobs import Taker

SILENCE_SECONDS = 3.0
"""A worker that has been silent for longer gets no new job, though it keeps the one that it has."""
MISSED_BEAT_SECONDS = 1.0
"""A live worker beats twice in this time."""


@dataclass(frozen=True)
class Member:
    heartbeat: Heartbeat
    joined: float
    heard: float
    """Both on the server's monotonic clock. No two machines' clocks are ever compared."""
    versions: Mapping[str, str]
    """The challenges on which it agrees with the server."""

    @classmethod
    def of(cls, beat: Heartbeat, joined: float, now: float, served: Mapping[str, str]) -> "Member":
        agreed = served.items() & beat.versions.items() if beat.judge_version == VERSION else ()
        return cls(beat, joined, now, dict(agreed))


@dataclass(frozen=True)
class Roster:
    """A snapshot, which request threads read while the dispatcher makes the next."""

    members: tuple[Member, ...] = ()
    queue_reachable: bool = True
    taken: float = 0.0

    @cached_property
    def listed(self) -> list[Member]:
        """The members, less those that are only waited for in case they still hold a job."""
        return [member for member in self.members if not self._has_restarted(member)]

    @property
    def responding(self) -> list[str]:
        """The workers' ids."""
        return [member.heartbeat.worker for member in filter(self.responds, self.listed)]

    def responds(self, member: Member) -> bool:
        return self.taken - member.heard <= SILENCE_SECONDS

    def progress(self, attempt: str) -> Progress | None:
        beats = (member.heartbeat for member in self.members)
        return next((beat.progress for beat in beats if beat.attempt == attempt), None)

    def cards(self, challenge: str) -> list[str]:
        return sorted({card for m in self._able(challenge) if (card := m.heartbeat.card)})

    def can_grade(self, challenge: str, card: str | None = None) -> bool:
        responsive = filter(self.responds, self._able(challenge))
        return any(card in (None, member.heartbeat.card) for member in responsive)

    def takers(self) -> list[Taker]:
        """The idle workers. A CPU gets no challenge that a GPU could decide instead."""
        on_gpus = {name for m in self.members if m.heartbeat.on_gpu for name in m.versions}
        responsive = list(filter(self.responds, self.members))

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

    def _has_restarted(self, member: Member) -> bool:
        """It has fallen silent, and one of the same name and device has joined since."""
        beat = member.heartbeat
        return self.taken - member.heard > MISSED_BEAT_SECONDS and any(
            (other.heartbeat.name, other.heartbeat.device) == (beat.name, beat.device)
            and other.joined > member.heard
            for other in self.members
        )
