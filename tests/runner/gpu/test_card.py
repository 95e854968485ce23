"""What only a real card can show."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from judge.challenge.catalogue import locate
from judge.cli import cli
from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session
from judge.records.verdict import Verdict
from judge.runner.gpu.tools import find_tool

pytestmark = pytest.mark.gpu
SUBMISSIONS = Path(__file__).parents[3] / "submissions"
CAUSAL = SUBMISSIONS / "causal_attention"


@pytest.fixture(scope="module")
def session():
    with Session("gpu", warm=True) as session:
        yield session


def grade(session, source, challenge="causal_attention", **options):
    if isinstance(source, Path):
        return session.grade(challenge, Submission.read(source), Options(**options))
    return session.grade(
        challenge, Submission.from_bytes(source.encode(), "a.cu"), Options(**options)
    )


@pytest.mark.parametrize(
    "name", ["1_naive", "plain_solve", pytest.param("4_wgmma", marks=pytest.mark.gpu("sm_90a"))]
)
def test_a_correct_kernel_passes_where_a_fixed_tolerance_rejects_it(session, tmp_path, name):
    shutil.copytree(locate("causal_attention"), tmp_path, dirs_exist_ok=True)
    with (tmp_path / "challenge.py").open("a") as definition:
        definition.write(
            "\nfrom judge import Case, uniform\n"
            "generate_performance_test = lambda: Case('wide', '', {'M': 5000, 'd': 128}, "
            "dict.fromkeys('QKV', uniform(-100, 100)))\n"
        )
    (case,) = grade(session, CAUSAL / f"accepted/{name}.cu", tmp_path, case="wide").cases
    assert case.budget_used <= 0.6 and case.max_abs_diff > 1e-3


def test_a_cooperative_launch(session):
    source = (CAUSAL / "accepted/1_naive.cu").read_text()
    first = "launches:\n  - {kernel: meet, grid: GRID, block: 256, args: [], cooperative: true}"
    source = source.replace("launches:", first) + (
        "#include <cooperative_groups.h>\n"
        "__global__ void meet() { cooperative_groups::this_grid().sync(); }\n"
    )
    assert grade(session, source.replace("GRID", "sm_count"), case="example").verdict.passed
    report = grade(session, source.replace("GRID", "100 * sm_count"), case="example")
    assert report.verdict is Verdict.RUNTIME_ERROR and "cooperative" in report.message


def test_a_full_card_is_the_judges_fault(session):
    source = CAUSAL / "accepted/1_naive.cu"
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-4)
    try:
        assert grade(session, source).verdict is Verdict.JUDGE_ERROR
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert grade(session, source, case="example").verdict.passed


def test_the_sanitizer_gives_the_line(session):
    if not find_tool("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not installed")
    report = grade(
        session, CAUSAL / "memory_error/write_past_output.cu", case="example", sanitize=True
    )
    assert report.verdict is Verdict.MEMORY_ERROR and "in write_past_output.cu:" in report.message


def test_bench_times_only_what_passes(tmp_path):
    files = [CAUSAL / "accepted/2_tiled.cu", CAUSAL / "wrong_answer/zeros.cu"]
    words = ["bench", "causal_attention", *files, "--json", "--plot", tmp_path / "plot.png"]
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 1 and (tmp_path / "plot.png").stat().st_size > 0
    for size in json.loads(result.stdout)["sizes"]:
        right, wrong, *pytorch = size["entries"]
        assert (wrong["status"], wrong["median_ms"]) == ("failed", None)
        assert right["budget_used"] < 1 and all(e["median_ms"] > 0 for e in (right, *pytorch))
