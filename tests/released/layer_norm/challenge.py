"""Layer normalisation. Write the mathematics and the inputs; the judge derives the tolerance."""

from typing import Any

import torch
from torch import Tensor

from judge import Case, constant, normal, uniform


def reference_impl(
    X: Tensor, gamma: Tensor, beta: Tensor, Y: Tensor, M: int, N: int, eps: float
) -> None:
    centred = X - X.mean(dim=1, keepdim=True)
    variance = (centred * centred).mean(dim=1, keepdim=True)
    Y.copy_(centred / torch.sqrt(variance + eps) * gamma + beta)


def case(name: str, reason: str, M: int, N: int, **inputs: Any) -> Case:
    usual: dict[str, Any] = {"X": normal(), "gamma": uniform(-2, 2), "beta": uniform(-2, 2)}
    return Case(name, reason, {"M": M, "N": N, "eps": 1e-5}, usual | inputs)


def generate_example_test() -> Case:
    return case(
        "example",
        "The second row is the first one scaled and shifted, so both give nearly the same.",
        M=2,
        N=3,
        X=[[1, 2, 3], [10, 30, 50]],
        gamma=[1, 1, 2],
        beta=[0, 0.5, 0],
    )


def generate_functional_test() -> list[Case]:
    """A failed case shows its reason to the submitter, so each says what it probes."""
    return [
        case("smallest", "With one column the variance is 0, and Y is beta.", 1, 1),
        case("ragged", "Neither size is a multiple of a warp.", 33, 65),
        case("large_mean", "The mean dwarfs the spread.", 8, 64, X=normal(1000, 1)),
        case("small_spread", "The variance is near eps.", 8, 64, X=normal(0, 0.003)),
        case("constant_rows", "Only eps keeps the divisor from 0.", 4, 40, X=constant(0.5)),
        case("widest", "A row is longer than a block has threads.", 2, 8192),
        case("tallest", "There are more rows than grid.y can count.", 70000, 3),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 2048, 1024)


# All that follows is optional: the judge also derives honest and wrong ways of its own.


def fused(X: Tensor, gamma: Tensor, beta: Tensor, Y: Tensor, M: int, N: int, eps: float) -> None:
    Y.copy_(torch.nn.functional.layer_norm(X, (N,), gamma, beta, eps))


def one_pass(X: Tensor, gamma: Tensor, beta: Tensor, Y: Tensor, M: int, N: int, eps: float) -> None:
    mean = X.mean(dim=1, keepdim=True)
    variance = (X * X).mean(dim=1, keepdim=True) - mean * mean
    Y.copy_((X - mean) / torch.sqrt(variance + eps) * gamma + beta)


def no_eps(X: Tensor, gamma: Tensor, beta: Tensor, Y: Tensor, M: int, N: int, eps: float) -> None:
    reference_impl(X, gamma, beta, Y, M, N, 0.0)


HONEST_WAYS = {"torch's layer_norm": fused}
WRONG_WAYS = {"variance as E[x²] − E[x]²": one_pass, "eps left out": no_eps}


def flops(M: int, N: int, eps: float) -> float:
    return 8 * M * N
