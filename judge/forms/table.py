"""From a submission to a program, by the real CUDA compiler, whatever device will run it."""

from collections.abc import Sequence
from concurrent.futures import Executor

from judge.challenge.expressions import Scalars
from judge.challenge.manifest import Manifest
from judge.forms.plan.compiler import build_plan_form
from judge.forms.program import H100, Program, Target
from judge.forms.solve.compiler import build_solve_form
from judge.forms.submission import Submission
from judge.records.report import Form


def compile_submission(
    submission: Submission,
    manifest: Manifest,
    scalar_sets: Sequence[Scalars],
    target: Target = H100,
    pauses_in: Executor | None = None,
) -> Program:
    """`scalar_sets` decide which instances of a plan's templates are built.

    A plan's build with pauses is started in `pauses_in`, beside this one. It only fills the cache.
    """
    if submission.form is Form.PLAN:
        return build_plan_form(submission, manifest.signature, scalar_sets, target, pauses_in)
    return build_solve_form(submission, manifest.signature, target)
