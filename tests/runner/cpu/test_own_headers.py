"""Kernels in a header beside the file run, and messages name the header's lines."""

import pytest
import torch

from judge.records.errors import Stop

HEADER = """#pragma once
#include <cuda_fp16.h>
__global__ void twice(const float* X, float* Y, int shift) {
    __shared__ float tile[256];
    tile[threadIdx.x] = __half2float(__float2half(X[threadIdx.x + shift]));
    Y[threadIdx.x] = 2 * tile[threadIdx.x];
}
"""
FORMS = {
    "plan": "/* judge\nlaunches: [{kernel: twice, grid: 1, block: 256, args: [X, Y, mode]}]\n*/",
    "solve": "void solve(float* X, float* Y, int, int mode) { twice<<<1, 256>>>(X, Y, mode); }",
}


def written(folder, form, header):
    (folder / "kernel.h").write_text(header)
    (folder / "mine.cu").write_text(f'#include "kernel.h"\nenum Mode {{right, past}};\n{form}')
    return str(folder / "mine.cu")


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("form", FORMS)
def test_a_kernel_in_a_header_runs(open_probe, tmp_path, form, device):
    probe = open_probe(written(tmp_path, FORMS[form], HEADER), device)
    assert torch.equal(probe.run("right").outputs["Y"].cpu(), 2 * torch.arange(256.0))
    if device == "cpu":
        with pytest.raises(Stop, match=r"kernel\.h:5\b"):
            probe.run("past")


def test_a_gap_in_a_header_is_named_with_its_line(open_probe, tmp_path):
    header = HEADER.replace("2 * tile", 'shift; asm volatile("exit;"); tile')
    with pytest.raises(Stop, match=r"^kernel\.h:6: inline PTX cannot be emulated"):
        open_probe(written(tmp_path, FORMS["plan"], header))
