"""Each launch sums blocks of the last one's results, until one number is left. Without atomics,
every run gives the same bits."""

import triton
import triton.language as tl

BLOCK = 8192


@triton.jit
def add_up(X, sums, N, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(sums + tl.program_id(0), tl.sum(tl.load(X + i, i < N, other=0)))


def solve(X, total, N):
    blocks = triton.cdiv(N, BLOCK)
    sums = total if blocks == 1 else X.new_empty(blocks)
    add_up[(blocks,)](X, sums, N, BLOCK, num_warps=8)
    if blocks > 1:
        solve(sums, total, blocks)
