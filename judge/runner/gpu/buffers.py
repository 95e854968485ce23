"""A call's buffers, in device memory that the judge owns and lends to the child.

The judge itself writes the inputs, the poison and the guard bands, and reads them back, so no
check of them rests on the child's word, and nothing passes through the host.
"""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import torch

from judge.challenge.call import COMPARED_AT_ONCE, POISON, Call, bytes_of, same_bytes
from judge.challenge.signature import Role, TensorParameter
from judge.forms.cuda import driver
from judge.forms.cuda.driver import GRANULE, SHAREABLE, checked, cuda
from judge.records.errors import Stop
from judge.records.verdict import Verdict

GUARD = 2**20
ALIGNMENT = 512
"""As cudaMalloc's."""
_JOINED_BYTES = 4 * GUARD
"""Regions up to this size are compared all at once: a launch costs more than copying them."""


class Arena:
    def __init__(self, size: int) -> None:
        self.size, ordinal = _round_up(size, GRANULE), torch.cuda.current_device()
        properties = cuda.CUmemAllocationProp()
        properties.type = cuda.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location = driver.location(ordinal)
        properties.requestedHandleTypes = SHAREABLE
        handle = checked(cuda.cuMemCreate(self.size, properties, 0))
        try:
            self._mapping = driver.Mapping(handle, self.size, ordinal)
            self.fd = int(checked(cuda.cuMemExportToShareableHandle(handle, SHAREABLE, 0)))
        finally:
            cuda.cuMemRelease(handle)
        os.set_inheritable(self.fd, False)
        self.bytes = torch.as_tensor(self._mapping, device=f"cuda:{ordinal}")
        # The driver may hand back pages that this process last used for an expected value.
        self.bytes.fill_(POISON)

    def close(self) -> None:
        cuda.cuCtxSynchronize()
        os.close(self.fd)
        self._mapping.close()


@dataclass(frozen=True)
class Buffer:
    name: str
    offset: int
    size: int
    tensor: TensorParameter | None
    """None for scratch."""
    lent: torch.Tensor
    """Its bytes."""

    @property
    def end(self) -> int:
        return self.offset + self.size


def buffer_sizes(call: Call, scratch: Mapping[str, int]) -> dict[str, int]:
    tensors = call.signature.tensors
    return {t.name: call.byte_size(t) for t in tensors} | dict(scratch)


def span(sizes: Mapping[str, int]) -> int:
    return GUARD + sum(_round_up(size, ALIGNMENT) + GUARD for size in sizes.values())


def packed(sizes: Mapping[str, int]) -> dict[str, tuple[int, int]]:
    """Places within the first `span` bytes, for a call that nothing checks."""
    offsets = accumulate(
        (_round_up(size, ALIGNMENT) + GUARD for size in sizes.values()), initial=GUARD
    )
    return {name: (offset, sizes[name]) for name, offset in zip(sizes, offsets, strict=False)}


class _Region(NamedTuple):
    """Memory that a call must leave as it is."""

    start: int
    lent: torch.Tensor
    original: torch.Tensor


