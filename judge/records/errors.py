"""The ways in which a step stops early. Each message is written for the person who reads it."""

import difflib
from collections.abc import Iterable

from judge.records.verdict import SkipReason, Verdict


class BadInput(Exception):
    """A bad call, an unreadable file or a broken challenge: no verdict, and exit code 2."""


class BrokenChallenge(BadInput):
    """The message names the challenge's file, the line where one is known, and the cause."""


class Stop(Exception):
    """Ends a grading with a verdict. `log` is a compiler's output or a traceback, with the user's
    file name and line numbers."""

    def __init__(self, verdict: Verdict, message: str, log: str = "") -> None:
        super().__init__(message)
        self.verdict = verdict
        self.message = message
        self.log = log


class CompileError(Stop):
    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(Verdict.COMPILE_ERROR, message, log)


class JudgeError(Stop):
    """A fault of the judge or its machine, never of the submission."""

    def __init__(self, message: str) -> None:
        super().__init__(Verdict.JUDGE_ERROR, message)


class Skip(Exception):
    """A case or a check cannot be made here. The report lists it with this reason."""

    code = SkipReason.TOO_LARGE
    """For a case. A subclass has its own if the cause is not the case's size."""


class OverWorkLimit(Skip):
    """Emulating the submission took more steps than the CPU allows one call."""

    code = SkipReason.TOO_SLOW

    def __init__(self, message: str, steps: int, stuck: bool) -> None:
        super().__init__(message)
        self.steps = steps
        self.stuck = stuck
        """Whether they went on one loop, in one block or in host code, over little memory."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean '{by_folded[nearest[0]]}'?"
    return f"choose from {', '.join(by_folded.values())}" if by_folded else "there are none"
