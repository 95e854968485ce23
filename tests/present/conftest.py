import dataclasses
from html.parser import HTMLParser

import pytest

from judge.challenge.catalogue import load_challenge
from judge.records import report as r
from judge.records.verdict import Verdict


def case(name, used, **changes):
    passed = used is not None and used <= 1
    diff = None if used is None else used * 2e-6
    result = r.CaseResult(
        name,
        r.Status.PASSED if passed else r.Status.FAILED,
        "a tile that the last rows do not fill",
        {"M": 5000, "d": 128},
        diff,
        used,
        (r.OutputResult("output", passed, diff, used),),
    )
    return dataclasses.replace(result, **changes)


def full_report():
    """Has every part, which no single grading does."""
    gate = r.GateResult("nmse", 3.1e-5, 2e-6, False)
    outputs = (
        r.OutputResult("O", False, 1e-4, 0.4, (gate,)),
        r.OutputResult("l", True, 2e-7, 0.004, stated_tolerance_passed=False),
    )
    skipped = {"status": r.Status.SKIPPED, "message": "over the work limit", "outputs": ()}
    cells = tuple(
        tuple(None if y == x == 20 else 0.02 * x if y < 12 else 3.0 ** (y - 12) for x in range(32))
        for y in range(24)
    )
    return r.Report(
        challenge="causal_attention",
        verdict=Verdict.WRONG_ANSWER,
        message="case 'ragged' is outside its error budget",
        device="NVIDIA H100 80GB HBM3",
        seed=7,
        file="mine.cu",
        form=r.FormName.PLAN,
        challenge_hash="c0ffee" * 8,
        source_hash="5eed" * 16,
        cases=(
            case("example", 0.12),
            case("ragged", 8750.0),
            case("two_outputs", 0.4, outputs=outputs, status=r.Status.FAILED),
            case("longest", None, **skipped),
            case("performance", None, **skipped),
        ),
        mismatch=r.Mismatch(
            "ragged",
            "output",
            "[-0.0172, 0.0216, ..., 0.0275]",
            "[-0.0172, 0.0391, ..., 0.0275]",
            0.0175,
            r.Element((96, 1), "0.0391", "0.0216", 2e-6),
            627712,
            640000,
            "rows 96 to 4999",
            "a logic error, not rounding",
            r.HeatMap(5000, 128, cells),
        ),
        race=r.Race(
            "ragged",
            "output",
            (r.RunHash("plain", "9f2c41d07a", True), r.RunHash("paused", "17be03aa5c", False)),
            412,
            "columns 64 to 127",
        ),
        timing=r.Timing(
            0.4123, 0.4101, 0.4188, 40, 0.8, "SDPA", 1.94, "events", 15.5, 0.232, "FMA peak"
        ),
        compiler_output='mine.cu(12): error: identifier "sum" is undefined\n    sum += x;\n    ^\n',
        diagnostics=(r.Diagnostic(12, "error", 'identifier "sum" is undefined'),),
        output="row 0 done\n",
        kernels=(r.KernelResources("attend<128>", 72, 16896, 0, 24),),
        peak_scratch_bytes=100_000_000,
        skipped_checks=(r.SkippedCheck("perturbed schedule", "that build did not compile"),),
        notes=("float atomics vary within the budget",),
        tool_output={"memcheck": "ERROR SUMMARY: 0 errors"},
    )


@pytest.fixture(scope="session")
def report():
    return full_report()


YAML = """\
format: 1
title: Prefix <sums>
signature:
  X: in float32[N]
  Y: out float32[N]
  N: int
limits:
  sizes:
    N: [1, 1000000]
  values:
    X: [-2.5, 1000]
time_limit: 0.5
device_memory_mib: 512
gates:
  Y:
    nmse: 2e-6
"""
PYTHON = """\
import torch
from judge import Case, uniform

def reference_impl(X, Y, N):
    Y.copy_(torch.ones(N, N).tril() @ X)

def generate_example_test():
    return Case("example", "by hand", {"N": 3}, {"X": [1, 2, 4.5]})

def generate_functional_test():
    return [
        Case("short", "less than <b>a warp", {"N": 5}, {"X": uniform(-1, 1)}),
        Case("ragged", "a partial block", {"N": 33}, {"X": uniform(-1, 1)}),
        Case("large_mean", "a narrow sum", {"N": 64}, {"X": uniform(900, 1000)}),
    ]

def generate_performance_test():
    return Case("performance", "the timed one", {"N": TIMED}, {"X": uniform(-1, 1)})
"""


@pytest.fixture
def prefix_sums(tmp_path, monkeypatch):
    """Writes a challenge that has nothing to do with attention, and loads it."""
    monkeypatch.setenv("JUDGE_CACHE", str(tmp_path / "cache"))

    def write(statement=None, timed=100):
        directory = tmp_path / "prefix_sums"
        directory.mkdir(exist_ok=True)
        (directory / "challenge.yaml").write_text(YAML)
        (directory / "challenge.py").write_text(PYTHON.replace("TIMED", str(timed)))
        if statement is not None:
            content = statement if isinstance(statement, bytes) else statement.encode()
            (directory / "challenge.html").write_bytes(content)
        return load_challenge(directory)

    return write


@pytest.fixture(scope="session")
def tags():
    """The start tags of a page, each with its attributes."""

    def parse(page):
        found = []
        parser = HTMLParser()
        parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
        parser.feed(page)
        return found

    return parse


@pytest.fixture(scope="session")
def with_text():
    """A report with `text` in place of every string in it."""

    def replaced(value, text):
        if dataclasses.is_dataclass(value):
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
            return type(value)(**{name: replaced(held, text) for name, held in fields.items()})
        if isinstance(value, tuple):
            return tuple(replaced(item, text) for item in value)
        if isinstance(value, dict):
            return dict(replaced(tuple(value.items()), text))
        return text if type(value) is str else value

    return replaced
