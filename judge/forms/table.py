"""The forms of submission. A file has the first that claims it."""

from judge.forms.form import Build, Form, Program
from judge.forms.plan.form import PlanForm
from judge.forms.solve.form import SolveForm
from judge.forms.submission import Submission

FORMS: dict[str, Form] = {form.name: form for form in (PlanForm(), SolveForm())}
DEFAULT_FORM = next(iter(FORMS.values()))
SUFFIXES = sorted({form.suffix for form in FORMS.values()})


def form_of(submission: Submission) -> Form:
    return next(form for form in FORMS.values() if form.claims(submission))


def compile_submission(build: Build) -> Program:
    return form_of(build.submission).compile(build)
