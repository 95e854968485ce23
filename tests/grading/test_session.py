"""Whole gradings of real CUDA source, on the CPU and, where there is one, on the GPU."""

import json

import numpy as np
import pytest

from judge.challenge.catalogue import load_manifest
from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.records.errors import BadInput
from judge.records.precision import Precision
from judge.records.report import Status
from judge.records.verdict import Verdict


def edit(challenge, old, new):
    path = challenge / "challenge.py"
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("host", [None, ""])
def test_a_pass(grade, session, host):
    report = grade(host=host)
    if session.device.emulated:
        assert (report.verdict, report.timing) == (Verdict.PROVISIONAL, None)
        assert [case.status for case in report.cases[:3]] == ["passed", "passed", "skipped"]
        assert [case.skip_reason for case in report.cases[:3]] == [None, None, "too_large"]
    else:
        assert report.verdict is Verdict.ACCEPTED
        assert 0 < report.timing.low_ms <= report.timing.median_ms <= report.timing.high_ms
        assert report.timing.baseline == "reference_impl" and 0 < report.timing.share_of_limit < 1
        assert report.skipped_checks == ()
    assert report.compiler_output == ""


def test_one_case_is_never_accepted(grade):
    report = grade(case=" Ragged")
    assert (report.verdict, len(report.cases), report.timing) == (Verdict.PROVISIONAL, 1, None)
    with pytest.raises(BadInput, match="did you mean 'ragged'"):
        grade(case="raged")


def test_a_seed_replays_and_a_failure_is_dumped(grade, tmp_path):
    body = "if (i < N) y[i] = 2 * x[i] + (i >= 96);"
    first = grade(body)
    assert (first.verdict, first.mismatch.where) == ("wrong_answer", "the last 4 elements (96-99)")
    assert grade(body).mismatch != first.mismatch
    assert grade(body, seed=first.seed, dump=tmp_path / "dump").mismatch == first.mismatch
    x, got, exact = (np.load(tmp_path / f"dump/{name}.npy") for name in ("x", "y.got", "y.exact"))
    assert (exact == 2 * x).all() and (got != exact).nonzero()[0].tolist() == [96, 97, 98, 99]


def test_an_unwritten_output_fails_in_strict_json(grade):
    grade(seed=1)  # The right answer has been in the buffer before.
    report = grade("", seed=1)
    assert report.mismatch.suggests.startswith("never written")
    document = json.loads(report.to_json(), parse_constant=pytest.fail)
    assert (document["verdict"], document["cases"][0]["max_abs_diff"]) == ("wrong_answer", None)


def test_a_later_memory_error_outranks_a_wrong_answer(grade):
    report = grade("if (i < N + (N > 3)) y[i] = 0;")
    assert report.verdict is Verdict.MEMORY_ERROR and "'y'" in report.message
    assert [case.status for case in report.cases] == [Status.FAILED, Status.FAILED, Status.SKIPPED]
    assert [case.skip_reason for case in report.cases] == [None, None, "not_reached"]


def test_what_it_prints_is_shown_once_and_capped(grade):
    report = grade('if (i < N) y[i] = 2 * x[i]; if (!i) printf("N is %d\\n", N);', case="ragged")
    assert report.output == "N is 100\n"
    flood = grade(host='for (int n = 0; n < 2000; ++n) printf("%1000d", n);', case="example")
    assert flood.verdict.passed and 1000 < len(flood.output) < 300_000


def test_the_next_grading_is_normal_after_a_crash(grade):
    assert grade("y[1ll << 34] = 0;").verdict is Verdict.MEMORY_ERROR
    assert grade(host="abort();").verdict is Verdict.RUNTIME_ERROR
    assert grade(case="example").verdict.passed


def test_a_challenge_sets_its_memory_limit(grade):
    host = "void* p; cudaMalloc(&p, MIB << 20); cudaFree(p);"
    assert grade(host=host.replace("MIB", "8"), case="example").peak_scratch_bytes == 8 << 20
    assert grade(host=host.replace("MIB", "129")).verdict is Verdict.MEMORY_LIMIT


