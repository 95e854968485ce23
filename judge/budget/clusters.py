"""Says in words where in a tensor the marked elements lie."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from judge.budget.boxes import Box, slices
from judge.budget.derive import block_on

_MAX_RANGES = 3
_PERIODS = (2, 4, 8, 16, 32, 64, 128)


class Marks:
    """Marked elements, entered a block at a time. It keeps a flag for each index of each
    dimension."""

    def __init__(self, shape: Sequence[int], device: torch.device) -> None:
        self.count = 0
        self._hits = [torch.zeros(size, dtype=torch.bool, device=device) for size in shape]

    def add(self, box: Box, marked: Tensor) -> None:
        if count := int(marked.count_nonzero()):
            self.count += count
            for dim, (hits, span) in enumerate(zip(self._hits, slices(box), strict=True)):
                hits[span] |= marked.movedim(dim, 0).reshape(marked.shape[dim], -1).any(1)

    def describe(self) -> str:
        """Such as 'rows 96-256', or 'index 3 of dimension 0; the last 2 columns (48-49)'."""
        if self.count == math.prod(map(len, self._hits)):
            return "everywhere"
        rank = len(self._hits)
        names = {rank - 1: "column", rank - 2: "row"} if rank > 1 else {0: "element"}
        parts = []
        for dim, hits in enumerate(self._hits):
            if not hits.all():
                text = _describe(hits, names.get(dim))
                parts.append(text if dim in names else f"{text} of dimension {dim}")
        return "; ".join(parts) or "scattered over the whole output"


def _describe(hits: Tensor, noun: str | None) -> str:
    count, last, block = 0, -2, block_on(hits.device)
    starts: list[int] = []
    ends: list[int] = []
    residues = hits.new_zeros(_PERIODS[-1])
    for number, chunk in enumerate(hits.split(block)):
        if len(hit := chunk.nonzero().flatten() + number * block):
            before = torch.cat([hit.new_full((1,), last), hit[:-1]])
            opening = (hit - before > 1).nonzero().flatten()[: _MAX_RANGES + 1]
            starts += hit[opening].tolist()
            ends += before[opening].tolist()
            residues[hit % _PERIODS[-1]] = True
            count, last = count + len(hit), int(hit[-1])
    word = (noun or "index") if count == 1 else f"{noun}s" if noun else "indices"
    spans = zip(starts, [*ends[1:], last], strict=True)
    ranges = [f"{a}-{b}" if a < b else str(a) for a, b in spans]
    if len(ranges) == 1 and last == len(hits) - 1 and 2 * count < len(hits) and noun:
        return f"the last {f'{count} ' if count > 1 else ''}{word} ({ranges[0]})"
    if len(ranges) <= _MAX_RANGES:
        return f"{word} {', '.join(ranges)}"
    patterns = [
        pattern
        for pattern in (residues.view(-1, period).any(0) for period in _PERIODS)
        if 2 * pattern.sum() <= len(pattern) and count >= 4 * pattern.sum()
    ]
    if patterns:
        sparsest = min(patterns, key=lambda pattern: int(pattern.sum()) / len(pattern))
        listed = _describe(sparsest, None).partition(" ")[2]
        return f"{word} that are {listed} modulo {len(sparsest)}"
    return f"{count:,} {word} from {starts[0]} to {last}"
