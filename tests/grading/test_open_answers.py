"""Answers that are not unique: ties, checkers, and what another suite's tolerance decides.

The runner is scripted; the checks are real.
"""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from judge import BadInput, grade
from judge.challenge.model import StatedTolerance
from judge.grading.case_bank import CaseBank
from judge.grading.correctness import check_answers
from judge.grading.findings import Findings
from judge.grading.grading import Grading
from judge.grading.pipeline import list_cases
from judge.grading.races import check_races
from judge.grading.session import Session
from judge.grading.timing import measure
from judge.present.case_table import cases_section
from judge.runner.interface import PLAIN, Run, TimedRun
from judge.validation.pipeline import validate

MANIFEST = """\
format: 1
title: Open answers
signature: {x: "in float32[N]", y: "out TYPE[3]", N: int}
limits: {sizes: {N: [3, 12]}}
time_limit: 1
"""
DEFINITION = """\
import torch
from judge import Case, normal

def reference_impl(x, y, N):
    y.copy_(FORMULA)

def case(name, N=12):
    return Case(name, "A draw.", {"N": N}, {"x": INPUT})

def generate_example_test():
    return case("example", 3)

def generate_functional_test():
    return []

def generate_performance_test():
    return case("performance")
"""
TOP = {"formula": "x.topk(3).indices", "kind": "int32", "x": "lambda rng, s: rng.integers(0, 2, s)"}
SPREAD = {
    "formula": "(2.0 ** torch.arange(N))[x / 3 > x * (1 / 3) + 1e-12].sum().expand(3)",
    "x": "lambda rng, shape: 1 + rng.random(shape)",
}
"""Each of the N comparisons is a near-tie, so every whole number under 2ᴺ is an honest answer."""
SAMPLE = {"formula": "torch.multinomial(x.softmax(0), 3)", "kind": "int32"}
CHECKER = """
def check_outputs(x, y, N):
    assert len(set(y.tolist())) == 3, "an index is drawn twice"
    return (y >= 0) & x[y.long()].isfinite()
"""


@pytest.fixture(autouse=True)
def fewer_ways(monkeypatch):
    """The random ways only take time here."""
    monkeypatch.setattr("judge.budget.settlements._ROUNDS", (3, 9))


@pytest.fixture
def written(tmp_path):
    def written(formula, kind="float32", x="normal()", more=""):
        definition = DEFINITION.replace("FORMULA", formula).replace("INPUT", x)
        (tmp_path / "challenge.py").write_text(definition + more)
        (tmp_path / "challenge.yaml").write_text(MANIFEST.replace("TYPE", kind))
        (tmp_path / "challenge.html").write_text("<p>Choose.</p>")
        return tmp_path

    return written


class Scripted:
    """Gives the answers in turn, and then the last again and again. Zeroed memory changes none."""

    def __init__(self, answers, repeats):
        self.answers, self.inputs = list(answers), []
        self.repeats = lambda run, failed: [PLAIN] * repeats
        self.saw_stranger = lambda: False

    def run(self, call, schedule=PLAIN, zeroed=None):
        x, y = call.contents["x"], call.arguments()["y"]
        if zeroed is None:
            self.inputs.append(tuple(x.tolist()))
            self.answer = self.answers.pop(0) if self.answers[1:] else self.answers[0]
        y[:] = torch.as_tensor(self.answer(x) if callable(self.answer) else self.answer)
        return Run({"y": y}, scratch_bytes=0, cost=0)

    def time(self, call):
        return TimedRun(self.run(call).outputs, 1.0)


