"""The sources assert CUDA's own promises, so on a card these tests check the tests."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from judge.records.errors import Stop
from judge.runner.cpu.schedules import CpuSchedule, Order

SOURCES = {
    "features.cu": (
        *("launches", "shared_memory", "variables", "barriers", "shuffles", "votes", "atomics"),
        *("vectors", "halves", "intrinsics", "groups", "runtime_calls", "waiting_warps"),
        *("kernel_heap", "launches_by_address", "clocks"),
    ),
    "libraries.cu": (
        *("containers", "atomic_types", "arrival_barrier", "staged_copy", "narrow_types"),
        "profilers",
    ),
    "passes.cu": ("functions", "constants", "variables", "kernel_addresses", "host_state"),
}
FEATURES = [(source, feature) for source in SOURCES for feature in SOURCES[source]]
FORMATS = {
    "to_half": torch.float16,
    "to_bfloat16": torch.bfloat16,
    "to_e4m3": torch.float8_e4m3fn,
    "to_e5m2": torch.float8_e5m2,
}


@pytest.mark.parametrize(("source", "feature"), FEATURES)
@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_feature_behaves_as_cuda_promises(open_probe, device, source, feature):
    run = open_probe(source, device).run(feature)
    assert run.outputs["Y"][0] == 1000 + SOURCES[source].index(feature)


@pytest.mark.parametrize(("source", "feature"), FEATURES)
def test_feature_holds_under_every_order(open_probe, source, feature):
    for bits in range(1, 16):
        schedule = CpuSchedule(f"order {bits}", order=Order(bits), block_stride=bits % 3)
        run = open_probe(source).run(feature, schedule=schedule)
        assert run.outputs["Y"][0] == 1000 + SOURCES[source].index(feature)


@pytest.mark.parametrize(
    ("mode", "named"),
    [("past_shared", "offset 16 of shared 'few'"), ("by_name", "'hidden' by an address that host")],
)
def test_faults_are_found_where_host_code_is_built_apart(open_probe, mode, named):
    probe = open_probe("passes.cu")
    with pytest.raises(Stop, match=f"{probe.line('the mistake')}: .*{named}"):
        probe.run(mode)


def test_printing_is_kept(open_probe):
    probe = open_probe("features.cu")
    probe.run("runtime_calls")
    assert "the host says 1\n" in probe.runner.printed


def test_steps_are_a_count_not_a_clock(open_probe):
    probe = open_probe("features.cu")
    assert probe.run("groups").cost == probe.run("groups").cost > probe.run("intrinsics").cost


def assert_rounds_as_torch(probe, mode, values):
    run = probe.run(mode, values)
    if FORMATS[mode].itemsize == 1:  # CUDA's constructors saturate.
        values = values.clamp(torch.finfo(FORMATS[mode]).min, torch.finfo(FORMATS[mode]).max)
    expected = values.to(FORMATS[mode]).float()
    torch.testing.assert_close(run.outputs["Y"], expected, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(
        run.outputs["Y"].signbit() | values.isnan(), expected.signbit() | values.isnan()
    )
    assert run.scratch_bytes == 4 * len(values)


@pytest.mark.long
@pytest.mark.parametrize("mode", FORMATS)
def test_every_narrow_value_and_every_tie_rounds_to_nearest_even(open_probe, mode):
    bits = torch.int8 if FORMATS[mode].itemsize == 1 else torch.int16
    patterns = torch.arange(torch.iinfo(bits).min, torch.iinfo(bits).max + 1).to(bits)
    exact = patterns.view(FORMATS[mode]).double()
    ties = ((exact[1:] + exact[:-1]) / 2).float()
    beside = ties.nextafter(torch.tensor(0.0))
    assert_rounds_as_torch(open_probe("plan.cu"), mode, torch.cat([exact.float(), ties, beside]))


@settings(max_examples=30)
@given(st.sampled_from(list(FORMATS)), st.lists(st.floats(width=32), min_size=1, max_size=200))
def test_any_float_rounds_as_in_torch(open_probe, mode, values):
    assert_rounds_as_torch(open_probe("plan.cu"), mode, torch.tensor(values))
