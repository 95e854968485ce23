"""The forms of submission. A file has the first that claims it."""

from judge.forms.form import Build, Form, Program, Starter
from judge.forms.plan import PLAN
from judge.forms.python.form import PYTHON
from judge.forms.solve import SOLVE
from judge.forms.submission import Submission
from judge.records.errors import CompileError

FORMS: dict[str, Form] = {form.name: form for form in (PYTHON, PLAN, SOLVE)}
STARTERS: dict[str, Starter] = {
    starter.name: starter
    for form in sorted(FORMS.values(), key=lambda form: form.language.name)
    for starter in form.starters
}
DEFAULT_STARTER = STARTERS["plan"]
SUFFIXES = sorted({form.language.suffix for form in FORMS.values()})


def form_of(submission: Submission) -> Form:
    return next(form for form in FORMS.values() if form.claims(submission))


def compile_submission(build: Build) -> Program:
    if build.submission.refusal:
        raise CompileError(build.submission.refusal)
    form = form_of(build.submission)
    return form.compile(form, build)
