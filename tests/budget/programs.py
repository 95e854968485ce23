"""Attention as kernels compute it, rounding for rounding, and inputs that strain the budget."""

import math

import numpy as np
import torch

f32 = np.float32
LOG2E = f32(math.log2(math.e))


def in_order(a, b, start=None, accumulator=f32):
    """a @ b, one fused multiply-add at a time."""
    total = np.zeros((len(a), b.shape[1]), accumulator) if start is None else start
    for column, row in zip(a.T.astype(float), b.astype(float), strict=True):
        total = (total + np.outer(column, row)).astype(accumulator)
    return total.astype(f32)


def truncate(x, bits, like=None):
    step = np.ldexp(1.0, np.frexp(x if like is None else like)[1] - bits)
    return np.trunc(x / step) * step


def mma(a, b, total, fraction_bits):
    """One fused addition of a tensor core: exact products, each cut to `fraction_bits` under the
    leading bit of the largest, and a truncated sum."""
    terms = np.concatenate([a.T[:, :, None].astype(float) * b[:, None, :], total[None]])
    aligned = truncate(terms, fraction_bits + 1, np.abs(terms).max(0))
    return truncate(aligned.sum(0), min(24, fraction_bits + 1)).astype(f32)


CARDS = {"Hopper": (25, 1), "Ampere and Ada": (24, 2)}
"""The fraction bits kept, and the fused additions in one instruction, as microsoft/MMA-Sim has
them. Blackwell is as Hopper."""


def tf32(x):
    return ((np.ascontiguousarray(x).view(np.int32) + 0x1000) & ~0x1FFF).view(f32)


def cut_to_tf32(x):
    """What a tensor core makes of a float32 that was not rounded first."""
    return (np.ascontiguousarray(x).view(np.int32) & ~0x1FFF).view(f32)


def half(x):
    return x.astype(np.float16).astype(f32)


def bfloat(x):
    return torch.from_numpy(np.array(x)).bfloat16().float().numpy()


def on_tensor_cores(narrow, depth, split=False, card="Hopper"):
    """`depth` is the k of an instruction."""
    fraction_bits, additions = CARDS[card]
    fused = depth // additions

    def product(a, b, start=None):
        total = np.zeros((len(a), b.shape[1]), f32) if start is None else start
        pairs = [(narrow(a), narrow(b))]
        if split:
            a_high, b_high = pairs[0]
            pairs = [(narrow(a - a_high), b_high), (a_high, narrow(b - b_high)), *pairs]
        for first in range(0, len(b), depth):
            for left, right in pairs:
                for k in range(first, min(first + depth, len(b)), fused):
                    total = mma(left[:, k : k + fused], right[k : k + fused], total, fraction_bits)
        return total

    return product


def split_halves(a, b, start=None):
    """Three half products. Each operand's largest is scaled to 2¹⁴, and its low part lifted."""

    def parts(x):
        unit = np.ldexp(f32(1), max(int(np.frexp(np.abs(x).max())[1]) - 15, -126))
        high = half(x / unit)
        return high, half((x / unit - high) * 2048), float(unit)

    (a_high, a_low, a_unit), (b_high, b_low, b_unit) = parts(a), parts(b)
    small = half_operands(a_low, b_high, half_operands(a_high, b_low))
    total = half_operands(a_high, b_high, small / 2048).astype(float) * a_unit * b_unit
    return (total if start is None else total + start).astype(f32)


def on_fp8_cores(a, b, run=128):
    """Hopper's fp8 instruction keeps 13 fraction bits. Each run's sum is added on in float32."""
    total = np.zeros((len(a), b.shape[1]), f32)
    for first in range(0, len(b), run):
        part = np.zeros_like(total)
        for k in range(first, min(first + run, len(b)), 32):
            part = mma(a[:, k : k + 32], b[k : k + 32], part, 13)
        total += part
    return total


three_tf32 = on_tensor_cores(tf32, 8, split=True)
three_tf32_on_ampere = on_tensor_cores(tf32, 8, split=True, card="Ampere and Ada")
three_cut_tf32_on_ampere = on_tensor_cores(cut_to_tf32, 8, split=True, card="Ampere and Ada")
one_tf32 = on_tensor_cores(tf32, 8)
half_operands = on_tensor_cores(half, 16)


def half_sums(a, b, start=None):
    return in_order(a, b, start, np.float16)


def fast_exp2(x):
    """ex2.approx is within 2 ulp, exact at 0, and flushes what is subnormal."""
    exact = np.exp2(x.astype(float))
    result = (exact * (1 + 2.0**-23 * np.sin(x.astype(float) * 1e9))).astype(f32)
    return np.where(result < np.finfo(f32).tiny, f32(0), result)


def two_pass(q, k, v):
    scores = in_order(q, k.T) / f32(math.sqrt(q.shape[1]))
    weights = fast_exp2((scores - scores.max(1, keepdims=True)) * LOG2E)
    return in_order(weights / np.add.accumulate(weights, 1)[:, -1:], v)


def online_parts(q, k, v, tile, product=in_order, second=None, prescale=False):
    """Returns the unnormalised output, the row sums, and the row maxima in base 2."""
    scale = f32(LOG2E / math.sqrt(q.shape[1]))
    scores = product(q * scale, k.T) if prescale else product(q, k.T) * scale
    top, total = np.full((len(q), 1), -1e30, f32), np.zeros((len(q), 1), f32)
    output = np.zeros((len(q), v.shape[1]), f32)
    for first in range(0, len(k), tile):
        part = scores[:, first : first + tile]
        new_top = np.maximum(top, part.max(1, keepdims=True))
        rescale, weights = fast_exp2(top - new_top), fast_exp2(part - new_top)
        total = total * rescale + weights.sum(1, keepdims=True)
        output = (second or product)(weights, v[first : first + tile], output * rescale)
        top = new_top
    return output, total, top


