"""One attention problem, in the single layout that every way works on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from reference.arithmetic import Product
from reference.masks import Bias, Mask, positions

SCORES_AT_ONCE = 2**25
"""Bounds the memory of a way: 128 MiB for each float32 matrix of scores."""


class Result(NamedTuple):
    O: Tensor
    l: Tensor
    """Each row's Σ exp(s − m)."""
    m: Tensor
    """Each row's largest score."""


class Gradients(NamedTuple):
    dQ: Tensor
    dK: Tensor
    dV: Tensor


@dataclass(frozen=True)
class Attention:
    """Q is (heads, M, d); K and V are (KV heads, N, d). Consecutive heads share a KV head."""

    Q: Tensor
    K: Tensor
    V: Tensor
    mask: Mask | None = None
    bias: Bias | None = None
    stated_scale: float | None = None
    first_query: int = 0
    """The position of Q's first row, as the mask and the bias see it."""
    first_key: int = 0

    @property
    def scale(self) -> float:
        return self.d**-0.5 if self.stated_scale is None else self.stated_scale

    @property
    def M(self) -> int:
        return self.Q.shape[1]

    @property
    def N(self) -> int:
        return self.K.shape[1]

    @property
    def d(self) -> int:
        return self.Q.shape[2]

    def positions(self) -> tuple[Tensor, Tensor]:
        i, j = positions(self.M, self.N, self.Q.device)
        return i + self.first_query, j + self.first_key

    def by_kv_head(self, x: Tensor) -> Tensor:
        """Stacks the rows of the heads that share a KV head, so that K and V are never copied."""
        return x.reshape(len(self.K), -1, x.shape[-1])

    def times(self, rows: Tensor, keyed: Tensor, product: Product = torch.matmul) -> Tensor:
        """Multiplies each head's matrix by that of its KV head."""
        return product(self.by_kv_head(rows), keyed).reshape(*rows.shape[:2], -1)

    def scores(self, product: Product = torch.matmul) -> Tensor:
        """Scaled and biased, with −∞ where the mask hides a key."""
        s = self.times(self.Q, self.K.mT, product) * self.scale
        if self.bias:
            s += self.bias(*self.positions())
        if self.mask:
            s.masked_fill_(~self.mask(*self.positions()), -torch.inf)
        return s

    def rows(self, part: slice) -> "Attention":
        return replace(self, Q=self.Q[:, part], first_query=self.first_query + part.start)

    def keys(self, part: slice) -> "Attention":
        K, V = self.K[:, part], self.V[:, part]
        return replace(self, K=K, V=V, first_key=self.first_key + part.start)

    def rows_at_once(self, keys: int | None = None) -> int:
        return max(1, SCORES_AT_ONCE // (len(self.Q) * (keys or self.N)))

    def row_blocks(self, rows: int | None = None) -> list["Attention"]:
        return [self.rows(part) for part in tiles(self.M, rows or self.rows_at_once())]


def tiles(length: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]
