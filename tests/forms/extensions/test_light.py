"""Which way an extension is built, and who decides. None of these makes a stock build."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

import judge
from judge.forms.form import Program
from judge.forms.python.extensions import compiler, light
from judge.forms.python.extensions.installed import find_torch
from judge.forms.python.extensions.request import request_of
from judge.grading.findings import Findings
from judge.records.errors import Stop
from judge.records.verdict import Verdict

EXAMPLE = (Path(__file__).parents[3] / "benchmarks/extension_example.py").read_text()


def objection(cuda, **options):
    request = request_of("load_inline", ("m", "", cuda), options, os.environ)
    torch = find_torch()
    return light.objection_to_options(request, torch) or light.objection_to_sources(request, torch)


@pytest.mark.long
@pytest.mark.parametrize(
    ("cuda", "why"),
    [
        ("using namespace at;", "using namespace"),
        ("int PyObject;", "the name PyObject"),
        ("void f() { int C10_API = 1; }", "the name C10_API"),
        ("using namespace std;\nint mutex = 0;", "the name mutex"),
        ("int relu(at::Tensor x);\nint f(at::Tensor x) { return relu(x); }", "the name relu"),
        ("#define N 4\n#include <torch/extension.h>", "a macro"),
    ],
)
def test_what_torchs_headers_might_refuse_gets_the_stock_build(cuda, why):
    assert why in objection(cuda)


def test_options_that_reach_torchs_headers_get_the_stock_build():
    assert objection("int n;", extra_cuda_cflags=["-DN=4"]) == "the flag -DN=4"
    assert "ATen/ATen.h" in objection("#include <ATen/ATen.h>", no_implicit_headers=True)


def test_a_name_in_a_comment_a_string_or_a_function_is_no_objection():
    cuda = '// C10_API\nvoid f() { int PyObject; puts("using namespace at;"); }\nint mutex;'
    assert objection(cuda, extra_cuda_cflags=["-O3", "--use_fast_math"]) == ""


@pytest.fixture
def stock(monkeypatch):
    """Stands in for the stock build, which then gives the light one's outcome."""
    asked = []

    def build_stock(request, torch, target, doubtful=""):
        asked.append(doubtful)
        return replace(compiler.build_light(request, torch, target), why_stock="")

    monkeypatch.setattr(compiler, "build_stock", build_stock)
    return asked


def grade(source):
    return judge.grade("vector_add", "mine.py", source=source, device="cpu")


@pytest.mark.long
def test_without_a_card_an_extension_compiles_and_cannot_pass_by_falling_back(stock):
    guarded = EXAMPLE.replace("extension = load", "try:\n    extension = load").replace(
        '["add"])', '["add"])\nexcept Exception:\n    import torch as extension'
    )
    report = grade(guarded)
    assert (report.verdict, stock) == ("needs_gpu", [])
    assert [kernel.name for kernel in report.kernels] == ["add_kernel"]


def test_an_error_is_the_stock_builds_and_has_the_users_line(stock):
    report = grade(EXAMPLE.replace("b[i];", "b[j];"))
    line = next(n for n, text in enumerate(EXAMPLE.split("\n"), 1) if "b[i];" in text)
    assert (report.verdict, stock) == ("compile_error", ["cuda.cu"])
    assert report.message == f'mine.py:{line}: identifier "j" is undefined'


@pytest.mark.parametrize(
    ("fault", "doubted"),
    [
        (Stop(Verdict.RUNTIME_ERROR, "crashed"), True),
        (Stop(Verdict.COMPILE_ERROR, "did not load"), True),
        (Stop(Verdict.RUNTIME_ERROR, "NameError", "a traceback"), False),
        (Stop(Verdict.WRONG_ANSWER, "differs"), False),
    ],
)
def test_only_a_shortcuts_host_code_is_doubted(fault, doubted):
    for shortcut in (True, False):
        program = Program(None, None, None, None, took_shortcut=shortcut)
        assert Findings(program=program, faults=[fault]).doubts_shortcut == (doubted and shortcut)
