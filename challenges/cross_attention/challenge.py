"""Cross-attention: H heads of M queries over N keys, stored with the heads inside each row."""

import torch
from torch import Tensor

from judge import Case
from reference import cases, ways
from reference.inputs import NORMAL, Family, heads_inside, literal
from reference.problem import Attention


def reference_impl(
    Q: Tensor, K: Tensor, V: Tensor, output: Tensor, M: int, N: int, H: int, D: int
) -> None:
    scores = Q.transpose(0, 1) @ K.permute(1, 2, 0) / D**0.5
    output.copy_((torch.softmax(scores, dim=-1) @ V.transpose(0, 1)).transpose(0, 1))


def case(
    name: str, reason: str, N: int, D: int, inputs: Family = NORMAL, M: int = 0, H: int = 0
) -> Case:
    H = H or min(N, 2)
    sizes = {"M": M or cases.other_length(N), "N": N, "H": H, "D": D}
    return Case(name, reason, sizes, heads_inside(inputs, "H"))


def generate_example_test() -> Case:
    inputs = literal(
        Q=[[[1, 0], [0, 2]]],
        K=[[[1, 0], [1, 0]], [[0, 1], [0, 1]]],
        V=[[[1, 2], [3, 4]], [[5, 6], [7, 8]]],
    )
    sizes = {"M": 1, "N": 2, "H": 2, "D": 2}
    return Case("example", "One query, whose two heads prefer different keys.", sizes, inputs)


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.essential(widest_d=256, timed_d=128)),
        case("odd_heads", "Five heads, and more queries than keys.", 3, 33, M=19, H=5),
        case("most_queries", "M·H is too large for grid.y.", 70, 8, M=4096, H=64),
        case("most_keys", "The most keys, with the widest head.", 4096, 256, M=130, H=3),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 2048, 128, M=1024, H=16)


def generate_sweep() -> list[Case]:
    return [
        case(f"N={N}", "A size of the sweep.", N, 128, M=N // 2, H=16)
        for N in (512, 1024, 2048, 4096)
    ]


def flops(M: int, N: int, H: int, D: int) -> float:
    return 4 * M * N * H * D


def pose(Q: Tensor, K: Tensor, V: Tensor, output: Tensor, *sizes: int) -> ways.Posed:
    q, k, v, out = (x.transpose(0, 1) for x in (Q, K, V, output))
    return Attention(q, k, v), [out]


HONEST_WAYS = ways.honest_ways(pose)
WRONG_WAYS = ways.wrong_ways(pose, ways.WRONG_WIDTH, ways.WRONG_LAYOUT, ways.WRONG_LENGTH)
BASELINES = ways.baselines(pose)
MEASURES = ways.measures(pose)
