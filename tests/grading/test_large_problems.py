"""What only a problem too large for the CPU's runner meets. Its answers are given, not run."""

from itertools import count

import pytest
import torch

from judge.challenge.call import draw
from judge.challenge.catalogue import load_challenge, load_manifest
from judge.challenge.formats import kernelbench_cases
from judge.grading import case_bank
from judge.grading.answers import assess, expect
from judge.grading.correctness import list_cases
from judge.grading.findings import Findings
from judge.grading.grading import Grading
from judge.grading.timing import measure
from judge.runner.interface import TimedRun
from tests.problems import write_problem


def assessor(tmp_path, forward, inputs):
    challenge = load_challenge(write_problem(tmp_path / "p.py", forward, inputs=inputs))
    call = draw(challenge.manifest, challenge.suite(0).performance, 0)
    answer = expect(challenge, call)
    return call.contents["x"], lambda got: assess(challenge, answer, {"output": got}).results[0]


def test_a_gross_error_fails_where_a_long_sum_leaves_the_budget_wide(tmp_path):
    x, assessed = assessor(tmp_path, "return (1 + x / 64).mean()", "torch.rand(2**21)")
    right = (1 + x / 64).mean()
    assert assessed(right).passed and assessed(right * 1.005).passed
    wrong = assessed(right * 1.02)
    assert wrong.budget_used < 1 and not wrong.passed
    assert wrong.gates[0].value == pytest.approx(0.02, rel=0.01)


def test_an_answer_that_is_all_rounding_error_is_not_gross(tmp_path):
    forward = "return (x - x.mean(1, keepdim=True)).mean(1)"
    _, assessed = assessor(tmp_path, forward, "torch.rand(4, 999)")
    assert assessed(torch.full([4], 1e-8)).passed


def test_the_other_side_of_a_near_tie_is_not_gross(tmp_path):
    forward = "return 1 + (x.exp().log() >= x).float()"
    x, assessed = assessor(tmp_path, forward, "torch.ones(1) * 0.5")
    assert assessed(3 - (1 + (x.exp().log() >= x).float())).passed


@pytest.mark.parametrize("skipped", [None, 5])
def test_of_calls_too_large_to_keep_the_fastest_is_checked(session, tmp_path, monkeypatch, skipped):
    monkeypatch.setattr(kernelbench_cases, "BULKY", 0)
    monkeypatch.setattr(case_bank, "_MOST_KEPT", 0)
    bank = session.bank(load_manifest(write_problem(tmp_path / "p.py", "return 2 * x")), 1)
    findings, numbers, case = Findings(), count(), bank.suite.performance

    class Stopwatch:
        def time(self, call):
            assert len(bank._calls) == 1
            works = next(numbers) != skipped
            return TimedRun({"output": 2 * works * call.contents["x"]}, 1.0 if works else 0.9)

        def saw_stranger(self):
            return False

    list_cases(bank, [case], findings)
    measured = measure(Grading(bank, (case,), None, findings, print), case, Stopwatch())
    assert [fault.verdict for fault in findings.faults] == ["wrong_answer"] * bool(skipped)
    assert bool(measured) == (not skipped)
