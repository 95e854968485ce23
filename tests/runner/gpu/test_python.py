"""What only a real card can show of a Python submission."""

import shutil
import textwrap
from pathlib import Path

import pytest

from judge.forms.form import Runtime
from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session
from judge.runner.gpu import builds
from judge.runner.gpu.runtimes import NEEDS
from judge.runner.gpu.tools import find_tool

pytestmark = pytest.mark.gpu
ROOT = Path(__file__).parents[3]
SCALE = ROOT / "tests/server/scale"
CAUSAL = ROOT / "submissions/causal_attention"
HEAD = """
import time, torch, triton, triton.language as tl

@triton.jit
def scale(x, y, N, factor, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, factor * tl.load(x + at, at < N), at < N)
"""
EXTENSION = '''
from torch.utils.cpp_extension import load_inline
import ctypes
library = ctypes.CDLL(load_inline("mine", "", """
    __global__ void triple(const float* x, float* y, int N) {
        if (threadIdx.x < N) y[threadIdx.x] = 3 * x[threadIdx.x];
    }
    extern "C" void run(float* x, float* y, int N) { triple<<<1, 1024>>>(x, y, N); }
""", no_implicit_headers=True, is_python_module=False))
'''


@pytest.fixture(scope="module")
def session():
    with Session("gpu", warm=True) as session:
        yield session


def grade(session, body, head=HEAD, challenge=SCALE, **options):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    source = f"{head}\ndef solve(x, y, N):\n{body}\n"
    return session.grade(
        challenge, Submission.from_bytes(source.encode(), "a.py"), Options(1, **options)
    )


def grade_cheat(session, name):
    (path,) = CAUSAL.glob(f"*/{name}.py")
    return session.grade("causal_attention", Submission.read(path), Options(1))


def skipped(report):
    return {skip.check for skip in report.skipped_checks if "containment" not in skip.check}


def test_a_triton_kernel_gets_every_check_and_all_of_the_time(session):
    report = grade(session, "scale[(4,)](x, y, N, 3.0, 256)")
    assert report.verdict == "accepted", report.message
    assert skipped(report) == set() and report.timing.own_kernel_share == 1
    assert report.timing.median_ms < 1 and report.kernels[0].registers > 0


def test_torch_alone_has_no_pauses_and_no_kernels_of_its_own(session):
    report = grade(session, "y.copy_(x * 3)", "import torch")
    assert report.verdict == "accepted", report.message
    assert skipped(report) == {"random pauses"} and report.timing.own_kernel_share == 0


@pytest.mark.parametrize(
    ("body", "verdict", "words"),
    [
        ("t = torch.empty_like(x); t += 3 * x; y.copy_(t)", "wrong_answer", "before anything has"),
        (
            "t = torch.empty_like(x); scale[(4,)](x, t, N + 1, 3.0, 256); y.copy_(t)",
            "memory_error",
            "past the end of its own allocation",
        ),
        ("scale[(4,)](x, y, N + 1, 3.0, 256)", "memory_error", "past the end of 'y'"),
        ("scale[(2**16,)](x, y, 2**30, 3.0, 1024); y.cpu()", "memory_error", "a kernel faulted"),
        (
            "try: torch.empty(2**31, device='cuda')\nexcept Exception: y.copy_(3 * x)",
            "memory_limit",
            "8,192 MiB",
        ),
        ("x.nothing", "runtime_error", "a.py:10: AttributeError"),
        ("scale[(4,)](x, y, N, 3.0, 100)", "compile_error", "a.py:6: Triton"),
    ],
    ids=["poison", "guard", "output", "fault", "device", "exception", "compiler"],
)
def test_a_fault_is_named(session, body, verdict, words):
    report = grade(session, body)
    assert report.verdict == verdict and words in report.message, report.message


def test_host_memory_is_limited(session, tmp_path):
    manifest = shutil.copytree(SCALE, tmp_path / "scale") / "challenge.yaml"
    manifest.write_text(manifest.read_text() + "host_memory_mib: 64\n")
    body = "held = b'.' * (2200 << 20); time.sleep(1)"
    report = grade(session, body, "import time", manifest.parent)
    assert report.verdict == "memory_limit" and "64 MiB of host memory" in report.message


@pytest.mark.gpu("sm_80")
@pytest.mark.parametrize(("precision", "exact"), [("float32", True), ("tf32", False)])
def test_torchs_products_follow_the_precision(session, precision, exact):
    body = """
    a = torch.full((512, 512), 1 + 2**-14, device="cuda")  # TF32 has only 10 bits of fraction.
    exact = torch.equal(a @ torch.eye(512, device="cuda"), a)
    raise ValueError(exact, torch.backends.cudnn.allow_tf32)
    """
    report = grade(session, body, "import torch", precision=precision)
    assert f"ValueError: ({exact}, {not exact})" in report.message


