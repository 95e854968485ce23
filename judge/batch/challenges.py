"""The challenges of a batch, and which of them a file's path names."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from judge.batch.entries import stem
from judge.batch.kernelbench_runs import Sample, problem_number
from judge.challenge.catalogue import CATALOGUE, challenge_names, locate, name_of
from judge.challenge.folders import challenges_in
from judge.records.errors import BadInput
from judge.records.text import listed

_WORD = re.compile(r"[^\W_]+")


class Challenges:
    def __init__(self, named: Sequence[str] = (), folders: Sequence[Path] = ()) -> None:
        """`named` are those of --challenge, and `folders` those of --challenges."""
        chosen = list(dict.fromkeys(map(locate, named)))
        own = [*chosen, *(found for folder in folders for found in challenges_in(folder))]
        check_names(own, _key)
        self.default = chosen[0] if len(chosen) == 1 else None
        self.expected = chosen
        """Each student is to have sent these."""
        self._alone = self.default is not None and not folders
        catalogue = [] if chosen else [CATALOGUE / name for name in challenge_names()]
        self._offered = list(dict.fromkeys(name_of(path) for path in own or catalogue))
        unnumbered = [
            (_key(re.sub(r"^\d+_", "", name_of(path))), path) for path in dict.fromkeys(own)
        ]
        names = [name for name, _ in unnumbered]
        self._by_key = {
            **{_key(name_of(path)): path for path in catalogue},
            **{name: path for name, path in unnumbered if names.count(name) == 1},
            **{_key(name_of(path)): path for path in own},
        }
        self._by_key.pop("", None)
        self._by_number = {n: path for path in own[::-1] if (n := problem_number(path))}

    def problems_of(self, level: int) -> int:
        return sum(number[0] == level for number in self._by_number)

    def of_sample(self, sample: Sample) -> Path | None:
        """A lone --challenge stands for any problem, unless it is numbered as another."""
        unnumbered = self.default if self._alone and not self._by_number else None
        return self._by_number.get((sample.level, sample.problem), unnumbered)

    def called(self, name: str) -> Path | None:
        """Whatever the letter case, and with or without spaces, - and _."""
        return self._by_key.get(_key(stem(name)))

    def of(self, outer: Sequence[str], own: Sequence[str]) -> Path | None:
        """`own` is the end of the path, which the student chose: there, a part may say more."""
        if self._alone:
            return self.default
        whole = map(self.called, reversed([*outer, *own]))
        within = (self.split(stem(part))[0] for part in reversed(own))
        return next(filter(None, whole), None) or next(filter(None, within), self.default)

    def split(self, name: str) -> tuple[Path | None, str]:
        """The one challenge that some of its words name, and the rest: hw1 of hw1_sum."""
        name = unicodedata.normalize("NFC", name)
        words = list(_WORD.finditer(name))[:30]
        spans = [(a.start(), b.end()) for n, a in enumerate(words) for b in words[n:]]
        found = {(a, b): path for a, b in spans if (path := self._by_key.get(_key(name[a:b])))}
        widest = [(a, b) for a, b in found if sum(c <= a and b <= d for c, d in found) == 1]
        if len({found[span] for span in widest}) != 1:
            return None, name
        start, end = widest[0]
        return found[start, end], (name[:start] + name[end:]).strip(" _-.")

    @property
    def none_named(self) -> str:
        return f"no part of its path names a challenge, such as {listed(self._offered, 3)}"


def check_names(challenges: Iterable[Path], key: Callable[[str], str] = str) -> None:
    by_key: dict[str, Path] = {}
    for path in dict.fromkeys(challenges):
        if (other := by_key.setdefault(key(name_of(path)), path)) != path:
            raise BadInput(f"results cannot tell {other} from {path}; rename one of them")


def _key(name: str) -> str:
    return "".join(_WORD.findall(unicodedata.normalize("NFKC", name).casefold()))
