"""The benchmark's option must really reach the compilers, or its verdicts would show nothing."""

import pytest

from benchmarks.verdicts import SUBMISSIONS, with_fast_math
from judge.forms.submission import Submission
from judge.forms.table import FORMS, form_of


@pytest.mark.parametrize("form", ["plan", "solve"])
def test_both_forms_are_compiled_with_it(build, form):
    files = map(Submission.read, sorted(SUBMISSIONS.glob("causal_attention/*/*.cu")))
    source = next(f.text for f in files if form_of(f) is FORMS[form] and "expf(" in f.text)
    with with_fast_math():
        assert "div.approx.ftz" in build(source).ptx.read_text()
