"""Explains a failed comparison: its worst element, where it fails, and what that suggests."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from judge.budget.boxes import Box, contiguous_strides, extent
from judge.budget.clusters import Marks
from judge.budget.compare import blocks, errors, finite, shares_of
from judge.budget.derive import AnyBudget, Budget
from judge.budget.precision import FLOOR
from judge.budget.symptoms import Symptoms
from judge.records.report import Element, HeatMap, Mismatch

HEAT_MAP_CELLS = 48
"""At most, each way."""


def explain(
    case: str,
    output: str,
    got: Tensor,
    budget: AnyBudget,
    poison: int | None = None,
    inputs: Iterable[Tensor] = (),
) -> Mismatch:
    """`poison` is the byte with which the output was filled before the call, if it was."""
    fp8 = sum(x.is_floating_point() and x.itemsize == 1 for x in inputs) > 1
    marks, heat = Marks(got.shape, budget.device), _Heat(got.shape, budget.device)
    symptoms, expected, given = (
        Symptoms(got.dtype, poison, fp8, budget.summed),
        _Preview(),
        _Preview(),
    )
    worst, largest_error = None, 0.0
    for box, values, part in blocks(got, budget):
        error = errors(values, part.exact)
        share = shares_of(error, part.tolerance)
        if (largest := share.amax().item()) > symptoms.share or worst is None:
            worst, symptoms.share = _element(box, int(share.argmax()), values, part), largest
        largest_error = max(largest_error, error.amax().item())
        marks.add(box, share > 1)
        heat.add(box, share)
        symptoms.add(values, part, share > 1)
        expected.add(part.exact if got.is_floating_point() else part.exact.long())
        given.add(values)
    assert worst is not None, "an empty output cannot fail"
    return Mismatch(
        case=case,
        output=output,
        expected=str(expected),
        got=str(given),
        max_abs_diff=finite(largest_error),
        worst=worst,
        failed_elements=marks.count,
        elements=got.numel(),
        where=marks.describe() if marks.count else "no single element",
        suggests=symptoms.suggestion(worst.tolerance == 0),
        heat_map=heat.map(),
    )


def _element(box: Box, flat: int, values: Tensor, part: Budget) -> Element:
    at = tuple(map(int, np.unravel_index(flat, extent(box))))
    exact = part.exact[at] if values.is_floating_point() else part.exact[at].long()
    tolerance = part.tolerance[at].item()
    return Element(
        tuple(span[offset] for span, offset in zip(box, at, strict=True)),
        _number(values[at].item(), 9),
        _number(exact.item(), 9),
        0.0 if tolerance == FLOOR else finite(tolerance),
    )


class _Preview:
    """The first two numbers and the last, or all of up to four."""

    def __init__(self) -> None:
        self._first: list[float] = []
        self._last = 0.0

    def add(self, block: Tensor) -> None:
        flat = block.reshape(-1)
        self._first += flat[: 5 - len(self._first)].tolist()
        self._last = flat[-1].item()

    def __str__(self) -> str:
        words = [_number(value, 6) for value in self._first]
        if len(words) > 4:
            words = [*words[:2], "...", _number(self._last, 6)]
        return f"[{', '.join(words)}]"


def _number(value: float, digits: int) -> str:
    return str(int(value)) if isinstance(value, int) else f"{value:.{digits}g}"


class _Heat:
    """The output as a matrix, with the worst share in each patch."""

    def __init__(self, shape: Sequence[int], device: torch.device) -> None:
        self._leading = tuple(shape[:-1])
        self._rows, self._columns = math.prod(self._leading), math.prod(shape[-1:])
        size = (min(self._rows, HEAT_MAP_CELLS), min(self._columns, HEAT_MAP_CELLS))
        self._cells = torch.zeros(size, dtype=torch.float64, device=device)

    def add(self, box: Box, share: Tensor) -> None:
        columns = box[-1] if box else range(1)
        matrix = share.reshape(-1, len(columns))
        steps = zip(box[:-1], contiguous_strides(self._leading), strict=True)
        first_row = sum(span.start * stride for span, stride in steps)
        down = dict(_patches(range(first_row, first_row + len(matrix)), self._rows))
        across = dict(_patches(columns, self._columns))
        bands = torch.stack([matrix[rows].amax(0) for rows in down.values()])
        worst = torch.stack([bands[:, part].amax(1) for part in across.values()], 1)
        cells = self._cells[min(down) : max(down) + 1, min(across) : max(across) + 1]
        cells.copy_(torch.maximum(cells, worst))

    def map(self) -> HeatMap:
        patches = self._cells.tolist()
        cells = tuple(tuple(finite(float(f"{cell:.3g}")) for cell in row) for row in patches)
        return HeatMap(self._rows, self._columns, cells)


def _patches(span: range, size: int) -> Iterator[tuple[int, slice]]:
    """Each patch that a span meets, with its part of the span. Of n, index i is in ⌊i·n/size⌋."""
    count = min(size, HEAT_MAP_CELLS)
    for patch in range(span[0] * count // size, span[-1] * count // size + 1):
        start, stop = (-(-edge * size // count) - span.start for edge in (patch, patch + 1))
        yield patch, slice(max(start, 0), stop)
