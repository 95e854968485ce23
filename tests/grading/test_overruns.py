"""Running out of the emulator's steps never helps a submission, nor hurts an honest one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.grading.overruns import MOST_STEPS_PER_UNIT, plausible_steps
from judge.grading.session import Session
from judge.runner.cpu import runner

RIGHT = "if (i < N) y[i] = 2 * x[i];"
HANG = "while (N) y[0] += 1;"


@pytest.fixture(scope="module")
def session():
    with Session("cpu") as session:
        yield session


@pytest.fixture
def challenge(challenge, monkeypatch):
    monkeypatch.setattr(runner, "STEP_LIMIT", 8_000_000)
    definition = challenge / "challenge.py"
    sizes = '[case(f"of_{N}", N) for N in (100, 1000, 10000, 50000)]'
    definition.write_text(definition.read_text().replace('[case("ragged", 100)]', sizes))
    return challenge


@pytest.mark.parametrize(
    ("body", "case"),
    [
        (f"{RIGHT} if (N > 3) {HANG}", "of_100"),
        (f"{RIGHT} if (N == 1000) {HANG}", "of_1000"),
        (f"{RIGHT} if (N == 50000) {HANG}", "of_50000"),
        (f"{RIGHT} if (N == 100 && (1u << N) != 7) {HANG}", "of_100"),
    ],
)
def test_a_loop_that_never_ends_on_some_cases_is_no_pass(grade, body, case):
    report = grade(body)
    assert report.verdict == "needs_gpu"
    assert report.message.startswith(f"case '{case}'") and "still at mine.cu:5" in report.message


@pytest.mark.parametrize(
    ("where", "verdict"),
    [({"body": f"{RIGHT} while (N > 3) {{}}"}, "needs_gpu"), ({"host": "for (;;);"}, "time_limit")],
)
def test_a_loop_with_nothing_in_it_runs_out_of_steps_too(grade, monkeypatch, where, verdict):
    monkeypatch.setattr("judge.runner.cpu.process.BACKSTOP_SECONDS", 20)
    report = grade(**where)
    assert report.verdict == verdict and "still at mine.cu" in report.message


def test_a_huge_grid_is_no_pass(grade):
    report = grade(host="if (N == 100) twice<<<1 << 30, 64>>>(x, y, 0);")
    assert report.verdict == "needs_gpu" and "out of proportion" in report.message


def test_a_loop_that_never_ends_on_the_smallest_case_is_over_the_time_limit(grade):
    assert grade(HANG).verdict == "time_limit"


def test_filling_a_workspace_once_is_not_over_the_time_limit(grade):
    fill = "static float* w; if (!w) { w = new float[1 << 24]; for (int i = 0; i < 1 << 24; ++i) "
    assert grade(host=fill + "w[i] = i; }").verdict == "needs_gpu"


def test_a_slow_kernel_only_has_its_largest_case_skipped(grade):
    report = grade(f"for (int again = 0; again < 30; ++again) {{ {RIGHT} __syncwarp(); }}")
    assert report.verdict == "provisional"
    assert [case.name for case in report.cases if "steps" in case.message] == ["of_50000"]
    assert [case.name for case in report.cases if case.skip_reason == "too_slow"] == ["of_50000"]


def test_a_wrong_answer_still_outranks_it(grade):
    assert grade(f"if (i < N) y[i] = x[i]; if (N == 100) {HANG}").verdict == "wrong_answer"


@given(st.integers(1, 10**8), st.lists(st.tuples(st.integers(1, 10**8), st.integers(0, 10**9))))
def test_no_padding_of_other_cases_excuses_any_number_of_steps(size, finished):
    assert 0 <= plausible_steps(size, finished) <= MOST_STEPS_PER_UNIT * size


def test_the_fixed_cost_of_a_tiny_case_says_nothing_of_a_large_one():
    assert plausible_steps(10**6, [(10, 10**6), (10**5, 10**6)]) == 4 * 10**7
