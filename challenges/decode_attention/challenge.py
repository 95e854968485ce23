"""Decode attention: one query for each head, over a long cache of grouped keys and values."""

import torch
from torch import Tensor

from judge import Case
from reference import cases, pytorch, ways
from reference.inputs import NORMAL, Family, literal
from reference.problem import Attention


def reference_impl(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    output: Tensor,
    batch: int,
    num_q_heads: int,
    num_kv_heads: int,
    cache_len: int,
    head_dim: int,
) -> None:
    # The queries of a group are the rows of one matrix, all attending to the same keys.
    groups = Q.reshape(batch, num_kv_heads, -1, head_dim)
    weights = torch.softmax(groups @ K.transpose(-1, -2) / head_dim**0.5, dim=-1)
    output.copy_((weights @ V).reshape(batch, num_q_heads, head_dim))


def case(
    name: str,
    reason: str,
    cache_len: int,
    head_dim: int,
    inputs: Family = NORMAL,
    heads: tuple[int, int, int] = (2, 4, 2),
) -> Case:
    """`heads` holds the batch, the query heads and the KV heads."""
    names = ("batch", "num_q_heads", "num_kv_heads", "cache_len", "head_dim")
    sizes = (*heads, cache_len, cases.multiple_of_8(head_dim))
    return Case(name, reason, dict(zip(names, sizes, strict=True)), inputs)


def generate_example_test() -> Case:
    first, second = [2, 0, 0, 0, 0, 0, 0, 0], [0, 2, 0, 0, 0, 0, 0, 0]
    values = [[1, 2, 3, 4, 5, 6, 7, 8], [8, 7, 6, 5, 4, 3, 2, 1]]
    inputs = literal(Q=[[first, second]], K=[[[first, second]]], V=[[values]])
    return case("example", "Two query heads share a cache of two keys.", 2, 8, inputs, (1, 2, 1))


def generate_functional_test() -> list[Case]:
    smallest, *rows = cases.ROWS
    return [
        case(*smallest, heads=(1, 1, 1)),
        *cases.cases(case, rows, [cases.widest(256)]),
        case(
            "empty_shares",
            "Three keys leave most warps with none to merge.",
            3,
            136,
            heads=(3, 15, 5),
        ),
        case("several_splits", "Enough keys to be split between blocks, raggedly.", 1100, 24),
        *cases.cases(case, cases.VALUES, cases.EXTREMES, cases.long(128)[1:]),
        case(
            "many_blocks",
            "Many heads merge at once, which exposes races.",
            1000,
            64,
            heads=(64, 32, 2),
        ),
        case(
            "most_heads",
            "The batch and both head counts at their limits.",
            37,
            8,
            heads=(64, 64, 64),
        ),
        case("longest", "The longest cache, for a single group.", 131072, 128, heads=(1, 4, 1)),
        case("long_constant_v", "131,072 weights must sum to 1.", 131072, 8, cases.CONSTANT_V),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 4096, 128, heads=(4, 32, 8))


def generate_sweep() -> list[Case]:
    return [
        case(f"cache_len={length}", "A size of the sweep.", length, 128, heads=(1, 32, 8))
        for length in (1024, 2048, 4096, 8192, 16384)
    ]


def flops(batch: int, num_q_heads: int, num_kv_heads: int, cache_len: int, head_dim: int) -> float:
    return 4 * batch * num_q_heads * cache_len * head_dim


def pose(Q: Tensor, K: Tensor, V: Tensor, output: Tensor, *sizes: int) -> ways.Posed:
    """Each sequence of the batch is more heads, of one row each."""
    q, out = (x.view(-1, 1, x.shape[-1]) for x in (Q, output))
    return Attention(q, K.flatten(0, 1), V.flatten(0, 1)), [out]


def first_cache_for_all(Q: Tensor, K: Tensor, V: Tensor, output: Tensor, *sizes: int) -> ways.Posed:
    return pose(Q, K[:1].expand_as(K), V[:1].expand_as(V), output)


HONEST_WAYS = ways.honest_ways(pose)
WRONG_WAYS = {
    **ways.wrong_ways(pose, ways.WRONG_GROUPS, ways.WRONG_WIDTH),
    "no offset for the batch": ways.misposed(first_cache_for_all),
}
BASELINES = ways.baselines(pose) | ways.as_baselines(
    pose, {"SDPA, a group as rows": pytorch.stacked_sdpa_baseline}
)
MEASURES = ways.measures(pose)
