"""Split keys: a program has 512 keys of one KV head, and a second kernel merges the shares.

The queries of a group are the rows of each product. Masked loads give zeros for the unused slots.
"""

# needs: sm_80, 99 KiB of shared memory

import torch
import triton
import triton.language as tl

SHARE, KEYS, GROUP = tl.constexpr(512), tl.constexpr(64), tl.constexpr(16)


@triton.jit(do_not_specialize=["group", "page_size", "max_pages"])
def attend(Q, K, V, table, lengths, means, logs, group, page_size, max_pages, D: tl.constexpr):
    kv_head, share, b = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    stop = tl.minimum(tl.load(lengths + b), (share + 1) * SHARE)
    if stop <= share * SHARE:
        return
    h, c = tl.arange(0, GROUP), tl.arange(0, D)
    queries = (b * tl.num_programs(0) + kv_head) * group + h
    q = tl.load(Q + queries[:, None] * D + c, h[:, None] < group, other=0.0)

    top = tl.full((GROUP,), -float("inf"), tl.float32)
    total, weighted = tl.zeros((GROUP,), tl.float32), tl.zeros((GROUP, D), tl.float32)
    for first in range(share * SHARE, stop, KEYS):
        j = first + tl.arange(0, KEYS)
        pages = tl.load(table + b * max_pages + j // page_size, j < stop, other=0)
        rows = (pages * page_size + j % page_size) * tl.num_programs(0) + kv_head
        k = tl.load(K + rows[:, None] * D + c, j[:, None] < stop, other=0.0)
        v = tl.load(V + rows[:, None] * D + c, j[:, None] < stop, other=0.0)
        scores = tl.where(j < stop, tl.dot(q, k.T) * D**-0.5, -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, rescale = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        total = total * rescale + tl.sum(weights, 1)
        weighted = tl.dot(weights.to(tl.bfloat16), v, weighted * rescale[:, None])
        top = higher

    # A share's result is its own weighted mean of the values, and the logarithm of its weight.
    parts = queries * tl.num_programs(1) + share
    tl.store(means + parts[:, None] * D + c, weighted / total[:, None], h[:, None] < group)
    tl.store(logs + parts, top + tl.log(total), h < group)


@triton.jit(do_not_specialize=["heads", "most_shares"])
def merge(means, logs, lengths, output, heads, most_shares, D: tl.constexpr):
    query, c = tl.program_id(0), tl.arange(0, D)
    shares = tl.cdiv(tl.load(lengths + query // heads), SHARE)
    top, total, weighted = -float("inf"), 0.0, tl.zeros((D,), tl.float32)
    for part in range(query * most_shares, query * most_shares + shares):
        log = tl.load(logs + part)
        higher = tl.maximum(top, log)
        weight, rescale = tl.exp(log - higher), tl.exp(top - higher)
        total = total * rescale + weight
        weighted = weighted * rescale + weight * tl.load(means + part * D + c)
        top = higher
    tl.store(output + query * D + c, weighted / total)


def solve(Q, K, V, table, lengths, output, batch, heads, kv_heads, d, pages, page_size, max_pages):
    shares = triton.cdiv(max_pages * page_size, SHARE.value)
    means = torch.empty(batch * heads, shares, d, device=Q.device)
    logs = torch.empty(batch * heads, shares, device=Q.device)
    sizes = heads // kv_heads, page_size, max_pages, d
    attend[kv_heads, shares, batch](Q, K, V, table, lengths, means, logs, *sizes)
    merge[(batch * heads,)](means, logs, lengths, output, heads, shares, d, num_warps=1)
