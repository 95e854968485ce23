import pytest

from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session

MANIFEST = """\
format: 1
title: Double
signature: {x: "in float32[N]", y: "out float32[N]", N: int}
limits: {sizes: {N: [1, 1000000]}}
time_limit: 1
device_memory_mib: 128
"""
DEFINITION = """\
from judge import Case, normal

def reference_impl(x, y, N):
    y.copy_(2 * x)

def case(name, N):
    return Case(name, "A size.", {"N": N}, {"x": normal()})

def generate_example_test():
    return case("example", 3)

def generate_functional_test():
    return [case("ragged", 100)]

def generate_performance_test():
    return case("performance", 1000000)
"""
KERNEL = """
__global__ void twice(float* x, float* y, int N) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    BODY
}
"""
PLAN = "/* judge\nlaunches:\n- {kernel: twice, grid: [cdiv(N, 64)], block: 64, args: [x, y, N]}\n*/"
SOLVE = "void solve(float* x, float* y, int N) { HOST twice<<<(N + 63) / 64, 64>>>(x, y, N); }"


@pytest.fixture(scope="module", params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def session(request):
    with Session(request.param, warm=True) as session:
        yield session


@pytest.fixture
def challenge(tmp_path):
    (tmp_path / "challenge.yaml").write_text(MANIFEST)
    (tmp_path / "challenge.py").write_text(DEFINITION)
    return tmp_path


@pytest.fixture
def grade(session, challenge):
    """Grades a kernel's body; in the solve form if there is `host` code to run before it."""

    def grade(body="if (i < N) y[i] = 2 * x[i];", host=None, head="", **options):
        launch = PLAN if host is None else SOLVE.replace("HOST", host)
        source = "#include <cstdio>\n" + head + KERNEL.replace("BODY", body) + launch
        submission = Submission.from_bytes(source.encode(), "mine.cu")
        return session.grade(challenge, submission, Options(**options))

    return grade
