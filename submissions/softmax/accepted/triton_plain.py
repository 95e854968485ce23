"""A program takes some rows, a tile at a time. One pass finds their maxima and sums, and a second
writes them."""

import triton
import triton.language as tl

TILE = 4096


@triton.jit
def softmax(X, Y, M, N, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    # Not −∞: a tile may be all −∞, and −∞ − −∞ is NaN.
    top = tl.full((ROWS, 1), -1e30, tl.float32)
    total = tl.zeros((ROWS, 1), tl.float32)
    for start in range(0, N, WIDTH):
        j = start + tl.arange(0, WIDTH)[None, :]
        x = tl.load(X + i * N + j, (i < M) & (j < N), other=-float("inf"))
        new_top = tl.maximum(top, tl.max(x, 1, keep_dims=True))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top), 1, keep_dims=True)
        top = new_top
    scale = 1 / tl.where(i < M, total, 1)
    for start in range(0, N, WIDTH):
        j = start + tl.arange(0, WIDTH)[None, :]
        inside = (i < M) & (j < N)
        x = tl.load(X + i * N + j, inside, other=-float("inf"))
        tl.store(Y + i * N + j, tl.exp(x - top) * scale, inside)


def solve(X, Y, M, N):
    width = 64 if N <= 512 else TILE
    rows = TILE // width
    softmax[(triton.cdiv(M, rows),)](X, Y, M, N, rows, width, num_warps=8)
