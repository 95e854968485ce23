"""Online softmax over tiles, with all heads laid end to end: a program has 128 rows of Q.

Each row sees one range of the rows of K. So short sequences share a program, and none is padded.
"""

# needs: sm_80, 99 KiB of shared memory

import math

import triton
import triton.language as tl

ROWS, KEYS = tl.constexpr(128), tl.constexpr(64)


@triton.jit(do_not_specialize=["rows", "group", "length"])
def attend(Q, K, V, output, rows, group, length, unit, D: tl.constexpr):
    own, c = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, D)
    i = tl.minimum(own, rows - 1)
    first_key = i // length // group * length
    last_key = first_key + i % length
    stop = tl.max(last_key) + 1
    q = tl.load(Q + i[:, None] * D + c)

    # A row may see nothing of the first tiles, and -inf less -inf would be NaN.
    top = tl.full((ROWS,), -1e30, tl.float32)
    total, weighted = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS, D), tl.float32)
    for first in range(tl.min(first_key), stop, KEYS):
        j = first + tl.arange(0, KEYS)
        k = tl.load(K + j[:, None] * D + c, j[:, None] < stop, other=0.0)
        v = tl.load(V + j[:, None] * D + c, j[:, None] < stop, other=0.0)
        seen = (first_key[:, None] <= j) & (j <= last_key[:, None])
        scores = tl.where(seen, tl.dot(q, k.T), -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1) * unit)
        weights, rescale = tl.exp2(scores * unit - higher[:, None]), tl.exp2(top - higher)
        total = total * rescale + tl.sum(weights, 1)
        weighted = tl.dot(weights.to(tl.bfloat16), v, weighted * rescale[:, None])
        top = higher
    tl.store(output + own[:, None] * D + c, weighted / total[:, None], own[:, None] < rows)


def solve(Q, K, V, output, batch, num_q_heads, num_kv_heads, seq_len, head_dim):
    rows, group = batch * num_q_heads * seq_len, num_q_heads // num_kv_heads
    unit = math.log2(math.e) / math.sqrt(head_dim)  # so that exp2 does for exp
    grid = (triton.cdiv(rows, ROWS.value),)
    attend[grid](Q, K, V, output, rows, group, seq_len, unit, head_dim, num_warps=8, num_stages=2)
