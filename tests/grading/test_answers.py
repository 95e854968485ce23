import math
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from judge import grade
from judge.budget.compare import compare
from judge.budget.derive import LazyBudget
from judge.budget.errors import TooMuchWork, Undecidable
from judge.budget.mismatch import explain
from judge.challenge.call import draw
from judge.challenge.catalogue import load_challenge
from judge.challenge.manifest import Gate, Metric
from judge.challenge.model import StatedTolerance
from judge.grading.answers import assess, expect
from judge.grading.races import differences
from judge.grading.stated import stated_budgets
from judge.records.errors import JudgeError

LEETGPU = Path(__file__).parents[1] / "challenge" / "leetgpu_checkout"

KEEP_POSITIVE = """
__global__ void keep(const float* x, size_t N, float* kept, int* count) {
    int n = 0;
    for (size_t i = 0; i < N; ++i)
        if (x[i] > 0) kept[n++] = x[i];
    *count = n;
}
extern "C" void solve(const float* x, size_t N, float* kept, int* count) {
    keep<<<1, 1>>>(x, N, kept, count);
}
"""


def timed_call(name):
    challenge = load_challenge(LEETGPU / name)
    return challenge, draw(challenge.manifest, challenge.suite(0).performance, 0)


def verdicts(challenge, answer, **outputs):
    return [
        (r.passed, r.stated_tolerance_passed) for r in assess(challenge, answer, outputs).results
    ]


def test_the_budget_rejects_zeros_that_the_stated_tolerance_passes():
    challenge, call = timed_call("medium/4_loose_softmax")
    assert verdicts(challenge, expect(challenge, call), out=torch.zeros(5000)) == [(False, True)]


def test_the_budget_passes_float32_that_the_stated_tolerance_rejects():
    challenge, call = timed_call("medium/3_blind_attention")
    arguments = call.arguments()
    challenge.reference_impl(*arguments.values())
    assert verdicts(challenge, expect(challenge, call), out=arguments["out"]) == [(True, False)]


def test_integers_compare_exactly():
    challenge, call = timed_call("easy/1_keep_positive")
    answer = expect(challenge, call)
    kept, count = (budget.exact for budget in answer.budgets.values())
    results = verdicts(challenge, answer, kept=kept.float(), count=count.int() + 1)
    assert results == [(True, True), (False, False)]


def test_without_a_rule_the_stated_tolerance_grades_and_the_note_says_so():
    challenge, call = timed_call("hard/5_bessel")
    answer = expect(challenge, call)
    assert "atol = 1e-05, rtol = 1e-05" in answer.note
    assert "bessel_j0" in answer.note
    right = torch.special.bessel_j0(call.contents["x"] / 3)
    assert verdicts(challenge, answer, out=right + 9e-6) == [(True, True)]
    assert verdicts(challenge, answer, out=right + 3e-5) == [(False, False)]


def test_random_numbers_cannot_be_decided_with_or_without_a_rule():
    challenge, call = timed_call("hard/6_sample")
    with pytest.raises(Undecidable, match=r"it cannot be decided: .*random numbers"):
        expect(challenge, call)
    with pytest.raises(Undecidable, match="random numbers"):
        stated_budgets(challenge, challenge.stated_tolerance, call, None)


def test_the_stated_tolerance_keeps_to_the_work_limit_too():
    challenge, call = timed_call("medium/3_blind_attention")
    with pytest.raises(TooMuchWork):
        stated_budgets(challenge, challenge.stated_tolerance, call, 2 * 400 * 400 * 128)


@pytest.mark.parametrize("rtol", [0, 0.5])
@pytest.mark.parametrize("got", [math.inf, -math.inf, math.nan, 1e30, 2.0, 2.9, 3.2])
@pytest.mark.parametrize("exact", [math.inf, 2.0])
def test_the_stated_rule_is_that_of_allclose(exact, got, rtol):
    exact, got = torch.tensor([exact]).double(), torch.tensor([got]).double()
    passed = compare(got, StatedTolerance(0.1, rtol).around(exact)).passed
    assert passed == torch.allclose(got, exact, atol=0.1, rtol=rtol)


def test_a_solution_may_rely_on_the_zeros_that_a_test_supplies(tmp_path):
    (file := tmp_path / "keep.cu").write_text(KEEP_POSITIVE)
    report = grade(LEETGPU / "easy/1_keep_positive", file, device="cpu", seed=1)
    assert report.verdict == "provisional"
    assert {case.status for case in report.cases} == {"passed"} and len(report.cases) >= 3
    assert all(o.stated_tolerance_passed for case in report.cases for o in case.outputs)


class Largest(TorchDispatchMode):
    """Notes the largest tensor that is made, in bytes."""

    size = 0

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not func.is_view:
            self.size = max(self.size, result.nbytes)
        return result


@pytest.mark.parametrize("formula", [torch.relu, torch.erf, lambda x: (x / 3).argsort().float()])
def test_a_large_outputs_budget_is_not_kept_and_judges_alike(monkeypatch, formula):
    challenge, call = timed_call("medium/4_loose_softmax")
    (x,) = call.contents.values()
    challenge = replace(challenge, reference_impl=lambda x, out, *_: out.copy_(formula(x)))
    kept, outputs = expect(challenge, call), [{"out": formula(x) * k} for k in (1, 1.01)]
    monkeypatch.setattr("judge.grading.answers.KEPT_WHOLE", 1000)
    lazy = expect(challenge, call)
    assert isinstance(lazy.budgets["out"], LazyBudget)
    results = [[assess(challenge, a, got).results for got in outputs] for a in (kept, lazy)]
    assert results[0] == results[1]
    assert [result.passed for (result,) in results[1]] == [True, False]
    broken = replace(challenge, reference_impl=lambda x, out, *_: out.fill_(math.nan))
    with pytest.raises(JudgeError, match="yields NaN in 'out'"):
        assess(broken, expect(broken, call), outputs[0])


def test_nothing_as_large_as_the_output_is_made_to_judge_it(monkeypatch):
    challenge, call = timed_call("medium/4_loose_softmax")
    gated = replace(challenge.manifest, gates=(Gate("out", Metric.NMSE, 1e-6),))
    answer = expect(challenge, call)
    got = answer.budgets["out"].exact.float().flip(0)
    other = got.roll(1)
    monkeypatch.setattr("judge.budget.derive.CPU_BLOCK", 500)
    with Largest() as largest:
        assessment = assess(replace(challenge, manifest=gated), answer, {"out": got})
        mismatch = explain("", "out", got, assessment.budgets["out"], 0xFF)
        differing = differences(got, other, answer.budgets["out"])
    assert not assessment.results[0].gates[0].passed
    assert min(mismatch.failed_elements, differing.count) > 4000
    assert 0 < largest.size <= got.nbytes / 4
