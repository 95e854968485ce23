"""A call's tensors in one stretch of memory, with a guard band before and after each."""

import numpy as np
import torch

from judge.challenge.call import POISON, Call, bytes_of
from judge.challenge.signature import Role, TensorParameter
from judge.forms.messages import Places

GUARD = 64 << 10
_GUARD_BYTE = 0xFB
_ALIGNMENT = 256


class SharedTensors:
    def __init__(self, call: Call) -> None:
        self._call = call
        self.places: Places = {}
        end = GUARD
        for tensor in call.signature.tensors:
            self.places[tensor.name] = end, call.byte_size(tensor)
            end += -(-call.byte_size(tensor) // _ALIGNMENT) * _ALIGNMENT + GUARD
        self.content = bytearray([_GUARD_BYTE]) * end
        self._now = np.frombuffer(self.content, np.uint8)
        for name in self.places:
            given = call.contents.get(name)
            self._now[self._span(name)] = POISON if given is None else bytes_of(given).numpy()
        self._before = self._now.copy()

    def outputs(self) -> dict[str, torch.Tensor]:
        return {
            t.name: self._call.output(t, torch.from_numpy(self._now[self._span(t.name)]).clone())
            for t in self._call.signature.outputs
        }

    def damage(self) -> tuple[str, str] | None:
        """The tensor in or beside which a byte has changed that must not, and how to say so."""
        changed = self._now != self._before
        for tensor in self._call.signature.tensors:
            if tensor.role is not Role.IN:
                changed[self._span(tensor.name)] = False
        if not changed.any():
            return None
        first = int(changed.argmax())

        def distance(tensor: TensorParameter) -> int:
            span = self._span(tensor.name)
            return max(span.start - first, first - span.stop + 1)

        tensor = min(self._call.signature.tensors, key=distance)
        name, (start, size) = tensor.name, self.places[tensor.name]
        where = f"'{name}', at element offset {(first - start) // tensor.type.size}"
        if distance(tensor) <= 0:
            return name, f"changed its input {where}"
        side = "before the start" if first < start else "past the end"
        return name, f"wrote {side} of {where} (it has {size // tensor.type.size} elements)"

    def _span(self, name: str) -> slice:
        start, size = self.places[name]
        return slice(start, start + size)
