"""Groups challenges by topic, in the order in which to learn them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from judge.challenge.manifest import DIFFICULTIES, Manifest

OTHERS = "Other challenges"


@dataclass(frozen=True)
class Topic:
    title: str
    """Empty where no challenge has a topic."""
    challenges: tuple[Manifest, ...]


def by_topic(manifests: Iterable[Manifest]) -> list[Topic]:
    """A topic stands where its first challenge does. Challenges that have none come last."""
    groups: dict[str, list[Manifest]] = {}
    for manifest in sorted(manifests, key=_place):
        groups.setdefault(manifest.topic.casefold(), []).append(manifest)
    others = OTHERS if len(groups) > 1 else ""
    return [Topic(group[0].topic or others, tuple(group)) for group in groups.values()]


def _place(manifest: Manifest) -> tuple[bool, float, int, str]:
    order = math.inf if manifest.order is None else manifest.order
    difficulty = DIFFICULTIES.index(manifest.difficulty)
    return not manifest.topic, order, difficulty, manifest.title.casefold()
