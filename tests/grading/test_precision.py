"""Matrix products at each precision and in each narrow type, with real kernels."""

import json
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner

import judge
from judge.cli import cli
from judge.forms.submission import Submission
from judge.grading import answers
from judge.grading.options import Options
from judge.grading.session import Session
from judge.present.outline import context, replay
from judge.records.report import Report
from judge.records.verdict import Verdict
from judge.validation.pipeline import validate

KERNELS = Path(__file__).parent / "kernels"
CAUSAL = Path(__file__).parents[2] / "submissions/causal_attention/wrong_answer"
MANIFEST = """\
format: 1
title: Product
signature: {A: "in IN[M, K]", B: "in IN[K, N]", C: "out OUT[M, N]", M: int, N: int, K: int}
time_limit: 1
"""
DEFINITION = """\
import numpy as np
from judge import Case, constant, uniform

def reference_impl(A, B, C, M, N, K):
    C.copy_(A.float() @ B.float())

def flops(M, N, K):
    return 2 * M * N * K

def case(name, M, N, K, A=uniform(-1, 1), B=uniform(-1, 1)):
    return Case(name, "A size.", {"M": M, "N": N, "K": K}, {"A": A, "B": B})

def generate_example_test():
    return case("example", 2, 2, 3)

def generate_functional_test():
    up_then_down = lambda rng, shape: np.repeat([[1, 1], [-1, -1]], shape[0] // 2, axis=0)
    return [
        case("ragged", 17, 19, 37),
        case("equal", 2, 2, 8192, constant(0.1875), constant(0.1875)),
        case("cancelling", 4, 2, 4096, uniform(0.8, 1), up_then_down),
    ]

def generate_performance_test():
    return case("performance", 16, 16, 256)
"""
BF16, E4M3, E5M2 = "__nv_bfloat16", "__nv_fp8_e4m3", "__nv_fp8_e5m2"
TF32 = "__uint_as_float(__float_as_uint(x) & 0xffffe000u)"


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    """The directory of a challenge with these types of operand and result."""

    def product(given="float", result="float", definition=DEFINITION):
        directory = tmp_path_factory.mktemp("product")
        manifest = MANIFEST.replace("IN", given).replace("OUT", result)
        (directory / "challenge.yaml").write_text(manifest)
        (directory / "challenge.py").write_text(definition)
        (directory / "challenge.html").write_text("<p>Multiply.</p>")
        return directory

    return product


def kernel(given="float", result="float", total="float", operand="x", factor=None):
    """With a `factor`, on tensor cores."""
    types = {"In": given, "Out": result, "Sum": total, "Factor": factor or "float"}
    headers = ["cuda_fp16.h", "cuda_bf16.h", *(["cuda_fp8.h"] if "fp8" in given + result else [])]
    lines = [
        *(f"#include <{header}>" for header in headers),
        *(f"using {name} = {meaning};" for name, meaning in types.items()),
        f"#define OPERAND(x) ({operand})",
        (KERNELS / ("tensor_cores.cu" if factor else "product.cu")).read_text(),
    ]
    return Submission.from_bytes("\n".join(lines).encode(), "mine.cu")


def grade(session, challenge, submission, precision="float32"):
    return session.grade(challenge, submission, Options(1, precision=precision))


@pytest.fixture
def derivations(monkeypatch):
    """The precision of each one that is made."""
    made, derive = [], answers.derive_written

    def counted(*arguments, precision, **options):
        made.append(precision)
        return derive(*arguments, precision=precision, **options)

    monkeypatch.setattr(answers, "derive_written", counted)
    return made


def test_a_float32_kernel_needs_float32_and_no_other_budget(session, product, derivations):
    report = grade(session, product(), kernel())
    assert report.verdict.passed and report.precision == report.precision_needed == "float32"
    assert set(derivations) == {"float32"} and "--precision" not in replay(report)
    report = grade(session, product(), kernel(), "bfloat16")
    assert report.verdict.passed and report.precision_needed == "float32"
    assert context(report).endswith("precision bfloat16 (float32 would do)")


@pytest.mark.parametrize(
    ("operand", "needed"), [(TF32, "tf32"), (f"float({BF16}(x))", "bfloat16")], ids=["tf32", "bf16"]
)
def test_rounded_operands_are_told_what_they_need_and_pass_there(session, product, operand, needed):
    refused = grade(session, product(), kernel(operand=operand))
    assert (refused.verdict, refused.precision_needed) == (Verdict.WRONG_ANSWER, needed)
    assert f"--precision {needed}" in refused.message and "mismatch in 'C'" in refused.message
    allowed = grade(session, product(), kernel(operand=operand), needed)
    assert allowed.verdict.passed and allowed.precision == allowed.precision_needed == needed
    assert replay(allowed) == f"--seed 1 --precision {needed}"


def test_a_logic_error_needs_none_and_costs_one_small_case_at_each(session, product, derivations):
    report = grade(session, product(), kernel(operand="x + 1"))
    assert (report.verdict, report.precision_needed) == (Verdict.WRONG_ANSWER, None)
    assert "--precision" not in report.message
    assert len([precision for precision in derivations if precision != "float32"]) <= 3


