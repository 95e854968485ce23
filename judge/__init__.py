"""An online judge for GPU kernels. docs/interface.md lists what is public.

Names load on first use, so that importing the package costs neither torch nor numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judge.records.errors import BadInput
from judge.records.verdict import Verdict
from judge.records.version import VERSION as __version__

if TYPE_CHECKING:
    from judge.budget.library import assert_close, compare
    from judge.challenge.cases import Case, constant, normal, uniform
    from judge.challenge.drawn.verify import verify
    from judge.grading.pool.grader import Grader
    from judge.grading.session import grade
    from judge.records.report import Report

__all__ = [
    "BadInput",
    "Case",
    "Grader",
    "Report",
    "Verdict",
    "__version__",
    "assert_close",
    "compare",
    "constant",
    "grade",
    "normal",
    "uniform",
    "verify",
]

_HOMES = {
    **dict.fromkeys(["assert_close", "compare"], "judge.budget.library"),
    **dict.fromkeys(["Case", "constant", "normal", "uniform"], "judge.challenge.cases"),
    "Grader": "judge.grading.pool.grader",
    "Report": "judge.records.report",
    "verify": "judge.challenge.drawn.verify",
    "grade": "judge.grading.session",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judge' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
