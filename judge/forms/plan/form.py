"""Kernels, and a comment that says how the judge is to launch them."""

from judge.challenge.expressions import Scalars
from judge.challenge.manifest import Manifest
from judge.forms.cuda.starter import CudaForm
from judge.forms.form import Loader, Program, Work
from judge.forms.plan.compiler import build_plan_form
from judge.forms.plan.launches import PlanProgram, resolve
from judge.forms.plan.syntax import plan_comments
from judge.forms.submission import Submission
from judge.records.report import FormName


class PlanForm(CudaForm):
    name, title, runs_host_code = FormName.PLAN, "launch plan", False
    compile = build_plan_form

    def claims(self, submission: Submission) -> bool:
        return any(plan_comments(submission.text))

    def work(self, program: Program, manifest: Manifest, scalars: Scalars) -> Work:
        assert isinstance(program, PlanProgram)
        return resolve(program, manifest, scalars)

    def loader(self) -> type[Loader]:
        from judge.forms.plan.loader import Kernels

        return Kernels