def graded(directory, *answers, stated=None, repeats=0, timed=False):
    """The verdict on a GPU, were the performance test the only case."""
    bank = CaseBank(directory, 1, SimpleNamespace(work_limit=None, tensor_device="cpu"))
    bank.challenge = replace(bank.challenge, stated_tolerance=stated)
    findings, case, runner = (
        Findings(one_case=True),
        bank.suite.performance,
        Scripted(answers, repeats),
    )
    list_cases(bank, [case], findings)
    grading = Grading(bank, (case,), runner, findings, lambda _: None)
    check_answers(grading, grading.cases)
    check_races(grading, grading.cases)
    time = measure(grading, case, runner) if timed else None
    verdict, message = findings.conclude(emulated=False)
    return SimpleNamespace(
        status=findings.cases[case.name].status,
        verdict=verdict,
        said="\n".join([message, *findings.notes]),
        draws=len(set(runner.inputs)),
        time=time,
        table=cases_section(list(findings.cases.values())),
    )


def first_best(x):
    return x.argsort(descending=True, stable=True)[:3]


def last_best(x):
    return x.argsort(stable=True).flip(0)[:3]


def test_runs_that_break_ties_differently_are_no_race(written):
    directory = written(**TOP)
    assert graded(directory, first_best, last_best, repeats=1, timed=True).time
    assert graded(directory, lambda x: first_best(x)[[0, 0, 1]]).verdict == "wrong_answer"
    assert graded(directory, first_best, lambda x: first_best(-x), repeats=1).verdict == "race"


def test_where_ties_spread_the_case_is_drawn_again(written):
    outcome = graded(written(**SPREAD), 1234.0, 0.0, 1234.0, repeats=1)
    assert (outcome.status, outcome.draws) == ("passed", 2)
    assert "was drawn again" in outcome.said


def test_where_they_always_spread_nothing_is_decided_but_a_gross_error(written):
    outcome = graded(written(**SPREAD), 1234.0)
    assert (outcome.status, outcome.verdict, outcome.draws) == ("skipped", "provisional", 4)
    assert "no answer was checked" in outcome.said
    assert graded(written(**SPREAD), torch.nan).verdict == "wrong_answer"


@pytest.mark.parametrize(("atol", "status"), [(5000, "passed"), (1e-3, "failed")])
def test_failing_that_another_suites_tolerance_decides_and_says_so(written, atol, status):
    outcome = graded(written(**SPREAD), 1234.5, stated=StatedTolerance(atol, 0))
    assert outcome.status == status
    assert "the challenge's own tolerance" in outcome.said
    assert "near-ties" in outcome.said


@pytest.mark.parametrize(
    ("stated", "status"),
    [(None, "skipped"), (StatedTolerance(5000, 0), "passed"), (StatedTolerance(1e-3, 0), "failed")],
)
def test_timed_calls_through_which_ties_spread_are_no_judge_error(written, stated, status):
    outcome = graded(written(**SPREAD), 0.0, 1234.5, stated=stated, timed=True)
    assert (outcome.status, bool(outcome.time)) == (status, status == "passed")
    assert outcome.verdict != "judge_error"


@pytest.mark.parametrize(
    ("error", "stated", "status"),
    [
        (5e-5, StatedTolerance(1e-2, 0), "passed"),
        (5e-4, StatedTolerance(1e-2, 0), "failed"),
        (5e-5, StatedTolerance(1e-5, 0), "failed"),
        (5e-5, None, "failed"),
    ],
)
def test_a_slight_error_passes_only_within_another_suites_tolerance(written, error, stated, status):
    directory = written("x[:3].sign() * 1.0")
    outcome = graded(directory, lambda x: x[:3].sign() + error, stated=stated)
    assert outcome.status == status
    assert ("1/8,192 of the output's RMS" in outcome.said) == (status == "passed")


def test_a_singular_matrix_leaves_it_to_another_suites_tolerance(written):
    directory = written("(x[:3].outer(x[:3]) + 1e-7 * torch.eye(3)).inverse()[0].sign().abs()")
    assert graded(directory, 1.0).status == "skipped"
    for answer, status in ((1.0, "passed"), (1.1, "failed")):
        outcome = graded(directory, answer, stated=StatedTolerance(1e-2, 0))
        assert outcome.status == status and "singular in float32" in outcome.said


