import platform

import pytest
import torch

from judge.records.errors import OverWorkLimit, Stop
from judge.runner.cpu import process, runner
from judge.runner.cpu.schedules import BACKWARDS
from judge.runner.interface import PLAIN, Memory

FAULTS = {
    "memory_error": {
        "read_past_input": "thread 63 of block 0 reads 4 bytes at offset 1024 of 'X'",
        "write_before_output": "thread 0 of block 0 writes 4 bytes at offset -4 of 'Y'",
        "past_static_shared": "at offset 1024 of shared 'tile', which has 1024 bytes",
        "past_dynamic_shared": "at offset 128 of dynamic shared memory, which has 128 bytes",
        "past_variable": "at offset 400 of 'variable', which has 400 bytes",
        "past_local_array": "uses the index 4 in an array of type 'float [4]'",
        "through_local_pointer": "past the end of a local array",
        "in_called_function": "at offset 1024 of 'X'",
        "after_free": "which has been freed",
        "host_pointer": "which is not device memory",
        "misaligned_load": "needs a multiple of 16 bytes, and is at offset 8 of 'X'",
        "misaligned_reference": "needs a multiple of 16 bytes, and is at offset 4 of 'X'",
        "misaligned_ldg": "needs a multiple of 8 bytes, and is at offset 4 of 'X'",
        "misaligned_shared_store": "multiple of 8 bytes, and is at offset 4 of shared 'tile'",
        "long_memset": "host code writes 1028 bytes at offset 0 of 'Y'",
        "changed_input": "changed its input 'X', at element offset 9",
        "variable_as_argument": "writes 'variable' by an address that host code took",
    },
    "runtime_error": {
        "variable_to_memset": "is given 'variable' by an address that host code took",
        "too_many_threads": "its block has 2048 threads",
        "over_launch_bounds": "the most is 128, by its __launch_bounds__",
        "grid_too_tall": "grid.y is 65536",
        "empty_grid": "grid.x is 0",
        "no_opt_in": "49153 bytes of dynamic shared memory beside 0 static, and may have 49152",
        "static_and_dynamic": "beside 1024 static, and may have 48128",
        "opt_in_too_large": "the most is 232448",
        "freed_twice": "not a live allocation",
        "failed_assertion": "thread 40 of block 0 failed the assertion `t < 40`",
        "trapped": "called __trap()",
        "exits": "called exit(0)",
        "aborts": "aborted",
        "host_reads_device": "host code reads 'X', which is device memory",
    },
    "memory_limit": {"too_much_scratch": "to 600 MiB; the limit is 512 MiB"},
    "time_limit": {
        "shuffle_against_barrier": "can never complete: thread 0 of block 0 names lane 8",
        "masks_disagree": "that lane waits with the mask 0x00000007",
        "long_sleep": "sleeps for longer than the time limit of 2 s",
        "waits_on_clock": "waits on the clock for longer than the time limit",
        "host_waits_on_clock": "host code waits on the clock for longer than the time limit",
    },
    "needs_gpu": {
        "grid_barrier": "blocks wait for each other",
        "works_for_a_minute": "keeps working and reading a clock",
        "after_wide_shift": "shifts an integer by its whole width or more, which gives another",
        "divides_by_zero": "divides an integer by zero",
    },
}


@pytest.fixture
def probe(open_probe):
    return open_probe("faults.cu")


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr(runner, "STEP_LIMIT", 20_000_000)
    monkeypatch.setattr(runner, "OVERRUNS", 100)


@pytest.mark.parametrize(
    ("verdict", "mode"), [(verdict, mode) for verdict in FAULTS for mode in FAULTS[verdict]]
)
def test_fault_is_named_with_its_line(probe, verdict, mode):
    if mode == "divides_by_zero" and platform.machine() != "x86_64":
        pytest.skip("only x86-64 traps on it")
    with pytest.raises(Stop) as stopped:
        probe.run(mode)
    assert stopped.value.verdict == verdict
    assert FAULTS[verdict][mode] in stopped.value.message
    assert f"{probe.line(mode)}:" in f"{stopped.value.message}:".replace(" ", ":")


def test_both_sides_of_a_deadlock_are_named(probe):
    with pytest.raises(Stop, match=f"waits at the barrier at {probe.line('the barrier')}$"):
        probe.run("shuffle_against_barrier")