class Buffers:
    """Laid out at the arena's end, with a guard band before and after each."""

    def __init__(self, memory: torch.Tensor, call: Call, scratch: Mapping[str, int]) -> None:
        self._memory = memory
        self._call = call
        sizes = buffer_sizes(call, scratch)
        tensors = {tensor.name: tensor for tensor in call.signature.tensors}
        start = len(memory) - span(sizes)
        self._buffers: list[Buffer] = []
        self._guards: list[_Region] = []
        for name, size in sizes.items():
            offset = _round_up(start, ALIGNMENT) + GUARD
            lent = memory[offset : offset + size]
            self._buffers.append(Buffer(name, offset, size, tensors.get(name), lent))
            self._add_guard(start, offset, self._buffers[-2:])
            start = offset + size
        self._add_guard(start, len(memory), self._buffers[-1:])
        # Made now, so that no clock sees an allocation.
        self._copies = [
            (buffer, torch.empty_like(buffer.lent))
            for buffer in self._buffers
            if buffer.tensor and buffer.tensor.role is not Role.IN
        ]
        self._originals = [
            (buffer, bytes_of(call.contents[buffer.name]))
            for buffer in self._buffers
            if buffer.name in call.contents
        ]

    def _add_guard(self, start: int, end: int, beside: list[Buffer]) -> None:
        """Each half of the band suits the buffer that it touches."""
        words = tuple(_guard_word(buffer.tensor, len(self._guards)) for buffer in beside)
        pattern = _band(words, self._memory.device)[start % 2 : start % 2 + end - start]
        self._guards.append(_Region(start, self._memory[start:end], pattern))

    @property
    def places(self) -> dict[str, tuple[int, int]]:
        return {buffer.name: (buffer.offset, buffer.size) for buffer in self._buffers}

    def poison(self, zeroed_scratch: bool = False) -> None:
        for guard in self._guards:
            guard.lent.copy_(guard.original)
        for buffer in self._buffers:
            buffer.lent.fill_(0 if zeroed_scratch and not buffer.tensor else POISON)

    def write_inputs(self) -> None:
        for buffer, original in self._originals:
            buffer.lent.copy_(original)

    def copy_outputs(self) -> None:
        for buffer, own in self._copies:
            own.copy_(buffer.lent)

    @property
    def outputs(self) -> dict[str, torch.Tensor]:
        """As `copy_outputs` found them."""
        return {b.name: self._call.output(b.tensor, own) for b, own in self._copies if b.tensor}

    def verify(self) -> None:
        """Raises Stop if a guard band or an input has changed."""
        regions = self._guards + [
            _Region(buffer.offset, buffer.lent, original)
            for buffer, original in self._originals
            if buffer.tensor and buffer.tensor.role is Role.IN
        ]
        small = [region for region in regions if region.lent.numel() <= _JOINED_BYTES]
        pairs = [(r.lent, r.original) for r in regions if r.lent.numel() > _JOINED_BYTES]
        pairs.append((torch.cat([r.lent for r in small]), torch.cat([r.original for r in small])))
        if not all(same_bytes(*pair) for pair in pairs):
            changed = next(filter(None, map(_changed_span, regions)), None)
            # A submission's own thread or process may have put it back since.
            message = self._describe(*changed) if changed else "wrote outside its buffers"
            raise Stop(Verdict.MEMORY_ERROR, message)

    def _describe(self, first: int, last: int) -> str:
        buffer = min(self._buffers, key=lambda b: max(b.offset - last, first - b.end + 1))
        unit, width = ("element", buffer.tensor.type.size) if buffer.tensor else ("byte", 1)
        low, high = ((offset - buffer.offset) // width for offset in (first, last))
        where = f"at {unit} offset {low}" + (f" and up to {high}" if high != low else "")
        if buffer.offset <= first < buffer.end:
            return f"changed its input '{buffer.name}', {where}"
        side = "before the start" if first < buffer.offset else "past the end"
        name = f"'{buffer.name}'" if buffer.tensor else f"the scratch '{buffer.name}'"
        return f"wrote {side} of {name}, {where} (it has {buffer.size // width} {unit}s)"


def _changed_span(region: _Region) -> tuple[int, int] | None:
    """The offsets of the first and the last byte that have changed."""
    ends = []
    for start in range(0, len(region.lent), COMPARED_AT_ONCE):
        piece = slice(start, start + COMPARED_AT_ONCE)
        if len(changes := (region.lent[piece] != region.original[piece]).nonzero()):
            ends += [region.start + start + int(changes[end]) for end in (0, -1)]
    return (ends[0], ends[-1]) if ends else None


@functools.cache
def _band(words: tuple[bytes, ...], device: torch.device) -> torch.Tensor:
    """As long as any band, and in equal parts of each word."""
    count = (GUARD + 2 * ALIGNMENT) // 2 // len(words)
    pattern = bytearray(b"".join(word * count for word in words))
    return torch.frombuffer(pattern, dtype=torch.uint8).to(device)


def _guard_word(tensor: TensorParameter | None, band: int) -> bytes:
    """The two bytes that repeat beside a tensor.

    They are NaN, so that a stray read shows, but not the NaN that arithmetic yields, so that a
    stray write of its result shows. They differ from band to band, so that a stray copy shows too.
    """
    own = 0xF9 + band % 6
    if tensor is None or tensor.type.size > 1:
        return bytes([own, 0x7F])  # NaN as half, bfloat16, float and double.
    if not tensor.type.floating:
        return bytes([own, own])
    # e4m3 has only these two NaNs. The first is what arithmetic yields, so it lies beside inputs.
    return b"\x7f\x7f" if tensor.role is Role.IN else b"\xff\xff"


def _round_up(size: int, phase: int) -> int:
    return -(-size // phase) * phase
