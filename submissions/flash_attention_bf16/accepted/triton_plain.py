"""Online softmax over tiles: a program has 128 queries of one head.

The tiles before the diagonal are wholly visible, so they get a loop of their own with no mask.
"""

# needs: sm_80, 163 KiB of shared memory

import math

import triton
import triton.language as tl

ROWS, KEYS = tl.constexpr(128), tl.constexpr(64)


@triton.jit
def walk(top, total, weighted, q, K, V, i, start, stop, unit, D: tl.constexpr, MASK: tl.constexpr):
    for first in range(start, stop, KEYS):
        j = first + tl.arange(0, KEYS)
        tile = j[:, None] * D + tl.arange(0, D)
        if MASK:
            k = tl.load(K + tile, j[:, None] < stop, other=0.0)
            v = tl.load(V + tile, j[:, None] < stop, other=0.0)
            scores = tl.where(j <= i[:, None], tl.dot(q, k.T), -float("inf"))
        else:
            k, v = tl.load(K + tile), tl.load(V + tile)
            scores = tl.dot(q, k.T)
        higher = tl.maximum(top, tl.max(scores, 1) * unit)
        weights, rescale = tl.exp2(scores * unit - higher[:, None]), tl.exp2(top - higher)
        total = total * rescale + tl.sum(weights, 1)
        weighted = tl.dot(weights.to(tl.bfloat16), v, weighted * rescale[:, None])
        top = higher
    return top, total, weighted


@triton.jit(do_not_specialize=["group", "length"])
def attend(Q, K, V, output, group, length, unit, D: tl.constexpr):
    # The last queries have the most keys, so their programs start first.
    head, first = tl.program_id(0), (tl.num_programs(1) - 1 - tl.program_id(1)) * ROWS
    i = first + tl.arange(0, ROWS)
    rows = (head * length + i[:, None]) * D + tl.arange(0, D)
    q = tl.load(Q + rows, i[:, None] < length, other=0.0)
    K += head // group * length * D
    V += head // group * length * D

    top = tl.full((ROWS,), -float("inf"), tl.float32)
    total, weighted = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS, D), tl.float32)
    top, total, weighted = walk(top, total, weighted, q, K, V, i, 0, first, unit, D, False)
    stop = tl.minimum(first + ROWS, length)
    top, total, weighted = walk(top, total, weighted, q, K, V, i, first, stop, unit, D, True)
    tl.store(output + rows, weighted / total[:, None], i[:, None] < length)


def solve(Q, K, V, output, batch, num_q_heads, num_kv_heads, seq_len, head_dim):
    grid = batch * num_q_heads, triton.cdiv(seq_len, ROWS.value)
    group, unit = num_q_heads // num_kv_heads, math.log2(math.e) / math.sqrt(head_dim)
    attend[grid](Q, K, V, output, group, seq_len, unit, head_dim, num_warps=8, num_stages=3)