def online(q, k, v, tile, **options):
    output, total, _ = online_parts(q, k, v, tile, **options)
    return output * (1 / total)


def split_keys(q, k, v, splits=5):
    pieces = zip(np.array_split(k, splits), np.array_split(v, splits), strict=True)
    outputs, totals, tops = map(
        np.stack, zip(*(online_parts(q, *p, 32) for p in pieces), strict=True)
    )
    rescale = fast_exp2(tops - tops.max(0))
    return (outputs * rescale).sum(0) / (totals * rescale).sum(0)


def sdpa(q, k, v, dtype=torch.float32):
    tensors = (torch.from_numpy(x).to(dtype)[None, None] for x in (q, k, v))
    return torch.nn.functional.scaled_dot_product_attention(*tensors)[0, 0].float().numpy()


HONEST = {
    "two passes, in order": two_pass,
    "online, key by key": lambda *x: online(*x, 1),
    "online, Q pre-scaled": lambda *x: online(*x, 64, prescale=True),
    "split keys": split_keys,
    "3×TF32, truncating": lambda *x: online(*x, 64, product=three_tf32),
    "3×TF32 on Ampere": lambda *x: online(*x, 64, product=three_tf32_on_ampere),
    "split halves": lambda *x: online(*x, 128, product=split_halves),
    "torch's SDPA": sdpa,
}
HONEST_IN_HALF = {
    "flash": lambda *x: online(*x, 64, product=half_operands),
    "flash, Q pre-scaled": lambda *x: online(*x, 128, product=half_operands, prescale=True),
    "torch's half SDPA": lambda *x: sdpa(*x, torch.half),
}


def attention(Q, K, V, output):
    output.copy_(torch.softmax(Q @ K.T / math.sqrt(Q.shape[1]), -1) @ V)


def attention_in_half(Q, K, V, output):
    scores = (Q / math.sqrt(Q.shape[1])).half().float() @ K.T
    weights = torch.exp(scores - scores.amax(-1, keepdim=True))
    output.copy_((weights.half().float() @ V / weights.sum(-1, keepdim=True)).half())


def families(rng, rows, keys, d):
    """Q, K and V of each family, by name."""
    q, k, v = (rng.normal(size=(n, d)) for n in (rows, keys, keys))
    large_mean = rng.uniform(900, 1100, v.shape)
    ramp = np.broadcast_to(np.linspace(-1, 1, keys)[:, None], v.shape)
    kind = rng.integers(3, size=keys)
    one_column_differs = np.concatenate([k[kind, :-1], 0.01 * k[:, -1:]], 1)

    def shifted(level, columns):
        size, first = math.sqrt(abs(level) * math.sqrt(d) / columns), np.arange(d) < columns
        noise = 1 if columns == 1 else 1 / size
        return (
            np.where(first, size, q),
            np.sign(level) * size * first + noise * k * (columns > 1 or ~first),
            v,
        )

    sink = np.arange(keys)[:, None] == 0
    made = {
        "normal": (q, k, v),
        "U(-100, 100)": [rng.uniform(-100, 100, x.shape) for x in (q, k, v)],
        "U(0, 1)": [rng.uniform(0, 1, x.shape) for x in (q, k, v)],
        "small scores": (q * 1e-4, k, k),
        "zero queries, large mean": (q * 0, k, large_mean),
        "zero queries, constant V": (q * 0, k, v[:1] + 0 * v),
        "large mean": (q, k, large_mean),
        "constant V": (q, k, v[:1] + 0 * v),
        "ramp": (q, k, ramp),
        "rising scores": (np.abs(q), ramp * 3, v),
        "V is K": (q, k, k),
        "a sink with no value": (np.abs(q), np.where(sink, 1.5, k), np.where(sink, 0, large_mean)),
        **{
            f"a sink with no value, {lead} ahead": (
                q * 0 + d**-0.5,
                np.where(sink, lead, k * (kind[:, None] == 0)),
                np.where(sink, 0, np.abs(v)),
            )
            for lead in (18, 35, 45)
        },
        "identical keys": (q * 10, k[:1] + 0 * k, large_mean),
        "repeated keys": (q, k[kind], v[kind]),
        "repeated keys, large scores": (q * 30, k[:1] + 0.03 * k[kind], v[kind]),
        "repeated keys, large mean": (q, k[kind], large_mean),
        "keys equal but for a column": (q * 30, k[:1] + 0.03 * one_column_differs, v[kind]),
        **{
            f"keys equal to {noise:g}": (q * 10, (k[:1] + 0.1 * k[kind]) * (1 + noise * k), v[kind])
            for noise in (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2)
        },
        **{
            f"clusters {noise:g} wide": (q * 2, k[kind] + noise * k, v[kind])
            for noise in (0.03, 0.3)
        },
        **{f"scores near {level}": shifted(level, 1) for level in (-170, 170, -60000)},
        **{
            f"scores near {level}, from every column": shifted(level, d) for level in (-170, -60000)
        },
    }
    return {name: [np.array(x, f32) for x in arrays] for name, arrays in made.items()}
