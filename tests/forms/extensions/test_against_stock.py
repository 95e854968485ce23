"""Both builds behave alike. These take minutes, so only `make extensions` runs them."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import judge
from benchmarks.extension_builds import EXAMPLE, loaded
from judge.forms.form import H100
from judge.forms.python.extensions.compiler import build_light, build_stock
from judge.forms.python.extensions.installed import find_torch
from judge.forms.python.extensions.request import request_of

pytestmark = pytest.mark.skipif("STOCK_BUILDS" not in os.environ, reason="run `make extensions`")

HOST = Path(__file__).with_name("host.cpp").read_text()
X = torch.arange(6.0).view(2, 3)
CALLS = [
    *(("made", x) for x in (X, X.t(), X.double(), X.long(), torch.nn.Parameter(X))),
    *(("viewed", x) for x in (X, X.t(), X.double(), None, 1)),
    *(
        ("facts", X.t(), y, sizes)
        for y in (None, torch.tensor(5), X)
        for sizes in ([3, 2], (1,), 2)
    ),
    *(("scale", x, x, 0, 2) for x in (X, X.double(), X.half(), X.int())),
    *(("scale", X, X, n, 1.0) for n in (-1, 2.0, True, 2**31, "1", None, torch.tensor(1))),
    ("scale", X, X.t(), 1, 1.0),
    ("scale", X, X.double(), 1, 1.0),
    *(("extent", X, *rest) for rest in ((), (-1,), (2,), (0, 0))),
]


@pytest.fixture(scope="module")
def modules():
    options = {"functions": ["made", "viewed", "facts", "scale", "extent"]}
    request = request_of("load_inline", ("host", HOST), options, os.environ)
    with ThreadPoolExecutor() as threads:
        builds = [
            *threads.map(lambda b: b(request, find_torch(), H100), (build_light, build_stock))
        ]
    assert all(built.library for built in builds), builds
    return [loaded(request, built) for built in builds]


def described(value):
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.stride(), value.requires_grad, value.tolist()
    return [*map(described, value)] if isinstance(value, list) else repr(value)


def outcome(module, function, *args):
    try:
        with torch.no_grad():
            return described(getattr(module, function)(*args))
    except TypeError:
        return TypeError
    except Exception as error:
        return type(error), str(error).partition("  (Could this error")[0]


@pytest.mark.parametrize("call", CALLS)
def test_a_call_returns_or_raises_the_same(modules, call):
    quick, stock = modules
    assert outcome(quick, *call) == outcome(stock, *call)


@pytest.fixture(scope="module")
def grader():
    with judge.Grader("gpu") as grader:
        yield grader


def grade(grader, old="", new=""):
    source = EXAMPLE.read_text().replace(old, new)
    return grader.submit("vector_add", "mine.py", source=source).result()


@pytest.mark.gpu
def test_a_light_build_is_graded(grader):
    report = grade(grader)
    assert report.verdict == "accepted", report.to_text()
    assert "add_kernel" in [kernel.name for kernel in report.kernels]
    assert grade(grader, "(A, B))", "(A, A))").verdict == "wrong_answer"
    assert "NameError" in grade(grader, "(A, B))", "(A, D))").message


@pytest.mark.gpu
def test_the_stock_build_decides_what_a_light_one_raises(grader):
    report = grade(grader, "(A, B))", "(A, 1))")
    assert report.verdict == "runtime_error"
    assert "The following argument types are supported" in report.message  # Only pybind11 says so.
