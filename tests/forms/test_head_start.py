"""The build with pauses, started beside a plan's own."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from judge.forms.cuda.pauses import build_paused
from judge.forms.form import Build
from judge.forms.submission import Submission
from judge.forms.table import compile_submission
from judge.records.errors import CompileError

TILED = Path(__file__).parents[2] / "submissions/causal_attention/accepted/2_tiled.cu"


@pytest.fixture
def build_both(manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_CACHE", str(tmp_path))

    def build_both(source):
        submission = Submission.from_bytes(source.encode(), "mine.cu")
        with ThreadPoolExecutor(1) as pool:
            return compile_submission(
                Build(submission, manifest, [{"M": 9, "d": 8}], pauses_in=pool)
            )

    return build_both


def test_it_is_the_build_that_the_grading_asks_for(build_both, tmp_path):
    program = build_both(TILED.read_text())
    assert list(tmp_path.glob("*/paused.fatbin")) == [build_paused(program)]


def test_a_compile_error_is_reported_as_ever_and_leaves_nothing(build_both, tmp_path):
    with pytest.raises(CompileError, match=r"mine\.cu:\d+"):
        build_both(TILED.read_text() + "oops oops;")
    assert not list(tmp_path.iterdir())
