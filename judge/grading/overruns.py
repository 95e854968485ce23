"""Decides what it means when the emulator runs out of steps on a case.

An honest but slow kernel does so on the largest cases, which are then only skipped. Anywhere else
the submission may never end, and skipping the case would pass it for that.
"""

from typing import Any

from judge.challenge.call import case_elements
from judge.challenge.cases import Case, DrawnCase
from judge.grading.grading import Grading
from judge.grading.operations import Interception, operation_count
from judge.grading.stated import running
from judge.records.errors import OverWorkLimit, Stop
from judge.records.verdict import Verdict

MOST_STEPS_PER_UNIT = 1000
"""For each unit of a case's size. The catalogue's kernels take up to 110, beyond tiny cases."""
SLACK = 4
"""How far the steps for each unit may rise above those that the submission took on like cases."""
LIKE = 8
"""A case is like those down to this many times smaller; below that, fixed costs take over."""


def stop_if_endless(grading: Grading, case: Case, overrun: OverWorkLimit) -> None:
    """Only on the smallest case: elsewhere a card may still finish in time."""
    bank = grading.bank
    smallest = min(bank.suite.cases, key=lambda other: case_elements(bank.manifest, other))
    if overrun.stuck and case is smallest:
        raise Stop(Verdict.TIME_LIMIT, f"even the smallest case does not end: {overrun}")


def withhold_pass(grading: Grading, overruns: list[tuple[Case, OverWorkLimit]]) -> None:
    """For each overrun that the submission's pace on its finished cases does not explain."""
    if not overruns:
        return
    finished = [
        (_size(grading, case), grading.first_runs[case.name].cost)
        for case in grading.cases
        if case.name in grading.first_runs
    ]
    for case, overrun in overruns:
        if isinstance(case, DrawnCase) and not overrun.stuck:
            continue  # Its odd shape may leave most of each tile empty.
        if overrun.steps > plausible_steps(_size(grading, case), finished):
            message = (
                f"{overrun}, which is out of proportion to the case. Look for a loop that never "
                "ends, or an oversized grid or workspace; if that is meant, grade it on a GPU"
            )
            grading.findings.fail(case.name, Verdict.NEEDS_GPU, message)


def plausible_steps(size: int, finished: list[tuple[int, float]]) -> float:
    """`finished` holds the size of each case that ended, and its steps."""
    nearest = min(size, max((other for other, _ in finished), default=0))
    pace = max((steps / other for other, steps in finished if other * LIKE >= nearest), default=0)
    return size * min(SLACK * pace, MOST_STEPS_PER_UNIT)


def _size(grading: Grading, case: Case) -> int:
    """The elements of its tensors, and the operations of the reference."""
    bank = grading.bank
    arguments = bank.call(case).arguments()
    with running(bank.challenge), _Count() as operations:
        bank.challenge.reference_impl(*arguments.values())
    return max(case_elements(bank.manifest, case) + operations.count, 1)


class _Count(Interception):
    count = 0

    def run(self, name: str, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        self.count += operation_count(name, func, args)
        return func(*args, **kwargs)
