"""Masks and biases: functions of the queries' positions i (a column) and the keys' j (a row)."""

from collections.abc import Callable

import torch
from torch import Tensor

Mask = Callable[[Tensor, Tensor], Tensor]
"""True where query i sees key j."""
Bias = Callable[[Tensor, Tensor], Tensor]
"""Added to the scaled score of query i and key j."""


def positions(queries: int, keys: int, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.arange(queries, device=device)[:, None], torch.arange(keys, device=device)[None, :]


def causal(i: Tensor, j: Tensor) -> Tensor:
    return j <= i


def key_padding(length: int) -> Mask:
    return lambda i, j: j < length


def window(size: int, sinks: int = 0) -> Mask:
    """The last `size` keys up to the query's own, and the first `sinks` keys."""
    return lambda i, j: (j <= i) & ((j > i - size) | (j < sinks))


def neighbours(radius: int) -> Mask:
    return lambda i, j: (j >= i - radius) & (j <= i + radius)


def linear_bias(slope: float) -> Bias:
    return lambda i, j: slope * (i - j)


def distance_bias(values: Tensor) -> Bias:
    """values[i − j], and 0 for keys further back than the vector is long."""
    return lambda i, j: torch.where(
        i - j < len(values), values[(i - j).clamp(0, len(values) - 1)], 0
    )


def causal_pairs(rows: int, at_most: int | None = None) -> int:
    """The visible pairs when row i sees min(i + 1, at_most) keys."""
    width = min(rows, at_most or rows)
    return width * (width + 1) // 2 + (rows - width) * width
