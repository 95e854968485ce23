"""Causal attention in half precision, with one bias for each distance from query to key."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from judge import Case
from reference import cases, faults, masks, pytorch, ways
from reference.inputs import NORMAL, STANDARD, Family, adding, literal
from reference.problem import Attention


def reference_impl(
    Q: Tensor, K: Tensor, V: Tensor, bias: Tensor, output: Tensor, H: int, L: int, d: int
) -> None:
    i, j = masks.positions(L, L, Q.device)
    # Each .half().float() allows that operand to be rounded to half; no sum has the allowance.
    scaled = (Q.float() / d**0.5).half().float()
    scores = scaled @ K.float().transpose(-1, -2) + bias.float()[(i - j).clamp(min=0)]
    scores = scores.masked_fill(j > i, -torch.inf)
    weights = torch.exp(scores - scores.amax(dim=-1, keepdim=True))
    output.copy_((weights.half().float() @ V.float() / weights.sum(dim=-1, keepdim=True)).half())


def case(name: str, reason: str, L: int, d: int, inputs: Family = NORMAL, H: int = 0) -> Case:
    sizes = {"H": H or (2 if 1 < L < 35 or L > 1000 else 1), "L": L, "d": cases.multiple_of_8(d)}
    return Case(name, reason, sizes, adding(inputs, bias=STANDARD))


def generate_example_test() -> Case:
    first, second = [2, 0, 0, 0, 0, 0, 0, 0], [0, 2, 0, 0, 0, 0, 0, 0]
    inputs = literal(
        Q=[[first, second]],
        K=[[first, second]],
        V=[[[1, 2, 3, 4, 5, 6, 7, 8], [8, 7, 6, 5, 4, 3, 2, 1]]],
        bias=[0, 1],
    )
    return case("example", "The bias at distance 1 draws row 1 towards key 0.", 2, 8, inputs, H=1)


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.essential_in_half(timed_d=64), [cases.LARGEST_BIAS]),
        case(*cases.long_large_mean(640)),
        case("most_heads", "Over 65,535 rows in all: too many for grid.y.", 4100, 8, H=16),
        case("longest", "An L × L table would take 2 GiB in half.", 32768, 64, H=1),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 4096, 64, H=8)


def generate_sweep() -> list[Case]:
    return [case(f"L={2**k}", "A size of the sweep.", 2**k, 64, H=8) for k in range(10, 16)]


def sweep_facts(H: int, L: int, d: int) -> dict[str, float]:
    return {"bias bytes as a table": 2 * L * L, "bias bytes as a vector": 2 * L}


def flops(H: int, L: int, d: int) -> float:
    return 4 * H * masks.causal_pairs(L) * d


def pose(Q: Tensor, K: Tensor, V: Tensor, bias: Tensor, output: Tensor, *sizes: int) -> ways.Posed:
    by_distance = masks.distance_bias(bias.float())
    return Attention(Q.float(), K.float(), V.float(), masks.causal, by_distance), [output]


WRONG_BIASES = {
    "a bias by key, not by distance": faults.rebiased(lambda i, j: (j, 0 * i)),
    "distances capped at 64": faults.rebiased(lambda i, j: (i, j.maximum(i - 64))),
}
half_sdpa = partial(pytorch.sdpa_baseline, dtype=torch.half)

HONEST_WAYS = ways.as_ways(
    pose, ways.HONEST_IN_HALF | {"torch's half SDPA": lambda p: [pytorch.sdpa(p, torch.half)]}
)
WRONG_WAYS = ways.as_ways(pose, ways.WRONG_IN_HALF | ways.misread(WRONG_BIASES))
BASELINES = ways.as_baselines(pose, {"SDPA with the table": half_sdpa})
YARDSTICKS = ways.as_baselines(
    pose, {"SDPA without a bias": lambda p: half_sdpa(replace(p, bias=None))}
)
MEASURES = ways.measures(pose)
