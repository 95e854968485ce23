import pytest
import torch

from judge.records.errors import Stop
from judge.runner.cpu import runner

BARRIER = "A __syncthreads() is missing"
LOCKSTEP = "relies on a warp's lanes moving in lockstep, without __syncwarp()"
BLOCKS = "Blocks share global memory"
ATOMIC = "Threads update one word, so use an atomic"


@pytest.fixture
def probe(open_probe):
    return open_probe("races.cu")


def changing_schedules(probe, mode):
    first = probe.run(mode)
    schedules = probe.runner.repeats(first, failed=False)
    assert schedules
    outputs = [probe.run(mode, schedule=schedule).outputs["Y"] for schedule in schedules]
    return [
        schedule
        for schedule, output in zip(schedules, outputs, strict=True)
        if not torch.allclose(output, first.outputs["Y"], rtol=0, atol=0, equal_nan=True)
    ]


@pytest.mark.parametrize(
    ("mode", "diagnosis", "markers"),
    [
        ("missing_barrier", BARRIER, ["missing_barrier: one", "missing_barrier: other"]),
        ("slot_reused", BARRIER, ["slot_reused: one", "slot_reused: other"]),
        ("half_tile", BARRIER, ["half_tile: one", "half_tile: other"]),
        ("lockstep_reduction", LOCKSTEP, ["lockstep_reduction: one"]),
        ("lockstep_staging", LOCKSTEP, ["lockstep_staging: one", "lockstep_staging: other"]),
        ("shared_scratch", BLOCKS, ["shared_scratch: one"]),
        ("distant_blocks", BLOCKS, ["shared_scratch: one"]),
        ("last_writer", BLOCKS, ["last_writer: one"]),
        ("lanes_update", ATOMIC, ["lanes_update: one"]),
        ("blocks_update", ATOMIC, ["blocks_update: one"]),
    ],
)
def test_race_changes_the_answer_and_is_explained(probe, mode, diagnosis, markers):
    meaning = changing_schedules(probe, mode)[0].meaning
    assert diagnosis in meaning
    assert all(f"{probe.line(marker)} " in meaning for marker in markers)


@pytest.mark.parametrize(
    ("mode", "diagnosis"),
    [("lockstep_index", LOCKSTEP), ("unawaited_index", BARRIER), ("early_index", BARRIER)],
)
def test_a_stray_access_in_some_orders_only_is_a_race(probe, mode, diagnosis):
    with pytest.raises(Stop, match="at offset -4 of 'X'") as stopped:
        changing_schedules(probe, mode)
    assert stopped.value.verdict == "race"
    assert diagnosis in stopped.value.message


def test_a_stray_access_that_an_earlier_call_caused_is_no_race(probe):
    probe.run("second_call")
    with pytest.raises(Stop, match="at offset 1024 of 'X'") as stopped:
        probe.run("second_call")
    assert stopped.value.verdict == "memory_error"


@pytest.mark.parametrize(
    "mode",
    [
        *("barriers_in_place", "synchronised_warp", "same_value"),
        *("float_atomics", "neighbouring_halves", "last_block"),
    ],
)
def test_correct_kernel_gives_one_answer(probe, mode):
    assert changing_schedules(probe, mode) == []


@pytest.mark.parametrize("mode", ["barriers_in_place", "synchronised_warp"])
def test_a_costly_call_without_conflicts_is_not_repeated(probe, mode, monkeypatch):
    monkeypatch.setattr(runner, "QUICK_STEPS", 0)
    assert probe.runner.repeats(probe.run(mode), failed=False) == []


def test_repeats_that_cost_too_much_are_reported_as_skipped(probe):
    first = probe.run("slot_reused")
    costly = runner.CpuRun(first.outputs, 0, runner.REPEAT_STEPS, first.conflicts)
    assert probe.runner.repeats(first, failed=False)
    assert probe.runner.repeats(costly, failed=False) == []
    assert "other schedules" in [skipped.check for skipped in probe.runner.skipped_checks]
