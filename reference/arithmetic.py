"""Matrix products as different kernels round them. Every operand is (batch, rows, columns)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

Product = Callable[[Tensor, Tensor], Tensor]

SEQUENTIAL_TERMS = 2**22
"""How many terms `in_order` adds one by one, unless a single row has more."""


def to_tf32(x: Tensor) -> Tensor:
    """Keeps 10 of float32's 23 fraction bits, with ties away from zero, as cvt.rna.tf32 does."""
    return ((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


def tf32_product(a: Tensor, b: Tensor) -> Tensor:
    return to_tf32(a) @ to_tf32(b)


def three_tf32_products(a: Tensor, b: Tensor) -> Tensor:
    """Splits each operand into two TF32 numbers, and leaves out only low × low."""
    a_high, b_high = to_tf32(a), to_tf32(b)
    a_low, b_low = to_tf32(a - a_high), to_tf32(b - b_high)
    return a_low @ b_high + a_high @ b_low + a_high @ b_high


def half_product(a: Tensor, b: Tensor) -> Tensor:
    """Half operands and float32 sums, as on tensor cores."""
    return a.half().float() @ b.half().float()


def in_order(a: Tensor, b: Tensor, accumulator: torch.dtype | None = None) -> Tensor:
    """Adds each term to one running sum, which is rounded at every step.

    A large product does so only for a sample: the last rows, which are the longest under a causal
    mask. The sums run in numpy, since torch.cumsum is in double on a CPU and a tree on a GPU.
    """
    result = a @ b
    rows = min(a.shape[1], max(1, SEQUENTIAL_TERMS // b[0].numel()))
    batch = max(1, SEQUENTIAL_TERMS // (rows * b[0].numel()))
    terms = a[-batch:, -rows:, None, :] * b[-batch:, None].mT
    on_host = terms.to(accumulator or a.dtype).contiguous().cpu().numpy()
    with np.errstate(all="ignore"):
        sums = np.add.accumulate(on_host, axis=-1)[..., -1]
    result[-batch:, -rows:] = torch.from_numpy(sums.copy()).to(result)
    return result


@dataclass(frozen=True)
class Arithmetic:
    product: Product = torch.matmul
    row_sums: Callable[[Tensor], Tensor] = lambda x: x.sum(-1)


PLAIN = Arithmetic()
TF32 = Arithmetic(tf32_product)
THREE_TF32 = Arithmetic(three_tf32_products)
HALF_OPERANDS = Arithmetic(half_product)
HALF_SUMS = Arithmetic(partial(in_order, accumulator=torch.half))
SEQUENTIAL = Arithmetic(in_order, lambda x: in_order(x, torch.ones_like(x[:, :1]).mT)[..., 0])