def test_freed_memory_is_named_by_where_it_was_allocated(probe):
    with pytest.raises(Stop, match=f"the allocation from {probe.line('the allocation')},"):
        probe.run("after_free")


def test_host_memory_is_limited(probe):
    with pytest.raises(Stop, match="limit of 128 MiB of host memory") as stopped:
        probe.run("too_much_host_memory")
    assert stopped.value.verdict == "memory_limit"


def test_device_memory_does_not_count_as_host_memory(probe):
    assert probe.run("large_scratch").scratch_bytes >> 20 == 480


@pytest.mark.parametrize(
    "mode", ["endless_kernel", "endless_barriers", "endless_host", "unanswered_wait"]
)
def test_endless_loop_runs_out_of_steps_and_the_runner_goes_on(probe, few_steps, mode):
    with pytest.raises(
        OverWorkLimit, match=f"{probe.line(mode)} after .* 20,000,000 steps"
    ) as overrun:
        probe.run(mode)
    assert overrun.value.stuck
    assert probe.run("none").cost > 0


def test_printing_takes_steps(probe, few_steps):
    with pytest.raises(OverWorkLimit):
        probe.run("endless_printing")
    assert "again\nagain\n" in probe.runner.printed


@pytest.mark.parametrize(
    "mode", ["wide_grid", "many_launches", "host_fills", "one_block_fills", "all_wait_on_clock"]
)
def test_much_work_is_not_taken_for_an_endless_loop(probe, few_steps, mode):
    with pytest.raises(OverWorkLimit) as overrun:
        probe.run(mode)
    assert not overrun.value.stuck


def test_a_call_that_ends_in_the_plain_order_only_decides_nothing(probe, few_steps):
    first = probe.run("ends_in_order")
    with pytest.raises(Stop, match=f"plain order.*{probe.line('ends_in_order')} ") as stopped:
        for schedule in probe.runner.repeats(first, failed=False):
            probe.run("ends_in_order", schedule=schedule)
    assert stopped.value.verdict == "needs_gpu"


def test_after_some_overruns_only_a_smaller_call_gets_all_the_steps(probe, few_steps, monkeypatch):
    monkeypatch.setattr(runner, "OVERRUNS", 1)
    for size, steps in ((100, "20,000,000"), (101, "2,000,000"), (99, "20,000,000")):
        with pytest.raises(OverWorkLimit, match=f"of {steps} steps"):
            probe.run("endless_kernel", torch.zeros(size))


def test_the_wall_clock_never_blames_the_submission(probe, monkeypatch):
    monkeypatch.setattr(process, "BACKSTOP_SECONDS", 0.02)
    with pytest.raises(Stop, match="still running") as stopped:
        probe.run("endless_barriers", torch.zeros(1))
    assert stopped.value.verdict == "needs_gpu"


def test_an_input_that_is_put_back_has_not_changed(probe):
    assert probe.run("restored_input").outputs["Y"].isnan().all()


def test_shared_memory_scratch_and_outputs_start_poisoned_or_zeroed(probe):
    assert probe.run("poison").outputs["Y"].isnan().all()
    for kind, zeros in ((Memory.SHARED, [0, 1]), (Memory.SCRATCH, [2])):
        outputs = probe.run("poison", zeroed=kind).outputs["Y"]
        assert (outputs == 0).nonzero().flatten().tolist() == zeros


def test_local_arrays_start_poisoned_or_zeroed(probe):
    assert probe.run("unset_local").outputs["Y"].isnan().all()
    assert probe.run("unset_local", zeroed=Memory.LOCAL).outputs["Y"][:64].tolist() == [1] * 64


@pytest.mark.parametrize("schedule", [PLAIN, BACKWARDS])
def test_a_result_computed_from_poison_is_the_cards_nan(probe, schedule):
    output = probe.run("computed_from_poison", schedule=schedule).outputs["Y"]
    assert output.view(torch.int32).tolist() == [0x7FFFFFFF] * 64 + [-1] * 192


@pytest.mark.parametrize("mode", ["wide_shift", "large_float"])
def test_what_the_card_computes_otherwise_puts_only_that_run_in_doubt(probe, mode):
    assert probe.run(mode).doubt.startswith(f"{probe.line(mode)}: thread 0 of block 0 ")
    assert not probe.run("none").doubt
