"""Says in words where in a tensor the marked elements lie."""

import torch

_MAX_RANGES = 3


def describe_cluster(marked: torch.Tensor) -> str:
    """Such as 'rows 96-256', or 'index 3 of dimension 0; the last 2 columns (48-49)'."""
    if marked.all():
        return "everywhere"
    names = (
        {marked.dim() - 1: "column", marked.dim() - 2: "row"}
        if marked.dim() > 1
        else {0: "element"}
    )
    parts = []
    for dimension, size in enumerate(marked.shape):
        hit = marked.movedim(dimension, 0).reshape(size, -1).any(1).nonzero().flatten().tolist()
        if len(hit) < size and (text := _describe_indices(hit, size, names.get(dimension))):
            parts.append(text if dimension in names else f"{text} of dimension {dimension}")
    return "; ".join(parts) or "scattered over the whole output"


def _describe_indices(hit: list[int], size: int, noun: str | None) -> str:
    word = (noun or "index") if len(hit) == 1 else f"{noun}s" if noun else "indices"
    present = set(hit)
    starts = [index for index in hit if index - 1 not in present]
    ends = [index for index in hit if index + 1 not in present]
    ranges = [f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True)]
    if len(ranges) == 1 and ends[0] == size - 1 and 2 * len(hit) < size and noun:
        return f"the last {f'{len(hit)} ' if len(hit) > 1 else ''}{word} ({ranges[0]})"
    if len(ranges) <= _MAX_RANGES:
        return f"{word} {', '.join(ranges)}"
    patterns = []
    for period in (2, 4, 8, 16, 32, 64, 128):
        residues = sorted({index % period for index in hit})
        if len(residues) <= period // 2 and len(hit) >= 4 * len(residues):
            patterns.append((len(residues) / period, period, residues))
    if patterns:
        _, period, residues = min(patterns)
        listed = _describe_indices(residues, period + 1, None).partition(" ")[2]
        return f"{word} that are {listed} modulo {period}"
    return f"{len(hit):,} {word} from {hit[0]} to {hit[-1]}"
