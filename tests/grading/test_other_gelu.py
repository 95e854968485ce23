"""The wrong one of GELU's two formulas is named as the cause, and never taken for TF32."""

import pytest
import torch
from torch import nn
from torch.nn import functional

import judge
from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.validation.generated_ways import to_tf32
from tests.problems import solution, write_problem

SAID = {"none": "computes GELU by the tanh formula", "tanh": "computes GELU with erf"}
FORMULAS = pytest.mark.parametrize(("asked", "taken"), [("none", "tanh"), ("tanh", "none")])


@pytest.fixture
def x():
    torch.manual_seed(0)
    return 2 * torch.randn(64, 48)


@FORMULAS
def test_compare_names_it_where_tf32_would_pass_too(x, asked, taken):
    model = nn.Sequential(nn.Linear(48, 32), nn.GELU(asked))
    result = judge.compare(functional.gelu(model[0](x), approximate=taken), model, x)
    assert not result and SAID[asked] in result.message.partition("\n")[0]
    assert "tf32" not in result.message
    assert judge.compare(model(x), model, x)


def test_tf32_before_the_right_formula_is_still_tf32(x):
    weight = torch.randn(48, 32) / 7
    got = functional.gelu(to_tf32(x) @ to_tf32(weight))
    result = judge.compare(got, lambda x: functional.gelu(x @ weight), x)
    assert result.precision_needed == "tf32" and "GELU" not in result.message


@FORMULAS
@pytest.mark.parametrize(("shift", "named"), [(0, True), (0.01, False)])
def test_a_grading_names_it_if_nothing_else_is_wrong(session, tmp_path, asked, taken, shift, named):
    forward = "return nn.functional.gelu(self.linear(x), approximate='{}') + {}"
    problem = write_problem(
        tmp_path / "1_Gelu.py", forward.format(asked, 0), "self.linear = nn.Linear(n, n)"
    )
    mine = Submission.from_bytes(solution(forward.format(taken, shift)).encode(), "mine.py")
    report = session.grade(problem, mine, Options(seed=3))
    assert report.verdict == "wrong_answer"
    assert (SAID[asked] in report.message) == named
    assert (SAID[asked] in report.mismatch.suggests) == named
