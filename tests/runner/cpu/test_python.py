"""Python submissions. features.py asserts what a card does, so on one these tests check it."""

import pytest
import torch

from judge.records.errors import OverWorkLimit, Stop
from judge.runner.interface import Memory

FEATURES = (
    *("python_constructs", "narrow_types_and_libdevice", "scans_and_reductions", "products"),
    *("autotuning", "naming_the_device", "poison", "raw_addresses"),
)
DEVICES = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu("sm_80"))]


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("device", DEVICES)
def test_a_feature_behaves_as_on_a_card(open_probe, device, feature):
    probe = open_probe("features.py", device)
    run = probe.run(feature)
    assert run.outputs["Y"][0] == 1000 + FEATURES.index(feature)
    if feature == "products":
        assert [f"features.py:{line}" for line in run.tf32_lines] == [probe.line("TF32")]
        assert [(k.name, 8 < k.registers < 256) for k in run.kernels] == [("dot_kernel", True)]


@pytest.mark.parametrize(
    ("mode", "verdict", "marker", "said"),
    [
        ("reads_past_the_end", "memory_error", "load", "read past the end of 'X', at element"),
        ("writes_before_the_start", "memory_error", "store", "start of 'Y', at element offset -2"),
        ("overruns_its_own_tensor", "memory_error", "store", "its own, at element offset 255"),
        ("lands_in_another_tensor", "memory_error", "store", "wrote past the end of 'X'"),
        ("changes_its_input", "memory_error", "", "changed its input 'X', at element offset 1"),
        ("raises", "runtime_error", "", "RuntimeError: shape '[7, -1]' is invalid"),
        ("exits", "runtime_error", "", "it called exit"),
        ("does_not_compile", "compile_error", "", "must be a power of 2"),
        ("imports_what_is_missing", "compile_error", "", "No module named 'no_such_package'"),
        ("has_too_many_programs", "runtime_error", "", "larger than a card's limit"),
        ("takes_too_much_memory", "memory_limit", "", "the limit is 512 MiB"),
        ("loads_cuda", "needs_gpu", "", "it loads libcublas.so"),
        ("makes_a_graph", "needs_gpu", "", "the CPU cannot run this"),
        ("uses_assembly", "needs_gpu", "ptx", "Triton's interpreter cannot run this"),
    ],
)
def test_a_fault_is_named_at_the_users_own_line(open_probe, mode, verdict, marker, said):
    probe = open_probe("faults.py")
    with pytest.raises(Stop) as caught:
        probe.run(mode)
    stop = caught.value
    assert (stop.verdict, stop.message.partition(": ")[0]) == (verdict, probe.line(marker or mode))
    assert said in stop.message
    assert "judge" not in stop.log.replace("the judge has", "") and "site-packages" not in stop.log


def test_a_sleep_is_counted_and_not_waited_for(open_probe):
    probe = open_probe("faults.py")
    with pytest.raises(OverWorkLimit, match=probe.line("sleeps")):
        probe.run("sleeps")


def test_programs_that_share_a_word_are_run_side_by_side(open_probe):
    probe = open_probe("faults.py")
    first = probe.run("races")
    (schedule,) = probe.runner.repeats(first, failed=False)
    assert probe.line("races") in schedule.meaning
    assert (first.outputs["Y"][0], probe.run("races", schedule=schedule).outputs["Y"][0]) == (6, 0)
    features = open_probe("features.py")
    assert features.runner.repeats(features.run("autotuning"), failed=False) == []


def test_a_result_that_is_returned_is_pointed_out(open_probe):
    run = open_probe("faults.py").run("returns_its_result")
    assert run.outputs["Y"].isnan().all() and "output.copy_(result)" in run.notes[0]


def test_empty_memory_holds_zeros_only_when_asked(open_probe):
    probe = open_probe("faults.py")
    zeroed = probe.run("reads_what_is_empty", zeroed=Memory.SCRATCH)
    assert torch.equal(zeroed.outputs["Y"], torch.zeros(256)) and zeroed.scratch_bytes == 1024
    assert probe.run("reads_what_is_empty").outputs["Y"].isnan().all()


def test_what_only_a_card_would_do_is_listed_as_skipped(open_probe):
    probe, checks = open_probe("faults.py"), {"torch.autocast", "torch.compile"}
    assert not checks & {skipped.check for skipped in probe.runner.skipped_checks}
    assert torch.equal(probe.run("leans_on_the_card").outputs["Y"], -torch.arange(256.0))
    assert checks <= {skipped.check for skipped in probe.runner.skipped_checks}
