"""From a submission to a program, by the real CUDA compiler, whatever device will run it."""

from collections.abc import Sequence

from judge.build.plan_form import build_plan_form
from judge.build.program import H100, Program, Target
from judge.build.solve_form import build_solve_form
from judge.build.submission import Submission
from judge.challenge.manifest import Manifest
from judge.expressions import Scalars
from judge.grading.report import Form


def compile_submission(
    submission: Submission,
    manifest: Manifest,
    scalar_sets: Sequence[Scalars],
    target: Target = H100,
) -> Program:
    """`scalar_sets` decide which instances of a plan's templates are built."""
    if submission.form is Form.PLAN:
        return build_plan_form(submission, manifest.signature, scalar_sets, target)
    return build_solve_form(submission, manifest.signature, target)