def test_random_numbers_without_a_checker_get_no_more_than_a_run(written):
    outcome = graded(written(**SAMPLE), [0, 1, 2])
    assert (outcome.status, outcome.verdict, outcome.draws) == ("skipped", "provisional", 1)
    assert "no answer was checked" in outcome.said
    assert "random numbers" in outcome.said


@pytest.mark.parametrize(
    ("answers", "verdict", "words"),
    [
        (([0, 1, 2], [5, 4, 3]), "provisional", "passed 'performance'"),
        (([0, 1, 1],), "wrong_answer", "checker rejects the outputs: an index is drawn twice"),
        (([0, 1, -1],), "wrong_answer", "it returned False"),
        (([0, 1, 99],), "wrong_answer", "IndexError"),
        (([0, 1, 1], [1, 1, 0]), "wrong_answer", "an index is drawn twice"),
        (([0, 1, 1], [0, 1, 2]), "race", "differ in 1 of"),
        (([0, 1, 2], [0, 1, 1]), "race", "differ in 1 of"),
        (([0, 1, 2], [0, 1, 2], [0, 1, 1]), "wrong_answer", "twice in timed call"),
    ],
)
def test_a_checker_judges_cases_repeats_and_timed_calls(written, answers, verdict, words):
    outcome = graded(written(**SAMPLE, more=CHECKER), *answers, repeats=1, timed=True)
    assert outcome.verdict == verdict
    assert words in outcome.said


@pytest.mark.parametrize("answer", [[0, 1, 2], [0, 1, 1]])
def test_a_checkers_outcome_is_shown_without_figures(written, answer):
    (grid,) = graded(written(**SAMPLE, more=CHECKER), answer).table.blocks
    assert [cell.text for cell in grid.rows[0][2:]] == ["", "by checker"]


def test_a_checker_sees_an_output_as_it_was_before(written):
    checker = "def check_outputs(x, y, N, before):\n    assert sorted(y) == sorted(before['y'])"
    directory = written("y[torch.randperm(3)]", x='normal(), "y": [1, 2, 3]', more=checker)
    assert graded(directory, [3, 1, 2]).status == "passed"
    assert "`assert sorted(y) == " in graded(directory, [3, 1, 1]).said


def test_a_checker_must_pass_the_reference(written):
    with pytest.raises(BadInput, match="check_outputs rejects reference_impl: never"):
        graded(written(**SAMPLE, more="check_outputs = lambda x, y, N: 'never'"), [0, 1, 2])


@pytest.mark.parametrize(
    ("checker", "kinds"),
    [(CHECKER, set()), ("def check_outputs(x, y, N): pass", {"toothless", "trivial_answer"})],
)
def test_validation_tries_the_checker(written, checker, kinds):
    ways = "\nWRONG_WAYS = {'twice': lambda x, y, N: y.fill_(1)}"
    with Session("cpu") as session:
        validation = validate(written(**SAMPLE, more=checker + ways), session, 0, False)
    assert {case.basis for case in validation.cases} == {"checker"}
    assert {finding.kind for finding in validation.findings} == kinds


NARROW = """
#include <cuda_fp16.h>
__global__ void sum(const float* x, float* y, int N) {
    float total = 0;
    for (int i = 0; i < N; ++i) total += __half2float(__float2half(x[i])) * x[i];
    y[threadIdx.x] = total;
}
extern "C" void solve(const float* x, float* y, int N) { sum<<<1, 3>>>(x, y, N); }
"""


def test_the_callers_settings_change_no_input_and_no_verdict(written, tmp_path):
    drawn = "lambda rng, s: (torch.tensor(rng.random(s).tolist()) @ torch.eye(*s) / 3).numpy()"
    directory = written("(x[None] @ x[:, None])[0].expand(3)", x=drawn)
    (file := tmp_path / "narrow.cu").write_text(NARROW)
    plain = grade(directory, file, device="cpu", seed=1)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"), torch.device("meta"), torch.inference_mode():
            assert grade(directory, file, device="cpu", seed=1) == plain
            assert torch.empty(1).is_meta
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert plain.verdict == "wrong_answer"
