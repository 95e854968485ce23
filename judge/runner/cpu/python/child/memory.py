"""Knows every tensor's storage, so that each access of a kernel can be held against its own."""

import sys
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from judge.challenge.signature import POISON
from judge.forms.messages import Fault
from judge.forms.python.blame import current_line
from judge.records.text import byte_size
from judge.runner.cpu.python.child.meter import Meter

_TAG_SHIFT = 48
"""A pointer that a kernel is given has a tag above its address, which says whose it is. So an
overrun shows even if it lands in another tensor."""
_TAGS = 2**15 - 1
_ADDRESS = np.uint64(2**_TAG_SHIFT - 1)
_SEVERAL = -1


@dataclass
class Region:
    start: int
    size: int
    name: str = ""
    is_input: bool = False
    readers: np.ndarray | None = field(default=None, repr=False)
    writers: np.ndarray | None = field(default=None, repr=False)
    """By byte: the program of this launch that has used the element there, counted from 1."""

    @property
    def end(self) -> int:
        return self.start + self.size

    @property
    def title(self) -> str:
        return f"'{self.name}'" if self.name else "a tensor of its own"


class Memory:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._lent: dict[int, Region] = {}
        self._own: dict[int, Region] = {}
        self._tagged: dict[int, Region] = {}
        self._marked: list[Region] = []
        self._tag = self._held = self.allowance = self.program = 0
        self.begin({}, (), zeroed=False)

    def begin(
        self, tensors: Mapping[str, torch.Tensor], inputs: Sequence[str], zeroed: bool
    ) -> None:
        self._lent = {
            tensor.data_ptr(): Region(tensor.data_ptr(), tensor.nbytes, name, name in inputs)
            for name, tensor in tensors.items()
        }
        self._versions = {name: (tensors[name], tensors[name]._version) for name in inputs}
        self._fill = 0 if zeroed else POISON
        self.peak = self._held
        self.conflict_line: int | None = None
        self.input_writes: dict[str, int] = {}

    def track(self, tensor: torch.Tensor) -> Region:
        """Counts its storage against the allowance for as long as that lives."""
        storage = tensor.untyped_storage()
        start, size = storage.data_ptr(), storage.nbytes()
        known = self._lent.get(start) or self._own.get(start)
        if known and (known.name or known.size == size):
            return known
        if known:  # torch has resized a storage, and given its address to this one.
            self._forget(known)
        region = self._own[start] = Region(start, size)
        weakref.finalize(storage, self._forget, region)
        self._held += size
        self.peak = max(self.peak, self._held)
        if self._held > self.allowance:
            self._meter.fail(Fault.OVER_LIMIT, f"its tensors take {byte_size(self._held)}")
        return region

    def _forget(self, region: Region) -> None:
        if self._own.get(region.start) is region:
            self._held -= self._own.pop(region.start).size

    def poison(self, tensor: torch.Tensor) -> None:
        torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).fill_(self._fill)

    def notice_writes(self) -> None:
        """After an operation of torch."""
        for name, (tensor, version) in self._versions.items():
            if name not in self.input_writes and tensor._version != version:
                self.input_writes[name] = current_line(sys._getframe())

    def begin_launch(self) -> None:
        self._tagged.clear()
        while self._marked:
            region = self._marked.pop()
            region.readers = region.writers = None

    def pointer(self, tensor: torch.Tensor) -> int:
        self._tag = self._tag % _TAGS + 1
        self._tagged[self._tag] = self.track(tensor)
        return tensor.data_ptr() + (self._tag << _TAG_SHIFT)

    def access(
        self, pointers: np.ndarray, mask: np.ndarray, width: int, verb: str, plain: bool = True
    ) -> np.ndarray:
        """The true addresses. Halts the call if one that is not masked is outside its tensor."""
        used = (
            pointers[mask]
            if pointers.shape == mask.shape
            else np.extract(*np.broadcast_arrays(mask, pointers))
        )
        self._meter.operation(4 * pointers.size)
        while used.size:
            tag, low = divmod(int(used.min()), 2**_TAG_SHIFT)
            region = self._tagged.get(tag) or self._holding(low)
            offsets = (used - np.uint64(region.start + (tag << _TAG_SHIFT))).view(np.int64)
            if low < region.start or offsets.max() > region.size - width:
                # Lanes may point into several tensors, as those read from a table of pointers do.
                others = offsets >= (2**_TAG_SHIFT // 2 if tag in self._tagged else region.size)
                offsets, used = offsets[~others], used[others]
                if not offsets.size or low < region.start or offsets.max() > region.size - width:
                    self._stray(
                        region, offsets if offsets.size else low - region.start, width, verb
                    )
            else:
                used = used[:0]
            if low % width:
                self._meter.fail(Fault.GUARD, f"{verb} a misaligned address in {region.title}")
            if verb != "read" and region.is_input:
                self.input_writes.setdefault(region.name, current_line(sys._getframe()))
            elif plain and not region.is_input and self.conflict_line is None:
                self._mark(region, offsets, verb != "read")
        return pointers & _ADDRESS

    def _holding(self, address: int) -> Region:
        """Or else the nearest."""
        regions = (*self._lent.values(), *self._own.values())
        nowhere = Region(0, 0)
        return min(
            regions, key=lambda r: max(r.start - address, address - r.end + 1), default=nowhere
        )

    def _stray(self, region: Region, offsets: np.ndarray | int, width: int, verb: str) -> None:
        every = np.atleast_1d(offsets)
        offset = int(every[(every < 0) | (every > region.size - width)][0])
        side = "before the start" if offset < 0 else "past the end"
        where = f"at element offset {offset // width} (it has {region.size // width} elements)"
        self._meter.fail(Fault.GUARD, f"{verb} {side} of {region.title}, {where}")

    def _mark(self, region: Region, offsets: np.ndarray, writes: bool) -> None:
        if region.readers is None or region.writers is None:
            region.readers, region.writers = np.zeros((2, region.size), np.int32)
            self._marked.append(region)
        for users in (region.writers, region.readers)[: 1 + writes]:
            if ((earlier := users[offsets]) != 0).any(where=earlier != self.program):
                self.conflict_line = current_line(sys._getframe())
        if writes:
            region.writers[offsets] = self.program
        else:
            alone = np.isin(region.readers[offsets], (0, self.program))
            region.readers[offsets] = np.where(alone, self.program, _SEVERAL)
