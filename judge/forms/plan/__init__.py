"""Kernels, and a comment that says how the judge is to launch them."""

from judge.forms.cuda.starter import cuda_starter
from judge.forms.form import Form
from judge.forms.plan.compiler import build_plan_form
from judge.forms.plan.launches import resolve
from judge.forms.plan.syntax import plan_comments
from judge.records.report import FormName

PLAN = Form(
    FormName.PLAN,
    title="launch plan",
    suffix=".cu",
    claims=lambda submission: any(plan_comments(submission.text)),
    compile=build_plan_form,
    work=resolve,
    loader="judge.forms.plan.loader:Kernels",
    starter=lambda manifest: cuda_starter("plan/starter.cu", manifest),
    runs_host_code=False,
    zeroing="Add a first launch to the plan, of a kernel that sets each element of {name} to 0.",
)
