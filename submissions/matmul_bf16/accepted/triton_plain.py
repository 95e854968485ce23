"""A program computes a tile of C on the tensor cores, with float32 accumulators. Programs that run
together take a band of tiles, so that they find each other's loads in L2."""

import triton
import triton.language as tl

ROWS, COLUMNS, DEPTH = 128, 128, 64
BAND = tl.constexpr(8)


@triton.jit(do_not_specialize=["M"])
def multiply(A, B, C, M, N, K, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    across, down = tl.num_programs(0), tl.num_programs(1)
    row, column = tl.swizzle2d(tl.program_id(1), tl.program_id(0), down, across, BAND)
    i = row * ROWS + tl.arange(0, ROWS)[:, None]
    j = column * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, K, DEPTH):
        k = start + tl.arange(0, DEPTH)
        a = tl.load(A + i * K + k[None, :], (i < M) & (k[None, :] < K), other=0)
        b = tl.load(B + k[:, None] * N + j, (k[:, None] < K) & (j < N), other=0)
        total = tl.dot(a, b, total)
    tl.store(C + i * N + j, total.to(tl.bfloat16), (i < M) & (j < N))


def solve(A, B, C, M, N, K):
    grid = (triton.cdiv(N, COLUMNS), triton.cdiv(M, ROWS))
    multiply[grid](A, B, C, M, N, K, ROWS, COLUMNS, DEPTH, num_warps=4, num_stages=3)
