"""A program follows one sequence's table for one KV head, whose queries are the rows of a product.

Masked loads give zeros for the unused slots.
"""

# needs: sm_80, 99 KiB of shared memory

import triton
import triton.language as tl

KEYS, GROUP = tl.constexpr(64), tl.constexpr(16)


@triton.jit(do_not_specialize=["group", "page_size", "max_pages"])
def attend(Q, K, V, table, lengths, output, group, page_size, max_pages, D: tl.constexpr):
    kv_head, kv_heads, b = tl.program_id(0), tl.num_programs(0), tl.program_id(1)
    length = tl.load(lengths + b)
    h, c = tl.arange(0, GROUP)[:, None], tl.arange(0, D)
    queries, wanted = ((b * kv_heads + kv_head) * group + h) * D + c, h < group
    q = tl.load(Q + queries, wanted, other=0.0)

    top = tl.full((GROUP,), -float("inf"), tl.float32)
    total, weighted = tl.zeros((GROUP,), tl.float32), tl.zeros((GROUP, D), tl.float32)
    for first in range(0, length, KEYS):
        j = first + tl.arange(0, KEYS)
        used = j < length
        pages = tl.load(table + b * max_pages + j // page_size, used, other=0)
        tile = ((pages * page_size + j % page_size) * kv_heads + kv_head)[:, None] * D + c
        k = tl.load(K + tile, used[:, None], other=0.0)
        v = tl.load(V + tile, used[:, None], other=0.0)
        scores = tl.where(used, tl.dot(q, k.T) * D**-0.5, -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, rescale = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        total = total * rescale + tl.sum(weights, 1)
        weighted = tl.dot(weights.to(tl.bfloat16), v, weighted * rescale[:, None])
        top = higher
    tl.store(output + queries, weighted / total[:, None], wanted)


def solve(Q, K, V, table, lengths, output, batch, heads, kv_heads, d, pages, page_size, max_pages):
    group = heads // kv_heads
    attend[kv_heads, batch](Q, K, V, table, lengths, output, group, page_size, max_pages, d)
