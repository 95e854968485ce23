"""Kernels, and a comment that says how the judge is to launch them."""

from functools import partial

from judge.forms.cuda.pauses import build_paused
from judge.forms.cuda.starter import cuda_starter
from judge.forms.form import CUDA, Form, Runtime, Starter
from judge.forms.plan.compiler import build_plan_form
from judge.forms.plan.launches import resolve
from judge.forms.plan.syntax import plan_comments
from judge.records.report import FormName

PLAN = Form(
    FormName.PLAN,
    title="launch plan",
    language=CUDA,
    runtime=Runtime.NATIVE,
    claims=lambda submission: any(plan_comments(submission.text)),
    compile=build_plan_form,
    work=resolve,
    loader="judge.forms.plan.loader:Kernels",
    paused=build_paused,
    starters=(Starter("plan", "CUDA, launch plan", partial(cuda_starter, "plan/starter.cu")),),
    runs_host_code=False,
    zeroing="Add a first launch to the plan, of a kernel that sets each element of {name} to 0.",
)
