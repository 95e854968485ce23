"""The verdict that a file under submissions/ must get: its folder's, unless it says otherwise.

A file may also say what it needs of a card.
"""

import re
from pathlib import Path

from judge.challenge import DATA_ROOT
from judge.challenge.catalogue import CATALOGUE
from judge.forms.form import Target
from judge.forms.submission import Submission
from judge.records.errors import BrokenChallenge, did_you_mean
from judge.records.verdict import Verdict

# A verdict list, then the reason or the line's end: "// gpu: two warps a row" is only a comment.
_OVERRIDE = re.compile(
    r"\s*(?://|#)\s*(cpu|gpu)\s*:\s*(\w+(?:\s*\|\s*\w+)*)\s*(\(.+)?", re.IGNORECASE
)
# Likewise, "// needs: a barrier here" is only a comment.
_NEEDS = re.compile(
    r"\s*(?://|#)\s*needs\s*:\s*((?:sm[_ ]?\d|[\d.]+\s*[km]i?b)[^(]*)(\(.*)?", re.IGNORECASE
)
_ARCHITECTURE = re.compile(r"sm_(\d{2,3})(a?)")
_SHARED_MEMORY = re.compile(r"(\d+(?:\.\d+)?) ?kib(?: of)? shared(?: memory)?")
PASSES = frozenset({Verdict.ACCEPTED, Verdict.PROVISIONAL})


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
    return frozenset(verdicts | PASSES if verdicts & PASSES else verdicts)


def unmet_need(path: Path, target: Target) -> str:
    """Reads lines such as `// needs: sm_80, 101 KiB of shared memory`. Empty if all are met."""
    lacks = [
        lack(" ".join(need.lower().split()), target, f"{path}:{number}")
        for number, line in enumerate(Submission.read(path).text.split("\n"), 1)
        if (needs := _NEEDS.fullmatch(line))
        for need in needs[1].split(",")
    ]
    return next(filter(None, lacks), "")


def lack(need: str, target: Target, where: str) -> str:
    """Why the card does not meet one need; empty if it does."""
    if wanted := _ARCHITECTURE.fullmatch(need):
        # As to nvcc, the suffix means that architecture alone.
        own = int(target.architecture.strip("sm_a"))
        met = own == int(wanted[1]) if wanted[2] else own >= int(wanted[1])
        later = "" if wanted[2] else " or later"
        return "" if met else f"it needs {need}{later}, and this card is sm_{own}"
    if wanted := _SHARED_MEMORY.fullmatch(need):
        most = target.max_shared_bytes / 1024
        cause = f"it needs {wanted[1]} KiB of shared memory, and this card gives a block {most:g}"
        return "" if float(wanted[1]) <= most else cause
    raise BrokenChallenge(
        f"{where}: '{need}' is no need; write sm_80, sm_90a or 101 KiB of shared memory"
    )


def _verdict(word: str, where: str) -> Verdict:
    name = word.strip().lower()
    if name not in list(Verdict):
        raise BrokenChallenge(f"{where}: '{name}' is no verdict; {did_you_mean(name, Verdict)}")
    return Verdict(name)
