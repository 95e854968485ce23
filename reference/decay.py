"""Attention without a softmax, whose weights fade with distance: honest and wrong ways."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from reference.arithmetic import PLAIN, Arithmetic
from reference.faults import TILE
from reference.masks import positions
from reference.problem import tiles

Fading = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From gamma and the positions i and j to the factor on each score."""


@dataclass(frozen=True)
class Decaying:
    """Q, K and V are (heads, length, d)."""

    Q: Tensor
    K: Tensor
    V: Tensor
    gamma: float

    @property
    def length(self) -> int:
        return self.Q.shape[1]

    @property
    def scale(self) -> float:
        return self.Q.shape[2] ** -0.5

    def factors(self, fading: Fading) -> Tensor:
        gamma = self.Q.new_tensor(self.gamma)
        return fading(gamma, *positions(self.length, self.length, self.Q.device)) * self.scale


def by_power(gamma: Tensor, i: Tensor, j: Tensor) -> Tensor:
    return torch.where(j <= i, gamma ** (i - j), 0)


def by_logarithm(gamma: Tensor, i: Tensor, j: Tensor) -> Tensor:
    return torch.where(j <= i, torch.exp((i - j) * gamma.log()), 0)


WRONG_FADINGS: dict[str, Fading] = {
    "a decay one step too strong": lambda gamma, i, j: gamma * by_power(gamma, i, j),
    "a decay by tile-local index": lambda gamma, i, j: (
        by_power(gamma, i % TILE, j % TILE) * (j <= i)
    ),
    "no diagonal": lambda gamma, i, j: by_power(gamma, i, j) * (j < i),
    "a mask by multiplication": lambda gamma, i, j: gamma ** (i - j) * (j <= i),
    "gamma^i · gamma^-j": lambda gamma, i, j: torch.where(j <= i, gamma**i * gamma**-j, 0),
    "keys over 64 back dropped": lambda gamma, i, j: by_power(gamma, i, j) * (i - j <= 64),
}


def dense(
    problem: Decaying, fading: Fading = by_power, arithmetic: Arithmetic = PLAIN
) -> list[Tensor]:
    weights = arithmetic.product(problem.Q, problem.K.mT) * problem.factors(fading)
    return [arithmetic.product(weights, problem.V)]


def recurrent(problem: Decaying, rows: int) -> list[Tensor]:
    """Linear in the length: all earlier chunks are one d × d state, Σ gamma^age · kᵀv."""
    Q, K, V, gamma = problem.Q, problem.K, problem.V, problem.gamma
    state = Q.new_zeros(len(Q), K.shape[2], V.shape[2])
    chunks = []
    for part in tiles(problem.length, rows):
        chunk = Decaying(Q[:, part], K[:, part], V[:, part], gamma)
        steps = torch.arange(1, chunk.length + 1, device=Q.device, dtype=Q.dtype)[:, None]
        chunks.append(dense(chunk)[0] + chunk.Q @ state * (gamma**steps * problem.scale))
        state = (
            gamma**chunk.length * state + (chunk.K * gamma ** (chunk.length - steps)).mT @ chunk.V
        )
    return [torch.cat(chunks, dim=1)]


def dense_baseline(problem: Decaying) -> Callable[[], Tensor]:
    factors = problem.factors(by_power)
    return lambda: (problem.Q @ problem.K.mT).mul_(factors) @ problem.V
