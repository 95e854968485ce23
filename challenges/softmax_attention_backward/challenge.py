"""The gradients of softmax attention, from its inputs alone."""

import torch
from torch import Tensor

from judge import Case
from reference import backward_ways, cases, faults, ways
from reference.backward_ways import Backward
from reference.inputs import NORMAL, STANDARD, Family, adding, literal
from reference.problem import Attention


def reference_impl(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    dO: Tensor,
    dQ: Tensor,
    dK: Tensor,
    dV: Tensor,
    M: int,
    N: int,
    d: int,
) -> None:
    # Two passes, as in a kernel: the scores that P is rebuilt from need not round as those behind
    # m and l did. torch.softmax would promise that their errors cancel.
    scores = Q @ K.T / d**0.5
    weights = torch.exp(scores - scores.amax(dim=-1, keepdim=True))
    P = weights / weights.sum(dim=-1, keepdim=True)
    O = P @ V
    dS = P * (dO @ V.T - (dO * O).sum(dim=-1, keepdim=True))
    dQ.copy_(dS @ K / d**0.5)
    dK.copy_(dS.T @ Q / d**0.5)
    dV.copy_(P.T @ dO)


def case(name: str, reason: str, N: int, d: int, inputs: Family = NORMAL, M: int = 0) -> Case:
    sizes = {"M": M or cases.other_length(N), "N": N, "d": d}
    return Case(name, reason, sizes, adding(inputs, dO=STANDARD))


def generate_example_test() -> Case:
    identity = [[1, 0], [0, 1]]
    inputs = literal(Q=identity, K=identity, V=[[1, 2], [3, 4]], dO=identity)
    return case("example", "With dO the identity, dV is the transpose of P.", 2, 2, inputs, M=2)


def generate_functional_test() -> list[Case]:
    return [
        *cases.cases(case, cases.essential(widest_d=128, timed_d=128), [cases.LARGEST_GRADIENT]),
        case("more_queries", "More queries than keys: M and N cannot be swapped.", 3, 33, M=65),
        case(
            "most_queries", "M is too large for grid.y, and M·N is at its limit.", 1000, 8, M=100000
        ),
        case("most_keys", "N is too large for grid.y, or for shared memory.", 100000, 32, M=33),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 4096, 128, M=8192)


def generate_sweep() -> list[Case]:
    return [
        case(f"M={M}", "A size of the sweep.", M // 2, 128, M=M) for M in (1024, 2048, 4096, 8192)
    ]


def flops(M: int, N: int, d: int) -> float:
    """Five products: the scores, dP, dQ, dK and dV."""
    return 10 * M * N * d


def pose(
    Q: Tensor, K: Tensor, V: Tensor, dO: Tensor, *rest: Tensor
) -> tuple[Backward, list[Tensor]]:
    task = Backward(Attention(Q[None], K[None], V[None]), dO[None])
    return task, [gradient[None] for gradient in rest[:3]]


HONEST_WAYS = ways.as_ways(pose, backward_ways.HONEST)
WRONG_WAYS = ways.as_ways(
    pose,
    {
        **backward_ways.WRONG,
        "no maximum subtracted": backward_ways.after(faults.no_maximum),
        "a maximum that starts at 0": backward_ways.after(faults.maximum_from(0)),
        "a maximum that starts at -50000": backward_ways.after(faults.maximum_from(-50000)),
    },
)
BASELINES = backward_ways.baselines(pose)
MEASURES = backward_ways.measures(pose)
