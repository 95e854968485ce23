"""Split K and V once into 16-bit parts, which the tensor cores multiply twice as fast as TF32.

Q and K become two halves each, and a score takes three products. Half has little range, but the
limits keep Q and K under 10,000, and what underflows moves a score by less than exp's own rounding.
A weight has no such floor: a faint one may be all that reaches an output. So the weights and V
become three bfloat16s each, which have float32's range, and take six products.

The query heads of a group lie one after another, so they are simply more rows for one KV head.
"""

# needs: sm_90a

import math

import torch
import triton
import triton.language as tl

LIFT = tl.constexpr(4.0)  # 4 × 10,000 still fits a half.
LOW = tl.constexpr(2048.0)  # Lifts the second half out of the subnormals.
BLOCK = tl.constexpr(16)  # The rows that a program splits.


@triton.jit
def in_halves(x):
    high = (x * LIFT).to(tl.float16)
    return high, ((x * LIFT - high.to(tl.float32)) * LOW).to(tl.float16)


@triton.jit
def rounded(x):
    """To bfloat16's 8 bits. Integer units do that faster than a conversion there and back."""
    return ((x.to(tl.int32, bitcast=True) + 0x8000) & -0x10000).to(tl.float32, bitcast=True)


@triton.jit
def in_thirds(x):
    high = rounded(x)
    middle = rounded(x - high)
    return high.to(tl.bfloat16), middle.to(tl.bfloat16), (x - high - middle).to(tl.bfloat16)


@triton.jit(do_not_specialize=["N", "d"])
def split(K, V, keys, values, N, d, D: tl.constexpr):
    """A row's parts lie side by side, padded with zeros, so that later loads need no mask."""
    j, c = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.arange(0, D)
    k = in_halves(tl.load(K + j * d + c, (j < N) & (c < d), other=0))
    v = in_thirds(tl.load(V + j * d + c, (j < N) & (c < d), other=0))
    for part in tl.static_range(2):
        tl.store(keys + (2 * j + part) * D + c, k[part])
    for part in tl.static_range(3):
        tl.store(values + (3 * j + part) * D + c, v[part])


@triton.jit
def take_keys(q, keys, values, j, visible, scale, top, total, sums):
    """One step of online softmax, in base 2. Tensor cores truncate, so small products go first."""
    D: tl.constexpr = sums.shape[1]
    keys += 2 * D * j[:, None] + tl.arange(0, D)
    k0, k1 = tl.load(keys).T, tl.load(keys + D).T
    scores = tl.dot(q[0], k0, tl.dot(q[1], k0, tl.dot(q[0], k1)) * (1 / LOW))
    scores = tl.where(visible, scores, -float("inf"))

    new_top = tl.maximum(top, tl.max(scores, 1, keep_dims=True))
    weights, rescale = tl.exp2((scores - new_top) * scale), tl.exp2((top - new_top) * scale)
    total = total * rescale + tl.sum(weights, 1, keep_dims=True)

    values += 3 * D * j[:, None] + tl.arange(0, D)
    v0, v1, v2 = tl.load(values), tl.load(values + D), tl.load(values + 2 * D)
    w0, w1, w2 = in_thirds(weights)
    tile = tl.dot(w2, v0, tl.dot(w1, v1, tl.dot(w0, v2)))
    tile = tl.dot(w0, v0, tl.dot(w1, v0, tl.dot(w0, v1, tile)))
    return new_top, total, sums * rescale + tile


@triton.jit(do_not_specialize=["M", "N", "d"])
def attend(
    Q, keys, values, output, M, N, d, scale, ROWS: tl.constexpr, KEYS: tl.constexpr, D: tl.constexpr
):
    head = tl.program_id(1)
    i, c = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, D)
    q = in_halves(tl.load(Q + (head * M + i) * d + c, (i < M) & (c < d), other=0))
    top = tl.full((ROWS, 1), -float("inf"), tl.float32)
    total = tl.zeros((ROWS, 1), tl.float32)
    sums = tl.zeros((ROWS, D), tl.float32)
    for start in range(0, N, KEYS):
        j = start + tl.arange(0, KEYS)
        top, total, sums = take_keys(q, keys, values, head * N + j, j < N, scale, top, total, sums)
    tl.store(output + (head * M + i) * d + c, sums / total, (i < M) & (c < d))


# For each padded head dimension: queries, keys, warps and stages.
TILES = {128: (128, 64, 8, 2), 256: (64, 16, 4, 2)}


def solve(Q, K, V, output, num_q_heads, num_kv_heads, seq_len, head_dim):
    M, N, d = num_q_heads // num_kv_heads * seq_len, seq_len, head_dim
    D = 128 if d <= 128 else 256
    rows, step, warps, stages = TILES[D]
    # A head's last tile runs on into the next head, and the last head's into the padding.
    padded = triton.cdiv(num_kv_heads * N + step, step) * step
    keys = K.new_empty((padded, 2, D), dtype=torch.float16)
    values = V.new_empty((padded, 3, D), dtype=torch.bfloat16)
    split[(padded // BLOCK.value,)](K, V, keys, values, num_kv_heads * N, d, D)
    scale = math.log2(math.e) / math.sqrt(d) / LIFT.value**2
    attend[triton.cdiv(M, rows), num_kv_heads](
        Q, keys, values, output, M, N, d, scale, rows, step, D, num_warps=warps, num_stages=stages
    )
