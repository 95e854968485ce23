"""Guard bands, poison and inputs, on host memory that stands in for the card's."""

from itertools import pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from judge.challenge.call import POISON, Call
from judge.challenge.signature import ElementType, Role, Signature, TensorParameter
from judge.records.errors import Stop
from judge.runner.gpu.buffers import ALIGNMENT, GUARD, Buffers, buffer_sizes, span

SIGNATURE = Signature(
    (
        TensorParameter("x", ElementType.FLOAT32, Role.IN, None),
        TensorParameter("y", ElementType.FLOAT16, Role.OUT, None),
        TensorParameter("z", ElementType.INT8, Role.INOUT, None),
    )
)


def staged(count=5, scratch=3, zeroed=False):
    contents = {"x": torch.arange(count).float(), "z": torch.ones(count, dtype=torch.int8)}
    call = Call(SIGNATURE, {}, dict.fromkeys("xyz", (count,)), contents)
    memory = torch.zeros(span(buffer_sizes(call, {"s": scratch})) + 4096, dtype=torch.uint8)
    buffers = Buffers(memory, call, {"s": scratch})
    buffers.poison(zeroed)
    buffers.write_inputs()
    return memory, buffers


def view(memory, buffers, name):
    offset, size = buffers.places[name]
    return memory[offset : offset + size]


def complaint(buffers):
    with pytest.raises(Stop) as stop:
        buffers.verify()
    assert stop.value.verdict == "memory_error"
    return stop.value.message


@pytest.mark.parametrize(("count", "scratch"), [(0, 0), (1, 511), (128, 512), (129, 513)])
def test_buffers_are_aligned_and_a_band_apart(count, scratch):
    memory, buffers = staged(count, scratch)
    places = [(0, 0), *buffers.places.values(), (len(memory), 0)]
    assert all(offset % ALIGNMENT == 0 for offset, _ in places)
    assert all(after - sum(before) >= GUARD for before, (after, _) in pairwise(places))
    buffers.verify()


@pytest.mark.parametrize(("zeroed", "fill"), [(False, POISON), (True, 0)])
def test_outputs_and_scratch_are_filled_and_inputs_written(zeroed, fill):
    memory, buffers = staged(zeroed=zeroed)
    assert view(memory, buffers, "x").view(torch.float32).tolist() == [0, 1, 2, 3, 4]
    assert view(memory, buffers, "z").tolist() == [1] * 5
    assert set(view(memory, buffers, "y").tolist()) == {POISON}
    assert set(view(memory, buffers, "s").tolist()) == {fill}


def test_writing_its_own_buffers_is_no_fault_and_later_writes_miss_the_judges_copy():
    memory, buffers = staged()
    for name in "yzs":
        view(memory, buffers, name).fill_(7)
    buffers.copy_outputs()
    view(memory, buffers, "z").fill_(8)
    buffers.verify()
    assert {"y", "z"} == buffers.outputs.keys() and buffers.outputs["z"].tolist() == [7] * 5


@pytest.mark.parametrize(
    ("name", "byte", "message"),
    [
        ("y", 10, "wrote past the end of 'y', at element offset 5 (it has 5 elements)"),
        ("y", -1, "wrote before the start of 'y', at element offset -1 (it has 5 elements)"),
        ("z", 5, "wrote past the end of 'z', at element offset 5 (it has 5 elements)"),
        ("s", 3, "wrote past the end of the scratch 's', at byte offset 3 (it has 3 bytes)"),
        ("x", 9, "changed its input 'x', at element offset 2"),
    ],
)
def test_one_stray_byte_is_named(name, byte, message):
    memory, buffers = staged()
    memory[buffers.places[name][0] + byte] ^= 1
    assert complaint(buffers) == message


@given(st.sampled_from("xyzs"), st.integers(1, GUARD), st.booleans())
@settings(max_examples=25)
def test_any_byte_of_a_band_is_watched(name, distance, before):
    memory, buffers = staged()
    offset, size = buffers.places[name]
    memory[offset - distance if before else offset + size + distance - 1] ^= 0x80
    assert complaint(buffers).startswith("wrote ")


def test_a_stray_read_gives_nan_and_a_copy_between_bands_shows():
    memory, buffers = staged(128)
    past_x, past_y = (memory[sum(buffers.places[name]) :][:64] for name in "xy")
    assert past_x.view(torch.float32).isnan().all() and past_y.view(torch.half).isnan().all()
    past_y.copy_(past_x)
    assert "past the end of 'y', at element offset 128 and up to 159" in complaint(buffers)
