"""The layout of a call's buffers, in host memory that stands in for the card's."""

import pytest
import torch

from judge.challenge.call import Call, bytes_of, rounded_to, torch_type
from judge.challenge.signature import ElementType, Role, Signature, TensorParameter
from judge.records.errors import Stop
from judge.runner.gpu.buffers import Buffers, buffer_sizes, span

LENGTH = 3
FLOATS = [element for element in ElementType if element.floating]


def laid_out(element, role=Role.OUT):
    """The buffers, and a function from a tensor's name and an index to that element's memory."""
    tensors = (
        TensorParameter("x", element, Role.IN, None),
        TensorParameter("other", ElementType.INT8, Role.OUT, None),
        TensorParameter("y", element, role, None),
    )
    contents = {"x": torch.ones(LENGTH).to(torch_type(element))}
    call = Call(Signature(tensors), {}, {t.name: (LENGTH,) for t in tensors}, contents)
    memory = torch.empty(span(buffer_sizes(call, {})), dtype=torch.uint8)
    buffers = Buffers(memory, call, {})
    buffers.poison()
    buffers.write_inputs()

    def at(name, index):
        start = buffers.places[name][0] + index * element.size
        return memory[start : start + element.size]

    return buffers, at


@pytest.mark.parametrize("element", FLOATS)
def test_a_stray_read_is_nan(element):
    buffers, at = laid_out(element, Role.INOUT)
    for name in "xy":
        for index in (-1000, -2, -1, LENGTH, LENGTH + 1, 1000):
            assert at(name, index).view(torch_type(element)).double().isnan()
    buffers.verify()


@pytest.mark.parametrize("element", ElementType)
@pytest.mark.parametrize("index", [-1, LENGTH, LENGTH + 1])
def test_a_stray_copy_shows(element, index):
    buffers, at = laid_out(element)
    at("y", index).copy_(at("x", index))
    with pytest.raises(Stop, match=f"of 'y', at element offset {index} "):
        buffers.verify()


@pytest.mark.parametrize("element", FLOATS)
def test_a_stray_write_of_the_cards_nan_shows(element):
    buffers, at = laid_out(element, Role.INOUT)
    at("y", LENGTH).fill_(0xFF)[-1] = 0x7F
    with pytest.raises(Stop, match="past the end of 'y'"):
        buffers.verify()


@pytest.mark.parametrize("element", [*FLOATS, ElementType.BOOL])
def test_no_result_looks_like_an_element_that_was_never_written(element):
    buffers, at = laid_out(element)
    at("y", 0).copy_(bytes_of(rounded_to(torch.ones(1), torch_type(element))))
    buffers.copy_outputs()
    written, *unwritten = buffers.outputs["y"].double()
    assert written == 1 and all(value.isnan() or value == 255 for value in unwritten)
