"""What is known of each mutant so far, in a file, so that a run can stop and go on later."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path


class Outcome(StrEnum):
    STILLBORN = "does not compile"
    SAME_CODE = "has the machine code of the original, or of another mutant"
    UNDECIDED = "gets no decision on the CPU"
    PASSES = "passes"
    FAILS = "fails"


@dataclass(frozen=True)
class Entry:
    mutant: str
    trial: str
    """A grading or a search, with all that its outcome depends on."""
    outcome: str
    message: str = ""
    seconds: float = 0.0
    code: str = ""
    """A hash of its machine code."""


class Ledger:
    """Processes may share the file, since each entry is appended by one write."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self._entries: dict[str, dict[str, Entry]] = {}
        for line in lines:
            self._note(Entry(**json.loads(line)))

    def get(self, mutant: str, trial: str) -> Entry | None:
        return self._entries.get(mutant, {}).get(trial)

    def of(self, mutant: str) -> Iterator[Entry]:
        return iter(self._entries.get(mutant, {}).values())

    def add(self, entry: Entry) -> Entry:
        with self._path.open("a") as file:
            file.write(json.dumps(asdict(entry)) + "\n")
        self._note(entry)
        return entry

    def _note(self, entry: Entry) -> None:
        self._entries.setdefault(entry.mutant, {})[entry.trial] = entry
