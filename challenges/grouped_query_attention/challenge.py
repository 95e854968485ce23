"""Grouped-query attention: consecutive query heads share one head of keys and values."""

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
    num_q_heads: int,
    num_kv_heads: int,
    seq_len: int,
    head_dim: int,
) -> None:
    # The queries of a group are consecutive rows, all attending to the same keys.
    groups = Q.reshape(num_kv_heads, -1, head_dim)
    scores = groups @ K.transpose(-1, -2) / head_dim**0.5
    output.copy_((torch.softmax(scores, dim=-1) @ V).reshape(num_q_heads, seq_len, head_dim))


def case(
    name: str,
    reason: str,
    seq_len: int,
    head_dim: int,
    inputs: Family = NORMAL,
    heads: tuple[int, int] | None = None,
) -> Case:
    """By default, short sequences get more heads than long ones, to keep the work small."""
    default = (1, 1) if seq_len == 1 or 100 < seq_len < 1000 else (4, 2) if seq_len < 34 else (2, 1)
    num_q_heads, num_kv_heads = heads or default
    sizes = {"num_q_heads": num_q_heads, "num_kv_heads": num_kv_heads, "seq_len": seq_len}
    return Case(name, reason, sizes | {"head_dim": cases.multiple_of_8(head_dim)}, inputs)


def generate_example_test() -> Case:
    first, second = [2, 0, 0, 0, 0, 0, 0, 0], [0, 2, 0, 0, 0, 0, 0, 0]
    inputs = literal(
        Q=[[first, second], [second, first]],
        K=[[first, second]],
        V=[[[1, 2, 3, 4, 5, 6, 7, 8], [8, 7, 6, 5, 4, 3, 2, 1]]],
    )
    return case("example", "Two query heads share the one KV head.", 2, 8, inputs, (2, 1))


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.ROWS, cases.MORE_ROWS),
        case("groups_of_three", "Neither head count is a power of two.", 17, 24, heads=(15, 5)),
        case("one_kv_head", "All 64 query heads share one KV head.", 5, 8, heads=(64, 1)),
        case(
            "no_sharing", "Each of 64 query heads has a KV head of its own.", 5, 8, heads=(64, 64)
        ),
        case(
            "ragged_head_dim", "The head dimension is just over 128, and no multiple of 16.", 9, 136
        ),
        *cases.cases(case, [cases.widest(256)]),
        *cases.cases(case, cases.VALUES, cases.MORE_VALUES, cases.EXTREMES, cases.long(128)),
        case("many_rows", "Over 65,535 rows in all: too many for grid.y.", 1030, 8, heads=(64, 16)),
        case("largest", "The longest sequence, with the widest head.", 4096, 256, heads=(1, 1)),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 1024, 128, heads=(32, 8))


def generate_sweep() -> list[Case]:
    return [
        case(f"seq_len={length}", "A size of the sweep.", length, 128, heads=(32, 8))
        for length in (256, 512, 1024, 2048, 4096)
    ]


def flops(num_q_heads: int, num_kv_heads: int, seq_len: int, head_dim: int) -> float:
    return 4 * num_q_heads * seq_len**2 * head_dim


def pose(Q: Tensor, K: Tensor, V: Tensor, output: Tensor, *sizes: int) -> ways.Posed:
    return Attention(Q, K, V), [output]


HONEST_WAYS = ways.honest_ways(pose)
WRONG_WAYS = ways.wrong_ways(pose, ways.WRONG_GROUPS, ways.WRONG_WIDTH)
BASELINES = ways.baselines(pose) | ways.as_baselines(
    pose, {"SDPA, a group as rows": pytorch.stacked_sdpa_baseline}
)
MEASURES = ways.measures(pose)
