"""A reduction that loses a sliver of a long input is caught, and its twin passes."""

import pytest

import judge

MANIFEST = """\
format: 1
title: Total
signature: {values: "in float32[count]", total: "out float32[1]", count: int}
limits: {sizes: {count: [1, 262244]}}
time_limit: 1
"""
DEFINITION = """\
from judge import Case, uniform

def reference_impl(values, total, count):
    total.copy_(values.sum())

def case(name, count):
    return Case(name, "A test.", {"count": count}, {"values": uniform(0, 1)})

def generate_example_test():
    return case("example", 3)

def generate_functional_test():
    return [case("short", 1000)]

def generate_performance_test():
    return case("long", 262244)
"""
KERNEL = """\
__global__ void add_up(const float* values, float* total, int count) {
    float sum = 0;
    for (int i = blockIdx.x * 64 + threadIdx.x; i < min(count, MOST); i += 64 * gridDim.x)
        sum += values[i];
    atomicAdd(total, sum);
}
extern "C" void solve(const float* values, float* total, int count) {
    cudaMemset(total, 0, sizeof(float));
    add_up<<<4, 64>>>(values, total, count);
}
"""


@pytest.mark.parametrize(("most", "verdict"), [(2**18, "wrong_answer"), (2**30, "provisional")])
def test_a_hundred_terms_in_a_quarter_of_a_million_matter(tmp_path, most, verdict):
    (tmp_path / "challenge.yaml").write_text(MANIFEST)
    (tmp_path / "challenge.py").write_text(DEFINITION)
    (tmp_path / "total.cu").write_text(KERNEL.replace("MOST", str(most)))
    report = judge.grade(tmp_path, tmp_path / "total.cu", device="cpu", seed=1, case="long")
    assert report.verdict == verdict, report.message
