"""What is decided about a Python file before it runs, and how its `solve` is called."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.forms.python.package import Package, is_script
from judge.forms.submission import Submission
from judge.forms.table import STARTERS, form_of
from judge.grading.options import Options
from judge.grading.session import Session
from judge.records.errors import CompileError

SOLVE = "def solve(Q, K, V, output, M, d):\n    pass\n"
ADDRESSES = """\
import triton
import triton.language as tl

@triton.jit
def add(a, b, c, n):
    at = tl.arange(0, 64)
    floats: tl.constexpr = tl.pointer_type(tl.float32)
    total = tl.load(a.to(floats) + at, at < n) + tl.load(b.to(floats) + at, at < n)
    tl.store(c.to(floats) + at, total, at < n)

def solve(a_ptr: int, b_ptr: "int", c_ptr: int, count: int):  # Größe
    add[(1,)](a_ptr, b_ptr, c_ptr, count)

if __name__ == "__main__":
    raise SystemExit("its own test")
"""


@pytest.mark.parametrize(
    ("name", "text", "form"),
    [
        ("MINE.PY", "x = 1", "python"),
        ("mine.py.txt", "x = 1", "python"),
        ("pasted.cu", "# A comment\n\nimport torch", "python"),
        ("pasted.cu", '"""Attention."""', "python"),
        ("mine.cu", "#include <cuda.h>\nimport std;", "solve"),
        ("mine.cu", "/*\nimport torch\n*/", "solve"),
    ],
)
def test_python_is_known_by_its_name_or_its_first_statement(name, text, form):
    assert form_of(Submission.from_bytes(text.encode(), name)).name == form


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import torch\ndef solve(:\n", "mine.py:2: SyntaxError"),
        (f"```python\n{SOLVE}```\n", "mine.py:1: .* Markdown fence"),
        ("int x;\n__global__ void add() {}\n", "if this is CUDA, name it .cu"),
        ("größe = 1\n".encode("latin-1"), "mine.py:1: .* save the file as UTF-8"),
        ("def Solve():\n    solve = 1\n", r"does not define solve\(Q: torch.Tensor, K"),
        ("x = " + "-" * 100_000 + "1", "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_run_says_why(build, source, said):
    with pytest.raises(CompileError, match=said):
        build(source, name="mine.py")


@given(text=st.text("def solv():\n\t#\\'\"\x0c\r=1é", min_size=1, max_size=40))
def test_any_text_is_packaged_or_rejected_at_one_of_its_lines(build, text):
    try:
        program = build(f"{SOLVE}{text}", name="mine.py")
    except CompileError as error:
        assert error.message.startswith("mine.py:") and ": error: " in error.log
    else:
        assert Package.read(program.binary).text.startswith(SOLVE)


def test_only_a_file_with_nothing_to_call_is_a_script(manifest):
    assert is_script(b"import torch\nfrom mine import solve\n") and is_script(b"")
    assert not any(is_script(STARTERS[n].render(manifest).encode()) for n in ("triton", "torch"))
    assert not is_script(b"\xef\xbb\xbf" + SOLVE.encode())


@pytest.mark.parametrize(
    ("device", "source", "verdict", "said"),
    [
        pytest.param("gpu", ADDRESSES, "provisional", "passed 'example'", marks=pytest.mark.gpu),
        ("cpu", "\ufeff" + ADDRESSES.replace("\n", "\r\n"), "provisional", "passed 'example'"),
        ("cpu", "\ndef solve(A, B, C): pass", "compile_error", "mine.py:2: solve cannot take"),
        ("cpu", "def solve(*all): pass\n1 / 0", "compile_error", "mine.py:2: ZeroDivisionError"),
        ("cpu", "async def solve(A, B, C, N): pass", "compile_error", "a plain function"),
        ("cpu", "def solve(A, B, C, N): C = A + B", "wrong_answer", "'C'"),
    ],
    ids=[
        "on_a_card",
        "addresses",
        "too_few_parameters",
        "fails_to_import",
        "coroutine",
        "not_in_place",
    ],
)
def test_solve_is_called_with_the_signatures_arguments(device, source, verdict, said):
    with Session(device) as session:
        submission = Submission.from_bytes(source.encode(), "mine.py")
        report = session.grade("vector_add", submission, Options(0, "example"))
    assert said in report.message and (report.form, report.verdict) == ("python", verdict)
    assert [d.line for d in report.diagnostics] == ([2] if "mine.py:2" in said else [])
