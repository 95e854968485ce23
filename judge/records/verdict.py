"""What a grading can conclude."""

from enum import StrEnum


class Verdict(StrEnum):
    """Listed in order of precedence: where several apply, the first wins."""

    COMPILE_ERROR = "compile_error"
    MEMORY_LIMIT = "memory_limit"
    MEMORY_ERROR = "memory_error"
    RUNTIME_ERROR = "runtime_error"
    TIME_LIMIT = "time_limit"
    RACE = "race"
    WRONG_ANSWER = "wrong_answer"
    JUDGE_ERROR = "judge_error"
    NEEDS_GPU = "needs_gpu"
    PROVISIONAL = "provisional"
    ACCEPTED = "accepted"

    @property
    def precedence(self) -> int:
        return list(Verdict).index(self)

    @property
    def passed(self) -> bool:
        return self in (Verdict.ACCEPTED, Verdict.PROVISIONAL)

    @property
    def undecided(self) -> bool:
        return self in (Verdict.NEEDS_GPU, Verdict.JUDGE_ERROR)

    @property
    def exit_code(self) -> int:
        return 0 if self.passed else 3 if self.undecided else 1


class SkipReason(StrEnum):
    """Why a case was not decided."""

    NOT_REACHED = "not_reached"
    TOO_LARGE = "too_large"
    TOO_SLOW = "too_slow"
    UNDECIDABLE = "undecidable"
    NEEDS_GPU = "needs_gpu"
    JUDGE_ERROR = "judge_error"
