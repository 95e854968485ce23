"""Flash attention whose scores start from the bias, so that the bias costs no arithmetic.

Gathering `bias[i - j]` takes a load and a conversion for every score. But a tensor core leaves each
thread its scores in fours, at columns j and j + 1 of rows i and i + 8, and those four biases depend
on i - j alone. A first launch lists them for each distance. One 16-byte load then fills four
accumulators, and nearly always finds them in L1.

A negative distance holds −∞, so the same load applies the causal mask.
"""

# needs: sm_80, 128 KiB of shared memory

import math

import torch
import triton
import triton.language as tl

BEHIND = tl.constexpr(256)  # The list begins this far below distance 0, and ends as far past L.
BLOCK = tl.constexpr(256)  # The distances that a program lists.


@triton.jit(do_not_specialize=["L"])
def list_biases(bias, fours, L, root):
    """Times √d, by which the scores are divided later."""
    at, corner = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.arange(0, 4)
    distance = at - BEHIND + corner // 2 * 8 - corner % 2
    four = tl.load(bias + distance, (distance >= 0) & (distance < L), other=0).to(tl.float32)
    tl.store(fours + 4 * at + corner, tl.where(distance < 0, -float("inf"), four * root))


@triton.jit
def biases_at(fours, distance, ROWS: tl.constexpr, KEYS: tl.constexpr):
    """The tile whose first score has that distance. It is loaded in the order that gives each
    thread its own scores' biases, so on Hopper the permutation moves nothing."""
    n, step = tl.arange(0, 8 * ROWS), tl.arange(0, KEYS // 8)[:, None]
    warp, row, pair, corner = n // 128, n // 16 % 8, n // 4 % 4, n % 4
    first = fours + 4 * (BEHIND + distance + 16 * warp + row - 2 * pair) + corner
    tile = tl.load(first - 4 * 8 * step).reshape(KEYS // 8, ROWS // 16, 8, 4, 2, 2)
    return tile.permute(1, 4, 2, 0, 3, 5).reshape(ROWS, KEYS)


@triton.jit(do_not_specialize=["L", "eighths"])
def attend(
    Q,
    K,
    V,
    fours,
    output,
    L,
    eighths,
    scale,
    ROWS: tl.constexpr,
    KEYS: tl.constexpr,
    D: tl.constexpr,
):
    # The last queries see the most keys, so their programs start first.
    first = (tl.num_programs(1) - 1 - tl.program_id(1)) * ROWS
    d = 8 * eighths  # Tells the compiler that every row is aligned.
    head = tl.program_id(0) * L * d
    i, c = first + tl.arange(0, ROWS)[:, None], tl.arange(0, D)
    q = tl.load(Q + head + i * d + c, (i < L) & (c < d), other=0)
    top = tl.full((ROWS, 1), -float("inf"), tl.float32)
    total = tl.zeros((ROWS, 1), tl.float32)
    sums = tl.zeros((ROWS, D), tl.float32)
    biases = biases_at(fours, first, ROWS, KEYS)
    for start in range(0, tl.minimum(first + ROWS, L), KEYS):
        j = start + tl.arange(0, KEYS)[:, None]
        at, inside = head + j * d + c, (j < L) & (c < d)
        scores = tl.dot(q, tl.load(K + at, inside, other=0).T, biases)
        new_top = tl.maximum(top, tl.max(scores, 1, keep_dims=True) * scale)
        weights, rescale = tl.exp2(scores * scale - new_top), tl.exp2(top - new_top)
        total = total * rescale + tl.sum(weights, 1, keep_dims=True)
        # The next tile's biases arrive while the tensor cores take this one's values.
        biases = biases_at(fours, first - start - KEYS, ROWS, KEYS)
        sums = tl.dot(weights.to(tl.float16), tl.load(V + at, inside, other=0), sums * rescale)
        top = new_top
    tl.store(output + head + i * d + c, (sums / total).to(tl.float16), (i < L) & (c < d))


ROWS, KEYS, OPTIONS = 128, 64, {"num_warps": 8, "num_stages": 3}


def solve(Q, K, V, bias, output, H, L, d):
    blocks = triton.cdiv(L + 2 * BEHIND.value, BLOCK.value)
    fours = bias.new_empty((blocks * BLOCK.value, 4), dtype=torch.float32)
    list_biases[(blocks,)](bias, fours, L, math.sqrt(d))
    scale = math.log2(math.e) / math.sqrt(d)
    attend[H, triton.cdiv(L, ROWS)](
        Q, K, V, fours, output, L, d // 8, scale, ROWS, KEYS, 64 if d <= 64 else 128, **OPTIONS
    )
