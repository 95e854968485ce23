"""A call's buffers, in device memory that the judge owns and lends to the child.

The judge itself writes the inputs, the poison and the guard bands, and reads them back, so no
check of them rests on the child's word, and nothing passes through the host.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, compress

import torch

from judge.challenge.call import COMPARED_AT_ONCE, POISON, Call, bytes_of
from judge.challenge.signature import Role, TensorParameter
from judge.forms.cuda import driver
from judge.forms.cuda.driver import GRANULE, SHAREABLE, checked, cuda
from judge.records.errors import Stop
from judge.records.verdict import Verdict

GUARD = 2**20
ALIGNMENT = 512
"""As cudaMalloc's."""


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


class Buffers:
    """Laid out at the arena's end, with a guard band before and after each."""

    def __init__(self, memory: torch.Tensor, call: Call, scratch: Mapping[str, int]) -> None:
        self._memory = memory
        self._call = call
        sizes = buffer_sizes(call, scratch)
        tensors = {tensor.name: tensor for tensor in call.signature.tensors}
        start = len(memory) - span(sizes)
        self._buffers: list[Buffer] = []
        self._guards: list[tuple[int, torch.Tensor]] = []
        for name, size in sizes.items():
            offset = _round_up(start, ALIGNMENT) + GUARD
            self._buffers.append(Buffer(name, offset, size, tensors.get(name)))
            self._add_guard(start, offset, self._buffers[-2:])
            start = offset + size
        self._add_guard(start, len(memory), self._buffers[-1:])
        # Made now, so that no clock sees an allocation.
        self._copies = [
            (buffer, self._bytes(buffer), torch.empty_like(self._bytes(buffer)))
            for buffer in self._buffers
            if buffer.tensor and buffer.tensor.role is not Role.IN
        ]

    def _add_guard(self, start: int, end: int, beside: list[Buffer]) -> None:
        """Each half of the band suits the buffer that it touches."""
        words = torch.empty((end - start) // 2 + 1, dtype=torch.int16, device=self._memory.device)
        for part, buffer in zip(words.chunk(len(beside)), beside, strict=True):
            word = _guard_word(buffer.tensor, len(self._guards))
            part.fill_(int.from_bytes(word, "little", signed=True))
        self._guards.append((start, words.view(torch.uint8)[start % 2 :][: end - start]))

    @property
    def places(self) -> dict[str, tuple[int, int]]:
        return {buffer.name: (buffer.offset, buffer.size) for buffer in self._buffers}

    def poison(self, zeroed_scratch: bool = False) -> None:
        for start, pattern in self._guards:
            self._memory[start : start + len(pattern)].copy_(pattern)
        for buffer in self._buffers:
            self._bytes(buffer).fill_(0 if zeroed_scratch and not buffer.tensor else POISON)

    def write_inputs(self) -> None:
        for buffer in self._buffers:
            if buffer.name in self._call.contents:
                self._bytes(buffer).copy_(self._original(buffer))

    def copy_outputs(self) -> None:
        for _, lent, own in self._copies:
            own.copy_(lent)

    @property
    def outputs(self) -> dict[str, torch.Tensor]:
        """As `copy_outputs` found them."""
        return {b.name: self._call.output(b.tensor, own) for b, _, own in self._copies if b.tensor}

    def verify(self) -> None:
        """Raises Stop if a guard band or an input has changed."""
        inputs = [b for b in self._buffers if b.tensor and b.tensor.role is Role.IN]
        regions = [*self._guards, *((b.offset, self._original(b)) for b in inputs)]
        pieces = [
            (region, start + skipped, old[skipped : skipped + COMPARED_AT_ONCE])
            for region, (start, old) in enumerate(regions)
            for skipped in range(0, len(old), COMPARED_AT_ONCE)
        ]
        flags = torch.stack([self._changes(start, old).any() for _, start, old in pieces]).tolist()
        if changed := list(compress(pieces, flags)):
            alike = [(start, old) for region, start, old in changed if region == changed[0][0]]
            first, last = (
                alike[end][0] + int(self._changes(*alike[end]).nonzero()[end]) for end in (0, -1)
            )
            raise Stop(Verdict.MEMORY_ERROR, self._describe(first, last))

    def _changes(self, start: int, old: torch.Tensor) -> torch.Tensor:
        return self._memory[start : start + len(old)] != old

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

    def _bytes(self, buffer: Buffer) -> torch.Tensor:
        return self._memory[buffer.offset : buffer.end]

    def _original(self, buffer: Buffer) -> torch.Tensor:
        return bytes_of(self._call.contents[buffer.name])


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