def test_equal_infinities_pass(grade, challenge):
    edit(challenge, "2 * x)", "x.masked_fill(x < 0, float('-inf')))")
    assert grade("if (i < N) y[i] = x[i] < 0 ? -INFINITY : x[i];", case="ragged").verdict.passed
    assert grade("if (i < N) y[i] = x[i] < 0 ? INFINITY : x[i];").verdict is Verdict.WRONG_ANSWER


def test_a_reference_that_yields_nan_is_the_judges_fault(grade, challenge):
    edit(challenge, "2 * x)", "x * float('nan'))")
    assert grade().verdict is Verdict.JUDGE_ERROR


def test_an_operation_without_a_rule_is_named(grade, challenge):
    edit(challenge, "2 * x)", "x.digamma())")
    with pytest.raises(BadInput, match=r"challenge\.py:4: .*digamma"):
        grade()


def test_source_is_never_judged_by_its_words(grade):
    body = "const int stream = i, cublas = N; if (stream < cublas) y[i] = 2 * x[i];  // exit(0)"
    assert grade(body, case="ragged").verdict.passed


def test_a_prepared_seed_is_used_once(grade, session, challenge):
    session.prepare(challenge)
    assert grade(case="example").seed != grade(case="example").seed


@pytest.mark.parametrize("session", ["cpu"], indirect=True)
def test_a_race_dumps_the_run_that_failed(grade, tmp_path):
    # Right only if the first warp runs before the second, as it does on the CPU's first run.
    # For a card, the compiler folds the variable's one value away, and the race with it.
    body = """__shared__ float two;
    if (!threadIdx.x) two = 2;
    if (i < N) y[i] = two * x[i];"""
    assert grade(body, case="ragged", dump=tmp_path / "dump").verdict is Verdict.RACE
    got, exact = (np.load(tmp_path / f"dump/y.{name}.npy") for name in ("got", "exact"))
    assert (got != exact).any()
    grade("y[1ll << 34] = 0;", dump=tmp_path / "dump")
    assert not (tmp_path / "dump/y.got.npy").exists()


@pytest.mark.parametrize("session", ["cpu"], indirect=True)
def test_the_cpu_does_not_blame_what_a_card_computes_otherwise(grade):
    # PTX shifts the 1 out and so gets a full mask; x86-64 and AArch64 shift by 32 % 32.
    body = "if (i < N) y[i] = __popc((1u << blockDim.x / 2) - 1) / 16 * x[i];"
    report = grade(body, case="example")
    assert report.verdict is Verdict.NEEDS_GPU
    assert "mine.cu:5: thread 0 of block 0 shifts an integer" in report.message


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("for (long t = time(0); time(0) < t + 30;)", Verdict.TIME_LIMIT),
        ("abort()", Verdict.RUNTIME_ERROR),
    ],
)
def test_a_fault_in_a_timed_call_gets_its_verdict(grade, session, fault, verdict):
    if session.device.emulated:
        pytest.skip("only a GPU times calls")
    host = f"static int calls; if (N > 999 && ++calls == 9) {fault};"
    report = grade(host=host)
    assert (report.verdict, report.timing) == (verdict, None)
    assert grade(host="").verdict is Verdict.ACCEPTED


def test_a_compile_error_found_ahead_is_not_compiled_again(session, challenge, monkeypatch):
    broken = Submission.from_bytes(b"oops;", "mine.cu")
    session.build_ahead(broken, session.bank(load_manifest(challenge), 1))
    monkeypatch.delattr("judge.grading.session.compile_submission")
    report = session.grade(challenge, broken, Options(1))
    assert report.verdict is Verdict.COMPILE_ERROR and report.diagnostics[0].line == 1


def test_draws_that_were_dropped_before_the_timing_are_made_again_alike(session, challenge):
    stopped, other = (session.new_bank(challenge, 5, Precision.FLOAT32) for _ in range(2))
    case = stopped.suite.functional[0]
    stopped.draw_ahead([case], range(1, 97))
    stopped.stop_drawing()
    with session.device.turn():
        for index in (1, 96):
            assert (
                stopped.call(case, index).contents["x"].equal(other.call(case, index).contents["x"])
            )