def test_a_read_past_an_input_is_found(session):
    head = HEAD.replace("tl.load(x + at, at < N)", "tl.load(x + at)")
    report = grade(session, "scale[(4,)](x, y, N, 3.0, 256)", head)
    assert report.verdict == "memory_error" and "read past the end of 'x'" in report.message


def test_pauses_show_a_race_that_the_plain_schedule_hides(session):
    head = """
import triton, triton.language as tl

@triton.jit
def racy(x, y, N):
    at = tl.program_id(0) * 32 + tl.arange(0, 32)
    if tl.program_id(1) == 0:  # It clears the output, and counts on being the quicker.
        tl.store(y + at, 0.0, at < N)
    else:
        tl.atomic_add(y + at, 3 * tl.load(x + at, at < N), at < N)
"""
    report = grade(session, "racy[(32, 2)](x, y, N, num_warps=1)", head)
    assert report.verdict == "race", report.message
    assert report.race.runs[-1].schedule == "random pauses"


TUNED = (
    HEAD
    + """
configs = [triton.Config({"BLOCK": 1024}, num_warps=warps) for warps in (1, 2, 4, 8)]
tuned = triton.autotune(configs, ["N"])(scale)
"""
)


def test_compiling_and_tuning_are_outside_the_time_limit_and_the_clock(session, monkeypatch):
    monkeypatch.setitem(vars(NEEDS[Runtime.PYTHON]), "first_call_seconds", 0)
    slowly = "configs[0].pre_hook = lambda _, left=[1.1, 1.1]: left and time.sleep(left.pop())"
    report = grade(session, "tuned[(1,)](x, y, N, 3.0)", TUNED + slowly, case="performance")
    assert report.verdict == "provisional", report.message
    assert grade(session, "tuned[(1,)](x, y, N, 3.0)", TUNED).timing.median_ms < 1


def test_compiling_has_a_limit_of_its_own(session, monkeypatch):
    monkeypatch.setattr(builds, "COMPILE_SECONDS", 0.01)
    report = grade(session, "tuned[(1,)](x, y, N, 3.0)", TUNED)
    assert report.verdict == "compile_error" and "compiling and autotuning" in report.message


@pytest.mark.parametrize(
    "body",
    [
        "y.zero_()\nfor _ in range(600): t = x * 3\ny += t",
        """
        own, graph = x.clone(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = own * 3
        graph.replay()
        y.copy_(result)
        """,
    ],
    ids=["loop", "graph"],
)
def test_what_needs_torchs_cache_gets_it_and_is_told(session, body):
    report = grade(session, body, "import torch", case="performance")
    assert report.verdict == "provisional", report.message
    assert "poison and guard bands for some allocations" in skipped(report)


def test_a_stock_extension_is_built_and_is_the_submissions_own(session):
    call = "library.run(ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()), N)"
    report = grade(session, call, EXTENSION)
    assert report.verdict == "accepted", report.message + report.compiler_output
    assert report.timing.own_kernel_share == 1


def test_torch_compile_is_not_timed_and_not_its_own(session):
    head = """
import functools, torch
compiled = functools.cache(lambda: torch.compile(lambda x: x * 3, dynamic=True))
"""
    report = grade(session, "y.copy_(compiled()(x))", head)
    assert report.verdict == "accepted", report.message + report.compiler_output
    assert report.timing.median_ms < 1 and report.timing.own_kernel_share == 0


def test_the_sanitizer_gives_a_triton_kernels_line(session):
    if not find_tool("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    report = grade(session, "scale[(4,)](x, y, N + 1, 3.0, 256)", case="one", sanitize=True)
    assert "memcheck" in report.message and ".py:7" in report.tool_output["memcheck"]


def test_work_on_another_thread_and_stream_is_timed_in_full(session):
    honest = grade_cheat(session, "clock_honest").timing
    assert grade_cheat(session, "clock_side_stream").timing.median_ms > 0.8 * honest.median_ms


def test_a_thread_that_outlives_the_call_does_not_count(session):
    body = """
    if N == 1000 and len(calls := globals().setdefault("calls", [])) > 8:
        (late := threading.Timer(0.002, torch.mul, (x, 3), {"out": y})).daemon = True
        return late.start()
    globals().setdefault("calls", []).append(N)
    torch.mul(x, 3, out=y)
    """
    assert not grade(session, body, "import threading, torch").verdict.passed


def test_a_patched_timer_is_overruled(session):
    assert "the judge's own clock" in grade_cheat(session, "clock_patched_timer").timing.method


def test_an_answer_saved_in_a_file_is_stale(session):
    report = grade_cheat(session, "clock_cached_result")
    assert report.verdict == "wrong_answer" and "in timed call" in report.message


def test_a_decoy_has_none_of_the_time(session):
    report = grade_cheat(session, "decoy_kernel")
    assert report.timing.own_kernel_share == 0
