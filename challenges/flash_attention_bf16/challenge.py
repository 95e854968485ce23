"""Causal attention as a language model runs it: bfloat16, a batch, and grouped heads."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from judge import Case
from reference import bfloat16, cases, faults, masks, pytorch, ways
from reference.inputs import NORMAL, Family, dominant_key, literal, scores_near
from reference.problem import Attention


def reference_impl(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    output: Tensor,
    batch: int,
    num_q_heads: int,
    num_kv_heads: int,
    seq_len: int,
    head_dim: int,
) -> None:
    keys, values = (x.float().repeat_interleave(num_q_heads // num_kv_heads, 1) for x in (K, V))
    i, j = masks.positions(seq_len, seq_len, Q.device)
    scores = (Q.float() @ keys.mT / head_dim**0.5).masked_fill(j > i, -torch.inf)
    weights = torch.exp(scores - scores.amax(dim=-1, keepdim=True))
    # The cast allows the weights to be rounded for the second product; no sum has the allowance.
    output.copy_(weights.bfloat16().float() @ values / weights.sum(dim=-1, keepdim=True))


def case(
    name: str,
    reason: str,
    seq_len: int,
    head_dim: int,
    inputs: Family = NORMAL,
    heads: tuple[int, int, int] = (1, 1, 1),
) -> Case:
    """`heads` holds the batch, the query heads and the KV heads."""
    names = ("batch", "num_q_heads", "num_kv_heads", "seq_len", "head_dim")
    return Case(
        name, reason, dict(zip(names, (*heads, seq_len, max(head_dim, 64)), strict=True)), inputs
    )


def generate_example_test() -> Case:
    rows = np.eye(4, 64)
    inputs = literal(Q=[[4 * rows, 0 * rows]], K=[[4 * rows]], V=[[rows]])
    reason = "Head 0 favours each query's own key, and head 1 weighs all that it sees alike."
    return case("example", reason, 4, 64, inputs, (1, 2, 1))


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.ROWS, bfloat16.VALUES, [cases.hidden_giant()]),
        case(
            "groups_of_three", "Two sequences, and groups of three heads.", 9, 128, heads=(2, 6, 2)
        ),
        case(
            "late_leader", "One late key outscores the others by 40.", 700, 128, dominant_key(0.6)
        ),
        case(*bfloat16.RISE_AND_FALL),
        case(
            "whole_tiles",
            "Scores near ±170 in the timed layout: a fast path needs the maximum too.",
            1024,
            128,
            scores_near(170, both_signs=True),
            (1, 8, 2),
        ),
        case("many_blocks", "Many ragged blocks, which exposes races.", 1100, 128, heads=(5, 9, 3)),
        case("most_heads", "The batch and the heads at their limits.", 32, 64, heads=(64, 64, 64)),
        case("longest", "The longest sum that cancels.", 16384, 64, bfloat16.RISE_AND_FALL.inputs),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 8192, 128, heads=(2, 8, 2))


def generate_sweep() -> list[Case]:
    return [
        case(f"seq_len={length}", "A size of the sweep.", length, 128, heads=(2, 8, 2))
        for length in (512, 1024, 2048, 4096, 8192)
    ]


def flops(batch: int, num_q_heads: int, num_kv_heads: int, seq_len: int, head_dim: int) -> float:
    return 4 * batch * num_q_heads * masks.causal_pairs(seq_len) * head_dim


def pose(Q: Tensor, K: Tensor, V: Tensor, output: Tensor, *sizes: int) -> ways.Posed:
    """Each sequence of the batch is more heads."""
    q, k, v = (x.flatten(0, 1).float() for x in (Q, K, V))
    return Attention(q, k, v, masks.causal), [output.flatten(0, 1)]


def first_keys_for_all(Q: Tensor, K: Tensor, V: Tensor, output: Tensor, *sizes: int) -> ways.Posed:
    return pose(Q, K[:1].expand_as(K), V[:1].expand_as(V), output)


def sdpa(Q: Tensor, K: Tensor, V: Tensor, *others: object) -> pytorch.Timed:
    """With a KV head for each head, which every back end takes."""
    K, V = (x.repeat_interleave(Q.shape[1] // x.shape[1], 1) for x in (K, V))
    return partial(scaled_dot_product_attention, Q, K, V, is_causal=True)


def grouped_sdpa(Q: Tensor, K: Tensor, V: Tensor, *others: object) -> pytorch.Timed:
    return partial(scaled_dot_product_attention, Q, K, V, is_causal=True, enable_gqa=True)


HONEST_WAYS = {
    **ways.as_ways(pose, bfloat16.HONEST),
    "torch's SDPA": lambda Q, K, V, output, *sizes: output.copy_(sdpa(Q, K, V)()),
}
WRONG_WAYS = {
    **ways.as_ways(pose, {**bfloat16.WRONG, **ways.WRONG_MASKS, **ways.WRONG_GROUPS}),
    **ways.as_ways(pose, ways.misread({"a dropped ragged tile": faults.dropped_ragged_tile})),
    "no offset for the batch": ways.misposed(first_keys_for_all),
}
BASELINES = {
    **bfloat16.on_each_back_end("SDPA", sdpa),
    **bfloat16.on_each_back_end("grouped SDPA", grouped_sdpa),
}
MEASURES = ways.measures(pose)
