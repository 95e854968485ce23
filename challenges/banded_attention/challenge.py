"""Banded attention: the last queries of a long half-precision context, biased near the diagonal."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge import Case
from reference import cases, masks, pytorch, ways
from reference.inputs import NORMAL, STANDARD, Family, adding, literal
from reference.problem import Attention


def reference_impl(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    bias: Tensor,
    output: Tensor,
    num_heads: int,
    num_queries: int,
    num_keys: int,
    head_dim: int,
    band: int,
) -> None:
    i, j = masks.positions(num_queries, num_keys, Q.device)
    distance = i + (num_keys - num_queries) - j
    near = bias[distance.clamp(0, band - 1)].masked_fill(distance >= band, 0)
    # Each .half().float() allows that operand to be rounded to half; no sum has the allowance.
    scores = Q.half().float() @ K.float().T / head_dim**0.5 + near
    scores = scores.masked_fill(distance < 0, -torch.inf)
    weights = torch.exp(scores - scores.amax(dim=-1, keepdim=True))
    output.copy_(weights.half().float() @ V.float() / weights.sum(dim=-1, keepdim=True))


def case(
    name: str,
    reason: str,
    keys: int,
    head_dim: int,
    inputs: Family = NORMAL,
    heads: int = 0,
    queries: int = 0,
    band: int = 0,
) -> Case:
    sizes = {
        "num_heads": heads or (8 if keys > 1000 else min(keys, 2)),
        "num_queries": queries or (512 if keys > 1000 else keys if keys < 35 else 19),
        "num_keys": keys,
        "head_dim": cases.multiple_of_8(head_dim),
        "band": band or min(keys // 3 + 1, 1024),
    }
    return Case(name, reason, sizes, adding(inputs, bias=STANDARD))


def generate_example_test() -> Case:
    first, second = [2, 0, 0, 0, 0, 0, 0, 0], [0, 2, 0, 0, 0, 0, 0, 0]
    inputs = literal(
        Q=[[first, second]],
        K=[first, second, first],
        V=[[1, 2, 3, 4, 5, 6, 7, 8], [8, 7, 6, 5, 4, 3, 2, 1], [0, 1, 0, 1, 0, 1, 0, 1]],
        bias=[1, 0.5],
    )
    reason = "The queries are at positions 1 and 2. For the second, key 0 lies beyond the band."
    return case("example", reason, 3, 8, inputs, heads=1, queries=2, band=2)


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.essential_in_half(timed_d=128), [cases.LARGEST_BIAS]),
        case(
            "wide_band",
            "The band is longer than the context.",
            21,
            16,
            heads=8,
            queries=5,
            band=1024,
        ),
        case(*cases.long_large_mean(850), heads=1, queries=3),
        case(
            "longest_large_mean_v",
            "V is near 1000 over 131,072 keys: a half accumulator stops growing early.",
            131072,
            128,
            cases.LARGE_MEAN_V,
        ),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case. V has zero mean, so every key counts.", 131072, 128)


def generate_sweep() -> list[Case]:
    return [
        case(f"num_keys={keys}", "A size of the sweep.", keys, 128)
        for keys in (4096, 16384, 32768, 65536, 131072)
    ]


def flops(num_heads: int, num_queries: int, num_keys: int, head_dim: int, band: int) -> float:
    pairs = masks.causal_pairs(num_keys) - masks.causal_pairs(num_keys - num_queries)
    return 4 * num_heads * pairs * head_dim


def pose(Q: Tensor, K: Tensor, V: Tensor, bias: Tensor, output: Tensor, *sizes: int) -> ways.Posed:
    k, v, first = K.float()[None], V.float()[None], len(K) - Q.shape[1]
    return Attention(Q, k, v, masks.causal, masks.distance_bias(bias), first_query=first), [output]


def only_the_band(*arguments: Any) -> ways.Posed:
    problem, outputs = pose(*arguments)
    return replace(problem, mask=masks.window(arguments[-1])), outputs


def last_bias_beyond_the_band(*arguments: Any) -> ways.Posed:
    (problem, outputs), bias = pose(*arguments), arguments[3]
    return replace(problem, bias=lambda i, j: bias[(i - j).clamp(0, len(bias) - 1)]), outputs


HONEST_WAYS = ways.as_ways(pose, ways.HONEST_IN_HALF)
WRONG_WAYS = {
    **ways.as_ways(pose, ways.WRONG_IN_HALF),
    **ways.as_ways(pose, ways.misread({"queries at the start": partial(replace, first_query=0)})),
    "keys beyond the band dropped": ways.misposed(only_the_band),
    "the last bias used beyond the band": ways.misposed(last_bias_beyond_the_band),
}
BASELINES = ways.as_baselines(pose, {"SDPA": partial(pytorch.sdpa_baseline, dtype=torch.half)})
MEASURES = ways.measures(pose)
