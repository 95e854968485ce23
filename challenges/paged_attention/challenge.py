"""One decoding step over a paged cache, in which a table gives each sequence's pages."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from judge import Case
from reference import bfloat16, pytorch, ways
from reference.inputs import NORMAL, Arrays, Family, Shapes, literal
from reference.problem import Attention


def reference_impl(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    block_table: Tensor,
    lengths: Tensor,
    output: Tensor,
    batch: int,
    num_q_heads: int,
    num_kv_heads: int,
    head_dim: int,
    num_pages: int,
    page_size: int,
    max_pages: int,
) -> None:
    keys, values = (cached(pool, block_table, lengths) for pool in (K, V))
    # The queries of a group are the rows of one matrix, all attending to the same keys.
    scores = Q.float().view(batch, num_kv_heads, -1, head_dim) @ keys.mT / head_dim**0.5
    j = torch.arange(max_pages * page_size, device=Q.device)
    scores = scores.masked_fill(j >= lengths[:, None, None, None], -torch.inf)
    weights = torch.exp(scores - scores.amax(dim=-1, keepdim=True))
    # The cast allows the weights to be rounded for the second product; no sum has the allowance.
    result = weights.bfloat16().float() @ values / weights.sum(dim=-1, keepdim=True)
    output.copy_(result.view(batch, num_q_heads, head_dim))


def cached(pool: Tensor, block_table: Tensor, lengths: Tensor) -> Tensor:
    """(batch, KV heads, tokens, d), with zeros past the end of each sequence."""
    size = pool.shape[1]
    j = torch.arange(block_table.shape[1] * size, device=pool.device)
    tokens = pool[block_table[:, j // size], j % size].float()
    return tokens.masked_fill((j >= lengths[:, None])[..., None, None], 0).transpose(1, 2)


MOST_FRESH_ROWS = 2**15
"""A larger pool repeats its rows in a random order. Drawing them all would take seconds a call."""


@dataclass(frozen=True)
class paged:
    """Deals the pool's pages out, and round again if they run out."""

    family: Family
    full: bool = False
    """Otherwise the lengths are spread evenly, in pairs that make their total steady."""
    shuffled: bool = True

    def __call__(self, rng: np.random.Generator, shapes: Shapes) -> Arrays:
        (batch, most), (count, size, heads, d) = shapes["block_table"], shapes["K"]
        half = rng.integers(most, size=(batch + 1) // 2)
        pages = rng.permutation(np.concatenate([most - half, np.maximum(half, 1)])[:batch])
        lengths = pages * size - rng.integers(size, size=batch)
        if self.full:
            pages[:], lengths[:] = most, most * size
        table = np.full((batch, most), -1)
        order = rng.permutation(count) if self.shuffled else np.arange(count)
        table[np.arange(most) < pages[:, None]] = np.resize(order, pages.sum())

        used = np.zeros((count, size), bool)
        b, j = np.nonzero(np.arange(most * size) < lengths[:, None])
        used[table[b, j // size], j % size] = True
        rows = count * size * heads
        fresh = (min(rows, MOST_FRESH_ROWS), d)
        arrays: dict[str, Any] = self.family(rng, {"Q": shapes["Q"], "K": fresh, "V": fresh})
        for name in "KV":
            pool = torch.tensor(arrays[name]).bfloat16()
            if rows > len(pool):  # K and V are shuffled apart, so that no token is repeated whole.
                pool = pool.index_select(0, torch.from_numpy(rng.permutation(rows) % len(pool)))
            arrays[name] = pool.reshape(shapes[name])
            arrays[name][torch.from_numpy(~used)] = torch.nan
        return {**arrays, "block_table": table, "lengths": lengths}


def case(
    name: str,
    reason: str,
    inputs: Callable[..., Arrays],
    heads: tuple[int, int, int, int],
    pages: tuple[int, int, int],
) -> Case:
    """`heads` and `pages` are the signature's scalars, in order."""
    names = ["batch", "num_q_heads", "num_kv_heads", "head_dim"]
    names += ["num_pages", "page_size", "max_pages"]
    return Case(name, reason, dict(zip(names, (*heads, *pages), strict=True)), inputs)


def generate_example_test() -> Case:
    Q, K, V = np.zeros((2, 2, 64)), *np.full((2, 3, 16, 1, 64), np.nan)
    for page, tokens in enumerate((1, 2, 16)):
        K[page, :tokens], V[page, :tokens] = 0, 10 * page
    Q[:, 0, 0] = K[0, 0, 0, 0] = 4
    inputs = literal(Q=Q, K=K, V=V, block_table=[[2, 0], [1, -1]], lengths=[17, 2])
    reason = "Sequence 0 fills page 2, and has one token in page 0, which its first head favours."
    return case("example", reason, inputs, (2, 2, 1, 64), (3, 16, 2))


RAGGED, FULL = paged(NORMAL), paged(NORMAL, full=True)


def generate_functional_test() -> list[Case]:
    long = bfloat16.RISE_AND_FALL
    return [
        case("smallest", "Every size is at its lower limit.", RAGGED, (1, 1, 1, 64), (1, 16, 1)),
        case("ragged", "Groups of three, and spare pages.", RAGGED, (3, 6, 2, 128), (13, 16, 5)),
        case("full", "No sequence has a slot to spare.", FULL, (2, 16, 1, 64), (4, 48, 2)),
        case("shared_pages", "Sequences share large pages.", RAGGED, (5, 2, 1, 64), (3, 256, 2)),
        *(
            case(name, reason, paged(inputs), (2, 4, 1, max(d, 64)), (11, 16, 10))
            for name, reason, _, d, inputs in bfloat16.VALUES
        ),
        case(long.name, long.reason, paged(long.inputs, True, False), (1, 1, 1, 64), (64, 48, 64)),
        case(
            "many_blocks",
            "Many sequences merge at once, which exposes races.",
            RAGGED,
            (256, 12, 3, 128),
            (1100, 32, 8),
        ),
        case("most_heads", "Each head has a KV head.", RAGGED, (7, 64, 64, 64), (40, 16, 9)),
        case("longest", "One sequence of 131,072 tokens.", FULL, (1, 8, 1, 128), (8192, 16, 8192)),
    ]


def generate_performance_test() -> Case:
    reason = "The timed case: sequences of up to 4,096 tokens, which together fill the pool."
    return case("performance", reason, RAGGED, (32, 32, 8, 128), (4096, 16, 256))


def generate_sweep() -> list[Case]:
    return [
        case(f"batch={n}", "A size of the sweep.", RAGGED, (n, 32, 8, 128), (128 * n, 16, 256))
        for n in (2, 4, 8, 16, 32)
    ]


def flops(
    batch: int, num_q_heads: int, head_dim: int, page_size: int, max_pages: int, **others: int
) -> float:
    """Where a sequence is half as long as it may be, as on average in the timed cases."""
    return 4 * batch * num_q_heads * (max_pages * page_size / 2) * head_dim


def pose(
    Q: Tensor, K: Tensor, V: Tensor, table: Tensor, lengths: Tensor, output: Tensor, *sizes: int
) -> ways.Posed:
    """Each KV head of each sequence is a head, whose rows are the queries of its group."""
    keys, values = (cached(pool, table, lengths).flatten(0, 1) for pool in (K, V))
    q, out = (x.view(len(keys), -1, x.shape[-1]) for x in (Q, output))
    ends = lengths.repeat_interleave(K.shape[2])[:, None, None]
    return Attention(q.float(), keys, values, lambda i, j: j < ends), [out]


def misreading(**wrong: Callable[[Mapping[str, Tensor]], Tensor]) -> Callable[..., Any]:
    """The way that computes correctly, but on other tensors."""

    def wrong_pose(*arguments: Any) -> ways.Posed:
        given = dict(zip(("Q", "K", "V", "table", "lengths", "output"), arguments, strict=False))
        return pose(**given | {name: change(given) for name, change in wrong.items()})

    return ways.misposed(wrong_pose)


def pages_in_order(given: Mapping[str, Tensor]) -> Tensor:
    table = given["table"]
    return (table[:, :1] + torch.arange(table.shape[1], device=table.device)) % len(given["K"])


def heads_before_slots(pool: Tensor) -> Tensor:
    return pool.view(len(pool), pool.shape[2], pool.shape[1], -1).transpose(1, 2)


def slots(K: Tensor, table: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Of each sequence's tokens, with its first slot past its end; and which are before the end."""
    size = K.shape[1]
    j = torch.arange(int(lengths.max()), device=K.device)
    used = j < lengths[:, None]
    return torch.where(used, table[:, j // size] * size + j % size, table[:, :1] * size), used


def padded_sdpa(
    Q: Tensor, K: Tensor, V: Tensor, table: Tensor, lengths: Tensor, *others: object
) -> pytorch.Timed:
    """Gathers each sequence into a row of one length, and masks the padding."""
    where, used = slots(K, table, lengths)
    groups = Q.view(len(Q), K.shape[2], -1, Q.shape[-1])

    def attend() -> Tensor:
        keys, values = (pool.flatten(0, 1)[where].transpose(1, 2) for pool in (K, V))
        return scaled_dot_product_attention(groups, keys, values, used[:, None, None])

    return attend


def packed_flash(
    Q: Tensor, K: Tensor, V: Tensor, table: Tensor, lengths: Tensor, *others: object
) -> Any:
    """Gathers the sequences end to end, for the kernel behind SDPA's jagged tensors."""
    where, used = slots(K, table, lengths)
    where, starts = where[used], torch.cat([lengths[:1] * 0, lengths]).cumsum(0).int()
    flash = partial(
        torch.ops.aten._flash_attention_forward,
        cum_seq_q=torch.arange(len(Q) + 1, dtype=torch.int32, device=Q.device),
        cum_seq_k=starts,
        max_q=1,
        max_k=used.shape[1],
        dropout_p=0.0,
        is_causal=False,
        return_debug_mask=False,
    )
    return bfloat16.if_it_runs(lambda: flash(Q, K.flatten(0, 1)[where], V.flatten(0, 1)[where]))


def by_sdpa(*arguments: Any) -> None:
    output = arguments[5]
    output.copy_(padded_sdpa(*arguments)().reshape(output.shape))


HONEST_WAYS = {**ways.as_ways(pose, bfloat16.HONEST), "torch's SDPA": by_sdpa}
WRONG_WAYS = {
    **ways.as_ways(pose, bfloat16.WRONG),
    "pages taken as consecutive": misreading(table=pages_in_order),
    "the first sequence's pages for all": misreading(table=lambda x: x["table"][[0] * len(x["Q"])]),
    "the whole of the last page": misreading(lengths=lambda x: x["lengths"] + -x["lengths"] % 16),
    "one token too few": misreading(lengths=lambda x: (x["lengths"] - 1).clamp(min=1)),
    "a page read as (heads, slots, d)": misreading(
        K=lambda x: heads_before_slots(x["K"]), V=lambda x: heads_before_slots(x["V"])
    ),
}
BASELINES = {
    **bfloat16.on_each_back_end("a gather and SDPA", padded_sdpa),
    "a gather and jagged FlashAttention": packed_flash,
}
MEASURES = {
    **ways.measures(pose),
    "keys": lambda Q, K, V, table, lengths, *others: cached(K, table, lengths),
    "values": lambda Q, K, V, table, lengths, *others: cached(V, table, lengths),
}
