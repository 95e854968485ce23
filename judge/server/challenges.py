"""The challenges that a server offers or a worker grades, as they were when it started."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from judge.challenge.catalogue import challenge_hash, challenge_names, load_manifest
from judge.challenge.manifest import Manifest
from judge.forms.table import starters_of
from judge.records.errors import BadInput


@dataclass(frozen=True)
class Offered:
    manifest: Manifest
    hash: str

    @cached_property
    def starters(self) -> dict[str, str]:
        starters = starters_of(self.manifest)
        return {name: starter.render(self.manifest) for name, starter in starters.items()}

    def changed_on_disk(self) -> bool:
        try:
            return challenge_hash(self.manifest.location) != self.hash
        except BadInput:
            return True


Challenges = Mapping[str, Offered]


def offer(wanted: Sequence[str]) -> Challenges:
    """By name: the given catalogue names and directories, or else the whole catalogue."""
    offered: dict[str, Offered] = {}
    for manifest in map(load_manifest, wanted or challenge_names()):
        entry = Offered(manifest, challenge_hash(manifest.location))
        if offered.setdefault(manifest.name, entry).manifest.location != manifest.location:
            raise BadInput(f"two challenges are named '{manifest.name}'; rename one of them")
    return offered


def versions(challenges: Challenges) -> dict[str, str]:
    return {name: offered.hash for name, offered in challenges.items()}
