"""The forms of submission. A file has the first that claims it."""

from judge.challenge.manifest import Manifest
from judge.forms.form import Build, Form, Program, Starter
from judge.forms.model import MODEL
from judge.forms.plan import PLAN
from judge.forms.python.form import PYTHON
from judge.forms.solve import SOLVE
from judge.forms.submission import Submission
from judge.records.errors import CompileError

FORMS: dict[str, Form] = {form.name: form for form in (PYTHON, PLAN, SOLVE, MODEL)}
SUFFIXES = sorted({form.language.suffix for form in FORMS.values()})


def _forms_for(manifest: Manifest | None) -> list[Form]:
    is_problem = bool(manifest and manifest.problem)
    return [form for form in FORMS.values() if form.solves_problems == is_problem]


def form_of(submission: Submission, manifest: Manifest | None = None) -> Form:
    return next(form for form in _forms_for(manifest) if form.claims(submission))


def starters_of(manifest: Manifest | None) -> dict[str, Starter]:
    forms = sorted(_forms_for(manifest), key=lambda form: form.language.name)
    return {starter.name: starter for form in forms for starter in form.starters}


def default_starter(manifest: Manifest, file: str = "") -> Starter:
    """The first in the language that the file's name shows, or else the first of all."""
    starters = starters_of(manifest).values()
    return max(starters, key=lambda starter: file.lower().endswith(starter.language.suffix))


STARTERS = starters_of(None)
"""Those of a challenge directory. A problem's have the same names."""


def compile_submission(build: Build) -> Program:
    if build.submission.refusal:
        raise CompileError(build.submission.refusal)
    form = form_of(build.submission, build.manifest)
    return form.compile(form, build)
