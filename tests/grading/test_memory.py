"""Memory that was never written, or that lies outside a buffer: the verdict, and its cause."""

from types import SimpleNamespace

import pytest
import torch

from judge.challenge.call import POISON
from judge.forms.submission import Submission
from judge.grading.element_count import element_count
from judge.grading.options import Options
from judge.grading.session import Session
from judge.records.verdict import Verdict
from judge.runner.cpu.runner import CpuRunner
from judge.runner.interface import PLAIN, Memory, Run, Schedule

TILE = """
    {declaration};
    if (i < N) tile[threadIdx.x] = x[i]; {padding}
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 64; ++k) sum += (k == threadIdx.x ? 2.f : 0.f) * tile[k];
    if (i < N) y[i] = sum;
"""
STATIC_TILE = TILE.format(declaration="__shared__ float tile[64]", padding="")
SEARCH = """\
format: 1
title: Where each row first has a zero, or -1
signature: {x: "in int32[M, 4]", at: "out int32[M]", M: int}
time_limit: 1
"""
SEARCH_CASES = """\
import torch
from judge import Case

def reference_impl(x, at, M):
    at.copy_(torch.where((x == 0).any(1), (x == 0).int().argmax(1), -1))

def case(name, M):
    return Case(name, "Rows.", {"M": M}, {"x": lambda rng, shape: rng.integers(0, 6, shape)})

generate_example_test = lambda: case("example", 40)
generate_functional_test = lambda: []
generate_performance_test = lambda: case("performance", 64)
"""
SEARCH_KERNEL = """
__global__ void find(const int* x, int* at) {
    const int row = blockIdx.x;
    int found = -1;
    for (int k = 3; k >= 0; --k) if (x[4 * row + k] == 0) found = k;
    STORE;
}
void solve(const int* x, int* at, int M) { find<<<M, 1>>>(x, at); }
"""


def submitted(source):
    return Submission.from_bytes(source.encode(), "mine.cu")


@pytest.mark.parametrize(
    ("host", "advice"),
    [(None, "first launch to the plan"), ("", "cudaMemset(y, 0, sizeof(float) * N);")],
)
def test_adding_into_an_output_is_the_headline(grade, host, advice):
    report = grade("if (i < N) atomicAdd(&y[i], 2 * x[i]);", host, case="ragged")
    assert report.verdict is Verdict.WRONG_ANSWER
    assert "adds into 'y' without zeroing it" in report.message and advice in report.message
    assert "adds into" in report.mismatch.suggests and "Also" not in report.message


def test_zeros_that_were_left_out_are_not_called_a_sum(grade, challenge):
    with (challenge / "challenge.py").open("a") as definition:
        definition.write("reference_impl = lambda x, y, N: y.copy_(x.relu())\n")
    report = grade("if (i < N && x[i] > 0) y[i] = x[i];", case="ragged")
    assert "never written: the elements of 'y' that should be 0" in report.message


def test_unwritten_shared_memory_is_named_and_is_no_race(grade):
    report = grade(STATIC_TILE)
    assert report.verdict is Verdict.WRONG_ANSWER
    assert "reads shared memory before" in report.message and "scratch" not in report.message


def test_unwritten_scratch_is_told_from_shared_memory(session, challenge):
    source = """/* judge
    scratch: {sums: 4 * N}
    launches: [{kernel: twice, grid: N, block: 1, args: [x, sums, y]}]
    */
    __global__ void twice(const float* x, float* sums, float* y) {
        __shared__ volatile float staged;
        staged = x[blockIdx.x];
        y[blockIdx.x] = sums[blockIdx.x] += 2 * staged;
    }"""
    report = session.grade(challenge, submitted(source), Options(case="ragged"))
    assert "reads scratch memory" in report.message and "shared" not in report.message


@pytest.mark.parametrize(
    ("store", "words"),
    [
        ("if (found >= 0) at[row] = found", "never written"),
        ("at[row] = max(at[row], found) * (found >= 0) - (found < 0)", "depends on what"),
        ("at[row] = found", "passed"),
    ],
)
def test_an_integers_poison_may_be_its_right_value(session, tmp_path, store, words):
    (tmp_path / "challenge.yaml").write_text(SEARCH)
    (tmp_path / "challenge.py").write_text(SEARCH_CASES)
    source = submitted(SEARCH_KERNEL.replace("STORE", store))
    report = session.grade(tmp_path, source, Options(seed=1, case="example"))
    assert words in report.message
    assert report.verdict is (Verdict.PROVISIONAL if words == "passed" else Verdict.WRONG_ANSWER)


def test_a_shuffle_from_an_absent_lane_gets_a_note_only_if_its_value_is_used(challenge):
    source = """/* judge
    launches: [{kernel: twice, grid: 1, block: N, args: [x, y, N]}]
    */
    __global__ void twice(const float* x, float* y, int N) {
        const int i = threadIdx.x;
        const float next = __shfl_down_sync(~0u, 0.f, 1);
        y[i] = 2 * x[i] + (N == 3 || i + 1 < N ? next : 0);
    }"""
    with Session("cpu") as session:
        used, unused = (
            session.grade(challenge, submitted(source), Options(case=case))
            for case in ("example", "ragged")
        )
    assert used.verdict.passed and used.notes[0].startswith("mine.cu:6: this shuffle is undefined")
    assert unused.verdict.passed and not unused.notes


