import pytest

from judge.forms.cuda.pauses import build_paused
from judge.records.errors import CompileError

SOLVE = "void solve(const float* Q, const float* K, const float* V, float* output, int M, int d)"


def test_leetgpu_habits(build):
    program = build(
        """// 注意
        #include "solve.h"
        #include <cuda.h>
        constexpr int twice(int x) { return 2 * x; }
        __device__ float table[1 << 20];
        __global__ void fill(float* out, int n) { out[twice(n)] = table[n] = -FLT_MAX; }
        void solve(float* Q, float* K, float* V, float* output, size_t M, int d) {
            CUdeviceptr p;
            cuMemAlloc(&p, 4);
            cuCtxSynchronize();
            fill<<<1, 1>>>(output, d);
        }
        #define scalar float
        #define pointer float*
        #define int no_type
        """
    )
    assert [kernel.name for kernel in program.resources] == ["fill"]
    assert program.static_bytes == 4 << 20
    assert program.log == ""
    assert build_paused(program).stat().st_size > 0


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (f"\n\n{SOLVE} {{ oops; }}", 'mine.cu:3: identifier "oops" is undefined'),
        (f"{SOLVE} {{ if (M) {{ }}\n", 'expected a "}"'),
        ("#include <nothing.h>", "mine.cu:1: nothing.h: No such file"),
        ("void solve(float* output) {}", "nor the host function extern"),
        (f"{SOLVE};", "nor the host function extern"),
        ("#include <cudnn.h>", "cuDNN is not allowed"),
        (f'extern "C" int cublasInit();\n{SOLVE} {{ cublasInit(); }}', "cuBLAS and cuDNN are not"),
        (f"void helper(int);\n{SOLVE} {{ helper(1); }}", "uses helper(int), which it does not"),
    ],
)
def test_compile_errors(build, source, expected):
    with pytest.raises(CompileError) as caught:
        build(source)
    assert expected in caught.value.message


def test_the_compiler_cannot_read_other_files(build, tmp_path):
    secret = tmp_path / "secret.h"
    secret.write_text("#error the_secret_was_read\n")
    plan = "/* judge\nlaunches: [{kernel: k, grid: 1, block: 1, args: []}]\n*/\n"
    for form in ("", plan):
        with pytest.raises(CompileError) as caught:
            build(f'{form}#include "{secret}"\n__global__ void k() {{}}')
        assert "the_secret_was_read" not in caught.value.log
