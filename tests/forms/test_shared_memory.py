import re

from judge.forms.cuda.pauses import build_paused
from judge.forms.cuda.shared_memory import fill_shared_memory

SOURCE = """
extern __shared__ float dynamic[];
__shared__ int common[7];
__device__ __noinline__ float called(int i) {
    __shared__ char inner[5];
    __shared__ double lone;
    if (i < 5) inner[i] = i, lone += i;
    __syncthreads();
    return inner[(i + 1) % 5] + common[i % 7] + lone;
}
extern "C" __global__ void all_kinds(float* out) {
    __shared__ float own[33];
    own[threadIdx.x] = common[threadIdx.x] = out[0];
    out[1] = called(threadIdx.x) + own[threadIdx.x ^ 1] + dynamic[threadIdx.x];
}
extern "C" __global__ void full(float* out) {
    __shared__ float most[12 * 1024];
    most[threadIdx.x] = out[0];
    __syncthreads();
    out[1] = most[threadIdx.x ^ 1];
}
extern "C" __global__ void none(float* out) { out[0] = 1; }
void solve(const float* Q, const float* K, const float* V, float* output, int M, int d) {}
"""


def test_each_kernel_fills_what_it_uses_and_no_more(build):
    program = build(SOURCE)
    _, *kernels = re.split(r"\.entry (\w+)", fill_shared_memory(program.ptx.read_text(), 255))
    sizes = {
        name: sorted(re.findall(r"%judge_extent, (\d+|%dynamic)", body))
        for name, body in zip(kernels[::2], kernels[1::2], strict=True)
    }
    assert sizes == {
        "all_kinds": ["%dynamic", "132", "28", "5", "8"],
        "full": ["49152"],
        "none": [],
    }
    assert build_paused(program).read_bytes() != build_paused(program, 0).read_bytes()


def test_comments_and_the_variables_of_inline_ptx_are_left_alone():
    ptx = """.target sm_80
    // .shared .align 4 .b8 remark[4];
    .entry k() { { .shared .align 4 .b8 private[4]; st.shared.u32 [private], 1; } remark }"""
    assert fill_shared_memory(ptx, 255) == ptx