@pytest.mark.parametrize(
    ("fails", "verdict"),
    [
        (lambda byte, number: byte == POISON, Verdict.WRONG_ANSWER),
        (lambda byte, number: byte is not None, Verdict.RACE),
        (lambda byte, number: byte is not None and number % 3 == 0, Verdict.RACE),
    ],
    ids=["with poison", "with pauses", "now and then"],
)
def test_a_cards_runs_that_differ_are_told_apart(challenge, monkeypatch, fails, verdict):
    """As on a card, only the build with pauses fills shared memory, and no run is repeatable."""
    runs = []

    def run(self, call, schedule=PLAIN, zeroed=None):
        paused = schedule != PLAIN or zeroed is not None
        byte = (0 if zeroed and Memory.SHARED in zeroed else POISON) if paused else None
        runs.append(byte)
        factor = torch.nan if fails(byte, len(runs)) else 2
        return Run({"y": factor * call.contents["x"]}, 0, 0)

    monkeypatch.setattr(CpuRunner, "run", run)
    monkeypatch.setattr(CpuRunner, "repeats", lambda *_, failed: [Schedule("pauses")] * 3)
    source = "void solve(const float* x, float* y, int N) {}"
    with Session("cpu") as session:
        report = session.grade(challenge, submitted(source), Options(seed=1))
    assert report.verdict is verdict
    assert ("reads shared memory" in report.message) == (verdict is Verdict.WRONG_ANSWER)


@pytest.mark.parametrize(
    ("count", "code"),
    [
        (lambda M, N: M * N, "M * N"),
        (lambda M, N: 3 * N * N, "3 * N * N"),
        (lambda M, N: 1, "1"),
        (lambda M, N: M + N, "(the number of elements of y)"),
    ],
)
def test_a_size_that_only_the_cases_know(monkeypatch, count, code):
    cases = [{"M": M, "N": N} for M, N in ((2, 2), (5, 7), (64, 9))]
    monkeypatch.setattr("judge.grading.element_count.case_scalars", lambda _, case: case)
    monkeypatch.setattr("judge.grading.element_count.case_shapes", lambda _, c: {"y": [count(**c)]})
    scalars = [SimpleNamespace(name=name, type=SimpleNamespace(floating=False)) for name in "MN"]
    manifest = SimpleNamespace(signature=SimpleNamespace(scalars=scalars))
    bank = SimpleNamespace(manifest=manifest, suite=SimpleNamespace(cases=cases))
    assert element_count(bank, SimpleNamespace(name="y", dimensions=None)) == code


@pytest.mark.gpu
@pytest.mark.parametrize("session", ["gpu"], indirect=True)
class TestOnACard:
    @pytest.mark.parametrize(
        ("padding", "verdict"),
        [("", Verdict.WRONG_ANSWER), ("else tile[threadIdx.x] = 0;", Verdict.PROVISIONAL)],
    )
    def test_dynamic_shared_memory_in_a_cluster(self, session, challenge, padding, verdict):
        """The tile is the end of 64 KiB, and two warps of each block leave at once."""
        declaration = "extern __shared__ float pool[]; float* tile = pool + 16384 - 64"
        source = f"""
        __global__ void __cluster_dims__(2, 1, 1) twice(const float* x, float* y, int N) {{
            const int i = blockIdx.x * 64 + threadIdx.x;
            if (threadIdx.y) return;
            {TILE.format(declaration=declaration, padding=padding)}
        }}
        void solve(const float* x, float* y, int N) {{
            cudaFuncSetAttribute(twice, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);
            twice<<<2, dim3(64, 2), 65536>>>(x, y, N);
        }}"""
        report = session.grade(challenge, submitted(source), Options(case="ragged"))
        assert report.verdict is verdict, report.message
        assert ("reads shared memory" in report.message) == (not padding)
        assert "random pauses" not in [skipped.check for skipped in report.skipped_checks]

    @pytest.mark.parametrize(("at", "side"), [("i", "past the end"), ("-1", "before the start")])
    def test_a_stray_read_whose_value_goes_unused(self, grade, at, side):
        body = f"float unused = ((volatile float*)x)[{at}]; if (i < N) y[i] = 2 * x[i];"
        report = grade(body, case="ragged")
        assert report.verdict is Verdict.MEMORY_ERROR and f"read {side} of 'x'" in report.message

    def test_a_kernel_may_count_on_the_promised_alignment(self, grade):
        report = grade("if ((size_t)x % 512) __trap(); if (i < N) y[i] = 2 * x[i];")
        assert report.verdict is Verdict.ACCEPTED, report.message
        assert "reads outside buffers" not in [skipped.check for skipped in report.skipped_checks]
