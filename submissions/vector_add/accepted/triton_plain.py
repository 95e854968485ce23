"""A program adds one block of elements. The mask keeps the last one inside the vectors."""

import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def add(A, B, C, N, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < N
    tl.store(C + i, tl.load(A + i, inside) + tl.load(B + i, inside), inside)


def solve(A, B, C, N):
    add[(triton.cdiv(N, BLOCK),)](A, B, C, N, BLOCK)
