import pytest

from judge.records.errors import Stop

PLAN = """/* judge
launches:
  - {kernel: kernel, grid: [1], block: [64], args: [Y]}
*/
"""


def kernel(body, before="", attribute=""):
    return f"{PLAN}{before}\n__global__ void {attribute} kernel(float* Y) {{\n{body}\n}}\n"


GAPS = {
    "7: inline PTX": kernel('asm("ex2.approx.f32 %0, %1;" : "=f"(Y[0]) : "f"(Y[1]));'),
    "5: inline PTX": kernel("leave();", '__device__ void leave() { asm volatile("exit;"); }'),
    "7: wmma": kernel(
        "nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sum;",
        "#include <mma.h>",
    ),
    "7: CUB": kernel(
        "__shared__ cub::WarpReduce<float>::TempStorage room;",
        "#include <cub/warp/warp_reduce.cuh>",
    ),
    "2: __managed__ beside host code that tests __CUDA_ARCH__": "\n__managed__ int count;\n"
    "void solve(float*, float*, int, int) {\n#ifndef __CUDA_ARCH__\ncount = 1;\n#endif\n}",
    "7: a grid-wide barrier, where blocks wait for each other,": kernel(
        "cooperative_groups::this_grid().sync();", "#include <cooperative_groups.h>"
    ),
    "6: a thread block cluster": kernel("", attribute="__cluster_dims__(1, 1, 1)"),
    "7: __vadd2": kernel("Y[0] = __vadd2(1, 2);"),
    "7: this form of __shared__ variable": kernel("__shared__ float (*rows)[4];"),
    "2: cudaGraphCreate": "void solve(float*, float*, int, int) {\n"
    "cudaGraph_t graph; cudaGraphCreate(&graph, 0);\n}",
}


@pytest.mark.long
@pytest.mark.parametrize("named", GAPS)
def test_what_cannot_be_emulated_is_named_with_its_line(open_probe, named):
    with pytest.raises(Stop) as stopped:
        open_probe(GAPS[named])
    assert stopped.value.verdict == "needs_gpu"
    assert stopped.value.message.startswith(f"probe.cu:{named} cannot be emulated")


def test_words_in_comments_strings_and_dead_branches_are_no_gap(open_probe):
    body = r"""
        // asm("exit;"); wmma::fragment, 行列 <<<1, 1>>>
        const char* text = "asm(\"exit;\") __shared__ <<<", quote = '"';
        const char* raw = R"x(" cub::Sum { )x";
        #if __CUDA_ARCH__ < 700
        asm("exit;");
        #endif
        Y[threadIdx.x] = text[0] + quote + raw[2] + 1'000;
    """
    probe = open_probe(kernel(body).replace("\n", "\r\n"))
    assert probe.run().outputs["Y"][63] == ord("a") + ord('"') + ord("c") + 1000


def test_headers_that_a_plan_only_includes_are_no_gap(open_probe):
    headers = (
        "vector chrono sys/time.h thrust/device_vector.h cub/device/device_reduce.cuh "
        "curand_kernel.h cuda_profiler_api.h nvtx3/nvtx3.hpp cufft.h cuda_awbarrier.h mma.h"
    )
    before = "".join(f"#include <{name}>\n" for name in headers.split())
    probe = open_probe(kernel("Y[threadIdx.x] = __LINE__;", before + "using namespace thrust;"))
    assert probe.run().outputs["Y"][63] == 7 + len(headers.split())


def test_what_cub_brings_along_is_no_gap(open_probe):
    body = "Y[threadIdx.x] = cuda::ceil_div(cuda::std::numeric_limits<signed char>::max(), 100);"
    probe = open_probe(kernel(body, "#include <cub/block/block_reduce.cuh>"))
    assert probe.run().outputs["Y"][63] == 2
