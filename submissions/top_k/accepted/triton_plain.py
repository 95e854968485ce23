"""A program holds a piece of a row in registers, and takes its maximum out k times. A row of
several pieces leaves k candidates for each, among which a second launch chooses."""

import triton
import triton.language as tl

TILE = 4096


@triton.jit(do_not_specialize=["M", "k"])
def select(X, origins, values, indices, M, N, k, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    """`origins` holds the column that each of X came from, or is None for the row itself."""
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    piece, j = tl.program_id(1), tl.arange(0, WIDTH)[None, :]
    start, there = piece * WIDTH, i < M
    x = tl.load(X + i * N + start + j, there & (start + j < N), other=-float("inf"))
    first = (i * tl.num_programs(1) + piece) * k
    values, indices = values + first, indices + first
    for place in range(k):
        best, at = tl.max(x, 1, return_indices=True, keep_dims=True)
        x = tl.where(j == at, -float("inf"), x)
        column = start + at if origins is None else tl.load(origins + i * N + start + at, there)
        tl.store(values + place, best, there)
        tl.store(indices + place, column, there)


def narrow(X, origins, values, indices, M, N, k):
    width = 256 if N <= 256 else TILE
    rows, pieces = TILE // width, triton.cdiv(N, width)
    found = [out if pieces == 1 else out.new_empty(M, pieces * k) for out in (values, indices)]
    select[triton.cdiv(M, rows), pieces](X, origins, *found, M, N, k, rows, width)
    if pieces > 1:
        narrow(*found, values, indices, M, pieces * k, k)


def solve(X, values, indices, M, N, k):
    narrow(X, None, values, indices, M, N, k)