def test_the_catalogues_tf32_kernel_needs_tf32_and_its_half_accumulator_none(session):
    needed = [
        grade(session, "causal_attention", Submission.read(CAUSAL / name)).precision_needed
        for name in ("tf32_products.cu", "half_accumulator.cu")
    ]
    assert needed == ["tf32", None]


@pytest.mark.parametrize(
    ("given", "result", "narrow"), [(BF16, "float", BF16), (E4M3, BF16, "half")]
)
def test_a_narrow_product_passes_with_float32_sums_only(session, product, given, result, narrow):
    challenge = product(given, result)
    assert grade(session, challenge, kernel(given, result)).verdict.passed
    report = grade(session, challenge, kernel(given, result, total=narrow))
    assert (report.verdict, report.precision_needed) == (Verdict.WRONG_ANSWER, None)


@pytest.mark.gpu("sm_80")
@pytest.mark.parametrize(
    ("given", "result", "factor", "total", "needed"),
    [
        (BF16, "float", BF16, "float", "float32"),
        (BF16, BF16, BF16, "float", "float32"),
        (E4M3, BF16, "half", "float", "float32"),
        (E5M2, "float", "half", "float", "float32"),
        (E4M3, E4M3, "half", "float", "float32"),
        (E4M3, BF16, "half", "half", None),
        ("float", "float", "float", "float", "tf32"),
        ("float", "float", BF16, "float", "bfloat16"),
    ],
)
def test_tensor_cores(product, given, result, factor, total, needed):
    challenge, submission = product(given, result), kernel(given, result, total, factor=factor)
    with Session("gpu") as card:
        report = grade(card, challenge, submission, needed or "bfloat16")
    assert report.precision_needed == needed, report.message
    assert report.verdict is (Verdict.ACCEPTED if needed else Verdict.WRONG_ANSWER)


@pytest.mark.gpu
def test_bench_times_a_tf32_kernel_only_where_it_is_allowed(product, tmp_path):
    (tmp_path / "mine.cu").write_text(kernel(operand=TF32).text)
    for precision, status in [("float32", "failed"), ("tf32", "passed"), ("float16", "passed")]:
        words = ["bench", product(), tmp_path / "mine.cu", "--json", "--precision", precision]
        sweep = json.loads(CliRunner().invoke(cli, list(map(str, words))).stdout)
        mine, pytorch = sweep["sizes"][0]["entries"]
        assert (sweep["precision"], mine["precision_needed"]) == (precision, "tf32")
        assert mine["status"] == status and pytorch["median_ms"] > 0


def tried(validation, family):
    return {trial.way for trial in validation.trials if trial.family == family}


@pytest.mark.parametrize(
    ("given", "result", "faults"),
    [
        (BF16, "float", {"half_sums", "bfloat16_sums"}),
        (BF16, BF16, {"half_sums", "bfloat16_sums"}),
        (E5M2, "float", {"half_sums"}),
        (E4M3, E4M3, {"half_sums", "bfloat16_sums"}),
    ],
)
def test_validation_tries_narrow_accumulators(session, product, given, result, faults):
    validation = validate(product(given, result), session, with_submissions=False)
    assert validation.findings == () and tried(validation, "wrong") == faults


def test_validation_misses_the_teeth_of_sums_that_any_accumulator_holds(session, product):
    exact = DEFINITION.replace('"A": A', '"A": constant(0)')
    findings = validate(product(BF16, definition=exact), session, with_submissions=False).findings
    assert any("no case catches bfloat16_sums" in finding.message for finding in findings)


@pytest.mark.parametrize("precision", ["tf32", "float16", "bfloat16"])
def test_validation_at_a_precision_takes_its_operands_as_honest(session, product, precision):
    rounded = "\nWRONG_WAYS = {'mine': lambda A, B, C, *_: C.copy_(A.half().float() @ B)}"
    challenge = product(definition=DEFINITION + rounded)
    validation = validate(challenge, session, with_submissions=False, precision=precision)
    assert validation.findings == () and f"{precision}_operands" in tried(validation, "honest")
    assert "tf32_operands" not in tried(validation, "wrong")
    assert any(
        s.check == "mine" and f"at precision {precision}" in s.reason for s in validation.skipped
    )


@pytest.mark.parametrize("command", ["run", "batch", "bench", "validate"])
def test_a_command_refuses_an_unknown_precision(command):
    result = CliRunner().invoke(cli, [command, "--precision", "fp64"])
    assert result.exit_code == 2 and "'float32', 'tf32', 'float16', 'bfloat16'" in result.stderr


@pytest.mark.parametrize("precision", ["fp64", "", None, 32])
def test_python_refuses_an_unknown_precision(precision):
    with pytest.raises(judge.BadInput, match="choose from float32, tf32, float16, bfloat16"):
        judge.grade("causal_attention", CAUSAL / "zeros.cu", precision=precision)


def test_a_report_without_a_precision_is_float32():
    old = '{"challenge": "c", "verdict": "accepted", "message": "", "device": "", "seed": 1}'
    assert msgspec.json.decode(old, type=Report).precision == "float32"
