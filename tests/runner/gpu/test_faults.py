"""What a child reports and what the driver counts, as verdicts. The driver is played here."""

from types import SimpleNamespace

import pytest
import torch

from judge.challenge.manifest import MIB
from judge.forms.messages import Fault, Reply
from judge.records.errors import Stop
from judge.runner.gpu.faults import KernelFault, raise_fault
from judge.runner.gpu.usage import DRIVER_MEMORY, MemoryAccount

LIMIT = 1024 * MIB


@pytest.fixture
def held():
    """By process. 1 is the judge; the child starts with a context of its own."""
    return {1: 9000 * MIB, 2: 400 * MIB}


@pytest.fixture
def memory(held):
    usage = SimpleNamespace(by_process=held.copy)
    memory = MemoryAccount(usage, lambda: [pid for pid in held if 1 < pid < 9], LIMIT, 10 * MIB)
    memory.own_bytes = memory.held()
    return memory


def stop_for(reply, memory):
    with pytest.raises(Stop) as stop:
        raise_fault(reply, memory)
    return stop.value


@pytest.mark.parametrize(
    ("fault", "status", "verdict"),
    [
        (Fault.LOAD, 0, "runtime_error"),
        (Fault.LAUNCH, 701, "runtime_error"),
        (Fault.LAUNCH, 700, "runtime_error"),
        (Fault.GUARD, 0, "memory_error"),
        *((Fault.DEVICE, address_fault, "memory_error") for address_fault in (700, 716, 717)),
        *((Fault.DEVICE, other, "runtime_error") for other in (710, 714, 715, 719, -1)),
    ],
)
def test_each_fault_gets_its_verdict(memory, fault, status, verdict):
    stop = stop_for(Reply(fault=fault, status=status, detail="why" + "." * 9999), memory)
    assert stop.verdict == verdict and "why" in stop.message and len(stop.message) < 1100
    assert isinstance(stop, KernelFault) == (fault is Fault.DEVICE)


def test_only_a_reply_without_a_fault_goes_through(memory, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (LIMIT, LIMIT))
    raise_fault(Reply(status=700, detail="accepted"), memory)
    for fault in set(Fault) - {Fault.NONE}:
        assert stop_for(Reply(fault=fault), memory).verdict.exit_code == 1


def test_a_refused_allocation_counts_the_static_arrays(memory):
    stop = stop_for(Reply(fault=Fault.OVER_LIMIT, peak_bytes=1020 * MIB), memory)
    assert stop.verdict == "memory_limit" and "1,030 MiB" in stop.message


@pytest.mark.parametrize(
    ("taken", "free", "verdict"),
    [(0, 1023, "judge_error"), (0, 1024, "memory_limit"), (1000, 24, "memory_limit")],
)
def test_a_full_card_is_not_taken_on_the_childs_word(
    memory, held, monkeypatch, taken, free, verdict
):
    held[2] += taken * MIB
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free * MIB, 0))
    assert stop_for(Reply(fault=Fault.CARD_FULL), memory).verdict == verdict


def test_the_drivers_count_covers_scratch_and_new_processes_but_no_stranger(memory, held):
    held |= {2: held[2] + DRIVER_MEMORY, 3: LIMIT - MIB, 9: 5 * LIMIT}
    memory.check(scratch_bytes=MIB)
    del held[3]  # Giving it back does not undo the peak.
    with pytest.raises(Stop, match="the limit is 1,024 MiB"):
        memory.check(scratch_bytes=MIB + 1)


def test_the_peak_is_the_exact_count_unless_the_driver_saw_much_more(memory, held):
    held[2] += 30 * MIB + DRIVER_MEMORY
    memory.check(0)
    assert memory.peak(scratch_bytes=5 * MIB, allocated_bytes=20 * MIB) == 35 * MIB
    assert memory.peak(scratch_bytes=0, allocated_bytes=0) == 30 * MIB + DRIVER_MEMORY


def test_a_slow_driver_is_asked_less_often_during_a_call_but_always_after_it(held, monkeypatch):
    now = [0.0]

    def slowly():
        now[0] += 0.05
        return held.copy()

    monkeypatch.setattr("judge.runner.gpu.usage.time", SimpleNamespace(monotonic=lambda: now[0]))
    memory = MemoryAccount(SimpleNamespace(by_process=slowly), lambda: [2], LIMIT, 0)
    memory.own_bytes = memory.held()
    held[2] += 2 * LIMIT
    memory.watch(0)
    with pytest.raises(Stop):
        memory.check(0)
    now[0] += 0.5
    with pytest.raises(Stop):
        memory.watch(0)
