"""bfloat16, fp8 and bool, from the signature to the verdict."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from judge.challenge.catalogue import load_challenge
from judge.forms.submission import Submission
from judge.forms.table import STARTERS
from judge.grading.options import Options
from judge.present.evaluation import influence, worked_example
from judge.present.statement import statement_html
from judge.records.report import Report
from judge.records.verdict import Verdict
from judge.validation.pipeline import validate

MANIFEST = """\
format: 1
title: Every type
signature:
  a: in bfloat16[N]
  b: in float8_e4m3fn[N]
  c: in __nv_fp8_e5m2[N]
  keep: in bool[N]
  x: out __nv_bfloat16[N]
  y: out __nv_fp8_e4m3[N]
  z: out float8_e5m2[N]
  positive: out bool[N]
  N: int
  negate: bool
limits: {sizes: {N: [1, 1000]}, values: {b: [-8, 8], keep: [0, 1]}}
time_limit: 1
"""
DEFINITION = """\
import torch
from judge import Case, normal, uniform

def reference_impl(a, b, c, keep, x, y, z, positive, N, negate):
    product = b.float() * c.float() * (-1 if negate is True else 1)
    x.copy_(torch.where(keep, product, 0))
    y.copy_(a)
    z.copy_(a)
    positive.copy_(product > 0)

def case(name, N, negate):
    coin = lambda rng, shape: rng.random(shape) < 0.5
    inputs = {"a": normal(), "b": uniform(-8, 8), "c": normal(), "keep": coin}
    return Case(name, "A size.", {"N": N, "negate": negate}, inputs)

def generate_example_test():
    a, b = torch.tensor([1.5, -3], dtype=torch.bfloat16), torch.tensor([0.5, 2])
    inputs = {"a": a, "b": b.to(torch.float8_e4m3fn), "c": [-3, 1.1], "keep": [True, False]}
    return Case("example", "Small.", {"N": 2, "negate": True}, inputs)

def generate_functional_test():
    return [case("one", 1, False), case("ragged", 67, 1)]

def generate_performance_test():
    return case("performance", 1000, False)
"""
KERNEL = (Path(__file__).parent / "kernels/every_type.cu").read_text()
NAMES = "a, b, c, keep, x, y, z, positive, N, negate"
PLAN = f"""/* judge
launches: [{{kernel: convert, grid: ["cdiv(N, 64)"], block: 64, args: [{NAMES}]}}]
*/"""
SOLVE = f"""
extern "C" void solve(const __nv_bfloat16* a, const __nv_fp8_e4m3* b, const __nv_fp8_e5m2* c,
                      const bool* keep, __nv_bfloat16* x, __nv_fp8_e4m3* y, __nv_fp8_e5m2* z,
                      bool* positive, int N, bool negate) {{
    convert<<<(N + 63) / 64, 64>>>({NAMES});
}}"""


@pytest.fixture(scope="module")
def challenge(tmp_path_factory):
    directory = tmp_path_factory.mktemp("every_type")
    (directory / "challenge.yaml").write_text(MANIFEST)
    (directory / "challenge.py").write_text(DEFINITION)
    (directory / "challenge.html").write_text("<p>Convert.</p>")
    return directory


def grade(session, challenge, source, **options):
    submission = Submission.from_bytes(source.encode(), "mine.cu")
    return session.grade(challenge, submission, Options(1, **options))


@pytest.mark.parametrize("launch", [PLAN, SOLVE], ids=["plan", "solve"])
def test_a_correct_kernel_passes(session, challenge, launch):
    report = grade(session, challenge, KERNEL.replace("MARK", "1") + launch)
    assert report.verdict.passed, report.message
    stored = msgspec.json.decode(report.to_json(), type=Report)
    assert [case.scalars["negate"] for case in stored.cases[:4]] == [True, False, True, False]


def test_a_bool_must_be_zero_or_one_and_is_dumped_as_it_was_stored(session, challenge, tmp_path):
    report = grade(session, challenge, KERNEL.replace("MARK", "2") + PLAN, dump=tmp_path)
    assert report.verdict is Verdict.WRONG_ANSWER
    assert (report.mismatch.output, report.mismatch.worst.value) == ("positive", "2")
    dumped = {path.stem: np.load(path).tolist() for path in tmp_path.glob("*.npy")}
    assert dumped["positive.got"] == [2, 0] and dumped["keep"] == [True, False]
    assert dumped["a"] == dumped["y.got"] == [1.5, -3] and dumped["c"] == [-3, 1]
    assert json.loads((tmp_path / "case.json").read_text())["scalars"]["negate"] is True


def test_the_starter_compiles_and_fails_every_output(session, challenge):
    starter = STARTERS["plan"].render(load_challenge(challenge).manifest)
    report = grade(session, challenge, starter)
    assert "never written" in report.mismatch.suggests
    assert not any(output.passed for case in report.cases for output in case.outputs)


def test_the_challenge_is_valid(session, challenge):
    validation = validate(challenge, session, with_submissions=False)
    assert validation.valid, validation.findings


def test_the_statement_shows_each_type(challenge):
    loaded = load_challenge(challenge)
    example = worked_example(loaded, loaded.suite(0).example)
    assert example.inputs.splitlines() == [
        "N = 2, negate = true",
        "a = [1.5,  -3]",
        "b = [0.5,   2]",
        "c = [-3,  1]",
        "keep = [ true, false]",
    ]
    assert example.outputs.endswith("positive = [ true, false]") and not example.random
    assert "must be 0 or 1" in statement_html(loaded)
    for cause in ("b[j]", "keep[j]"):
        assert influence(loaded, "x[i]", cause, N=2, negate=False).tolist() == [[1, 0], [0, 1]]
