"""A program holds whole rows in registers, so it reads and writes each tensor once."""

import triton
import triton.language as tl

TILE = 4096


@triton.jit
def add_and_normalise(X, residual, weight, Y, M, N, eps, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    j = tl.arange(0, WIDTH)[None, :]
    at, inside = i * N + j, (i < M) & (j < N)
    h = tl.load(X + at, inside, other=0).to(tl.float32)
    h += tl.load(residual + at, inside, other=0).to(tl.float32)
    tl.store(residual + at, h.to(tl.bfloat16), inside)
    scale = tl.rsqrt(tl.sum(h * h, 1, keep_dims=True) / N + eps)
    y = h * scale * tl.load(weight + j, j < N, other=0).to(tl.float32)
    tl.store(Y + at, y.to(tl.bfloat16), inside)


def solve(X, residual, weight, Y, M, N, eps):
    width = 128 if N <= 128 else max(triton.next_power_of_2(N), TILE)
    rows, warps = triton.cdiv(TILE, width), 8 if width <= 8192 else 32
    grid = (triton.cdiv(M, rows),)
    add_and_normalise[grid](X, residual, weight, Y, M, N, eps, rows, width, num_warps=warps)
