import dataclasses

import pytest

from judge.challenge.catalogue import challenge_names, load_manifest
from judge.challenge.manifest import read_manifest
from judge.challenge.signature import Signature
from judge.forms.form import Build
from judge.forms.plan.launches import resolve
from judge.forms.plan.syntax import parse_plan
from judge.forms.submission import Submission
from judge.forms.table import FORMS, STARTERS, compile_submission, form_of
from judge.records.report import FormName

AWKWARD = """\
format: 1
title: "ends a comment */ or a line \\\\"
signature:
  kernel: in half[n]
  count: inout int64[SHAPE]
  n: int
  threads: double
time_limit: 1
"""


def submission(manifest, form):
    return Submission.from_bytes(STARTERS[form].render(manifest).encode(), "starter.cu")


def awkward(directory, shape):
    (directory / "challenge.yaml").write_text(AWKWARD.replace("SHAPE", shape))
    return read_manifest(directory)


@pytest.mark.parametrize("name", challenge_names())
def test_catalogue_starters_have_their_form_and_pass_every_argument(name):
    manifest = load_manifest(name)
    for form in (form for form in FORMS.values() if not form.solves_problems):
        assert all(form_of(submission(manifest, s.name)) is form for s in form.starters)
    (launch,) = parse_plan(submission(manifest, FormName.PLAN), manifest.signature).launches
    assert list(map(str, launch.args)) == [p.name for p in manifest.signature.parameters]


@pytest.mark.parametrize("form", STARTERS)
def test_awkward_names_types_and_an_empty_output_compile_and_launch(tmp_path, form):
    manifest = awkward(tmp_path, "(n + 1) // 2, n - 1")
    sizes = [{"n": n, "threads": 0.5} for n in (1, 100)]
    program = compile_submission(Build(submission(manifest, form), manifest, sizes))
    if form == "plan":
        grids = [resolve(program, manifest, scalars).entries[0].launch.grid[0] for scalars in sizes]
        assert grids == [1, 20]


@pytest.mark.parametrize("shape", ["n ** 2", "cdiv(n, 2)", "1 if n else 2", "n / 2", None])
def test_a_shape_that_c_cannot_spell_gets_a_fixed_grid(tmp_path, shape):
    manifest = awkward(tmp_path, shape or "n")
    if shape is None:
        unshaped = [dataclasses.replace(t, dimensions=None) for t in manifest.signature.tensors]
        manifest = dataclasses.replace(manifest, signature=Signature(tuple(unshaped)))
    assert "solve_grid(1);" in STARTERS[FormName.SOLVE].render(manifest)
    assert "grid: [sm_count]" in STARTERS[FormName.PLAN].render(manifest)
