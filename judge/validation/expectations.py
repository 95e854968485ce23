"""The verdict that a file under submissions/ must get: its folder's, unless it says otherwise."""

import re
from pathlib import Path

from judge.challenge import DATA_ROOT
from judge.challenge.catalogue import CATALOGUE
from judge.forms.submission import Submission
from judge.records.errors import BrokenChallenge, did_you_mean
from judge.records.verdict import Verdict

# A verdict list, then the reason or the line's end: "// gpu: two warps a row" is only a comment.
_OVERRIDE = re.compile(r"\s*//\s*(cpu|gpu)\s*:\s*(\w+(?:\s*\|\s*\w+)*)\s*(\(.+)?", re.IGNORECASE)
_PASSES = frozenset({Verdict.ACCEPTED, Verdict.PROVISIONAL})


def submissions_folder(directory: Path) -> Path:
    """The catalogue's are beside it in the checkout; any other challenge keeps its own."""
    if directory.parent == CATALOGUE:
        return DATA_ROOT / "submissions" / directory.name
    return directory / "submissions"


def expected_verdicts(path: Path, on_gpu: bool) -> frozenset[Verdict]:
    """Reads lines such as `// cpu: needs_gpu | race (the reason)`. A pass matches either pass."""
    verdicts = {_verdict(path.parent.name, str(path))}
    for number, line in enumerate(Submission.read(path).text.split("\n"), 1):
        if override := _OVERRIDE.fullmatch(line):
            device, words, reason = override.groups()
            stated = {_verdict(word, f"{path}:{number}") for word in words.split("|")}
            if not reason:
                raise BrokenChallenge(f"{path}:{number}: give the reason, in parentheses")
            if (device.lower() == "gpu") == on_gpu:
                verdicts = stated
    return frozenset(verdicts | _PASSES if verdicts & _PASSES else verdicts)


def _verdict(word: str, where: str) -> Verdict:
    name = word.strip().lower()
    if name not in list(Verdict):
        raise BrokenChallenge(f"{where}: '{name}' is no verdict; {did_you_mean(name, Verdict)}")
    return Verdict(name)
