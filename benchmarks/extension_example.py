"""A submission to vector_add, written as a torch extension."""

from torch.utils.cpp_extension import load_inline

CUDA = """
#include <c10/cuda/CUDAStream.h>

__global__ void add_kernel(const float* a, const float* b, float* c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}

torch::Tensor add(torch::Tensor a, torch::Tensor b) {
    TORCH_CHECK(a.is_cuda() && a.sizes() == b.sizes(), "cannot add ", a.sizes(), " to ", b.sizes());
    auto c = torch::empty(a.sizes(), a.options());
    int n = a.numel();
    add_kernel<<<(n + 255) / 256, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
        a.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>(), n);
    return c;
}
"""
CPP = "torch::Tensor add(torch::Tensor a, torch::Tensor b);"
extension = load_inline("add", CPP, CUDA, functions=["add"])


def solve(A, B, C, N):  # type: ignore[no-untyped-def]
    C.copy_(extension.add(A, B))
