"""Solutions to problems in KernelBench's format, on each device."""

from pathlib import Path

import pytest
import torch

from judge.forms.submission import Submission
from judge.grading import answers, case_bank
from judge.grading.options import Options
from judge.grading.session import Session
from judge.records.verdict import SkipReason, Verdict
from tests.problems import solution, write_problem

LARGE = "torch.rand(2048, 4096)"
TRITON_RELU = """\
import triton
import triton.language as tl

@triton.jit
def rectify(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.maximum(tl.load(x + at, at < n), 0), at < n - MISSED)

""" + solution(
    "y = torch.empty_like(x)\nrectify[(triton.cdiv(x.numel(), 64),)](x, y, x.numel(), 64)\nreturn y"
)


on_a_card = pytest.mark.parametrize(
    "session", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
on_both = pytest.mark.parametrize(
    "session", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)


@pytest.fixture(scope="module")
def session(request):
    with Session(getattr(request, "param", "cpu")) as session:
        yield session


@pytest.fixture
def grade(session, tmp_path):
    def grade(forward, source, options=None, **problem):
        path = write_problem(tmp_path / "1_Problem.py", forward, **problem)
        submission = Submission.given(Path("mine.py"), source)
        return session.grade(path, submission, Options(seed=3, **options or {}))

    return grade


def assert_passes(report):
    wanted = Verdict.PROVISIONAL if report.device.startswith("CPU") else Verdict.ACCEPTED
    assert report.verdict is wanted, report.to_text()
    assert all(case.status == "passed" for case in report.cases), report.to_text()


@on_both
def test_a_triton_kernel_passes_on_both_signs_and_several_scales(grade, session):
    report = grade("return x.relu()", TRITON_RELU.replace("MISSED", "0"))
    assert_passes(report)
    assert (report.challenge, report.form, report.suite_check.passed) == (
        "1_Problem",
        "model",
        True,
    )
    names = ["performance", "drawn_signed", "drawn_wide", "drawn_narrow"]
    assert [case.name for case in report.cases] == names
    assert session.device.emulated or report.timing.baseline == "eager torch"


@on_both
def test_an_element_that_is_never_written_is_found(grade):
    report = grade("return x.relu()", TRITON_RELU.replace("MISSED", "1"))
    assert (report.verdict, report.mismatch.failed_elements) == (Verdict.WRONG_ANSWER, 1)


@pytest.mark.parametrize(
    ("forward", "wrong", "inputs", "case"),
    [
        ("return x.relu()", "return x", "torch.rand(5, 9)", "drawn_signed"),
        ("return x.clamp(-4, 4)", "return x.clone()", "torch.rand(5, 9)", "drawn_wide"),
        (
            "return x.softmax(1)",
            "return torch.zeros_like(x)",
            "torch.rand(1, 30000)",
            "performance",
        ),
    ],
)
def test_what_the_suites_own_check_lets_through_is_rejected(grade, forward, wrong, inputs, case):
    report = grade(forward, solution(wrong), inputs=inputs)
    assert (report.verdict, report.mismatch.case) == (Verdict.WRONG_ANSWER, case)
    assert report.suite_check.passed
    assert "It would pass" in report.to_text()


def test_weights_go_by_the_order_of_their_making_and_not_by_name(grade):
    weights = "self.a = nn.Linear(n, n)\nself.b = nn.Linear(n, n)"
    renamed = "self.first = nn.Linear(width, n)\nself.second = nn.Linear(n, n)"
    problem = "return self.b(self.a(x))"
    assert_passes(
        grade(problem, solution("return self.second(self.first(x))", renamed), weights=weights)
    )
    swapped = grade(
        problem, solution("return self.first(self.second(x))", renamed), weights=weights
    )
    assert (swapped.verdict, swapped.suite_check.passed) == (Verdict.WRONG_ANSWER, False)


@on_both
def test_both_models_stay_in_training_mode_and_draw_the_same_numbers(grade):
    weights = "self.net = nn.Sequential(nn.Linear(n, 7), nn.BatchNorm1d(7), nn.Dropout(0.5))"
    assert_passes(grade("return self.net(x)", "ModelNew = Model", weights=weights))


def test_an_answer_for_other_random_numbers_is_not_decided(grade):
    forward = "return nn.functional.dropout(x)"
    report = grade(forward, solution("return 2 * x * (x > 0.5)"))
    assert {case.skip_reason for case in report.cases} == {SkipReason.UNDECIDABLE}
    assert "no answer was checked" in report.message


@pytest.mark.parametrize(
    ("forward", "verdict", "said"),
    [
        (
            "return (2 * x)[None]",
            "wrong_answer",
            "the shape [1, 5, 24], where Model returns [5, 24]",
        ),
        ("return (2 * x).double()", "wrong_answer", "the type torch.float64"),
        ("return (2 * x, x)", "wrong_answer", "a tuple of 2 items"),
        ("2 * x", "wrong_answer", "returned None"),
        ("return (2 * x).as_subclass(type('Lazy', (torch.Tensor,), {}))", "wrong_answer", "Lazy"),
        ("return x.mul_(2)", "memory_error", "changed its input 'x'"),
        ("return x / missing", "runtime_error", "mine.py:3: NameError"),
    ],
)
def test_a_result_must_be_plain_and_like_models(grade, forward, verdict, said):
    report = grade("return 2 * x", solution(forward))
    assert report.verdict == verdict
    assert said in report.message


@pytest.mark.parametrize("source", ["", "def solve(x, y): pass", "__global__ void k() {}"])
def test_a_file_without_the_class_does_not_compile(grade, source):
    assert grade("return 2 * x", source).verdict is Verdict.COMPILE_ERROR


def test_nested_arguments_whole_numbers_and_several_results(grade):
    forward = "return {'picked': x[rows] * scale, 'rest': (x.sum(1), None)}"
    inputs = "torch.rand(5, width), torch.randint(5, (3,)), 0.5"
    report = grade(forward, "ModelNew = Model", parameters="x, rows, scale", inputs=inputs)
    assert_passes(report)
    assert report.suite_check.passed is None


def test_without_a_rule_the_suites_tolerance_decides_and_the_report_says_so(grade):
    forward = "return torch.special.airy_ai(x)"
    report = grade(forward, "ModelNew = Model")
    assert_passes(report)
    assert any("own tolerance (atol" in note and "airy_ai" in note for note in report.notes)
    wrong = grade(forward, solution("return torch.special.airy_ai(x.abs())"))
    assert (wrong.verdict, wrong.mismatch.case) == (Verdict.WRONG_ANSWER, "drawn_signed")


@on_both
def test_a_problem_too_large_for_the_device_is_no_fault_and_is_not_run(grade, session):
    endless = "while True: pass\nModelNew = Model"
    report = grade("return x.relu()", endless, inputs="torch.rand(2**20, 2**17)")
    assert report.verdict is (Verdict.NEEDS_GPU if session.device.emulated else Verdict.JUDGE_ERROR)
    assert [case.skip_reason for case in report.cases] == [SkipReason.TOO_LARGE]


@on_a_card
def test_large_cases_are_drawn_on_the_card_and_judged_one_at_a_time(grade, monkeypatch):
    monkeypatch.setattr(case_bank, "_MOST_KEPT", 1)
    monkeypatch.setattr(answers, "KEPT_WHOLE", 1)
    assert_passes(grade("return x.relu()", "ModelNew = Model", inputs=LARGE))
    wrong = grade("return x.relu()", solution("return x.clone()"), inputs=LARGE)
    assert (wrong.verdict, wrong.mismatch.case) == (Verdict.WRONG_ANSWER, "drawn_signed")


@on_a_card
def test_an_exact_convolution_passes_though_the_suites_tf32_would_reject_it(grade):
    exact = "w, b = self.conv.weight.double(), self.conv.bias.double()\n"
    exact += "return nn.functional.conv2d(x.double(), w, b).float()"
    problem = {"weights": "self.conv = nn.Conv2d(64, 64, 3)", "inputs": "torch.rand(8, 64, 64, 64)"}
    report = grade("return self.conv(x)", solution(exact), **problem)
    assert_passes(report)
    assert report.suite_check.passed is (torch.cuda.get_device_capability() < (8, 0))


@on_a_card
def test_torch_compile_is_timed_on_request(grade):
    report = grade("return x.relu() + 1", "ModelNew = Model", {"torch_compile": True})
    assert report.timing.compiled_ms > 0, report.to_text()
    assert "torch.compile" in report.to_text()


@pytest.mark.parametrize("said", ["invalid argument", "too many resources requested for launch"])
def test_a_launch_that_cuda_refused_is_explained(grade, said):
    error = f"CUDA error: {said}\\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1"
    report = grade("return x", solution(f"raise torch.AcceleratorError('{error}')"))
    assert report.verdict is Verdict.RUNTIME_ERROR
    assert f"{said}; CUDA has most likely refused an earlier launch" in report.message
    assert report.message.endswith("needs cudaFuncSetAttribute")
