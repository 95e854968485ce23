"""The step between a transformer's layers: add to the residual stream, and normalise it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import rms_norm

from judge import Case, constant, normal, uniform

STANDARD = normal()


def reference_impl(
    X: Tensor, residual: Tensor, weight: Tensor, Y: Tensor, M: int, N: int, eps: float
) -> None:
    # Each .bfloat16().float() allows that value to be rounded; the sum has no such allowance.
    h = X.float() + residual.float()
    residual.copy_(h)
    h = h.bfloat16().float()
    normalised = h * torch.rsqrt((h * h).mean(dim=1, keepdim=True) + eps)
    Y.copy_(normalised.bfloat16().float() * weight.float())


def loud_columns(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    """One in each row, which is the last in the first row. It holds most of the row's squares."""
    values, columns = STANDARD(rng, shape), rng.integers(shape[1], size=shape[0])
    columns[0] = -1
    values[np.arange(shape[0]), columns] = 1000
    return values


def loud_start(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    """Each later square is just under 2⁻⁸ of an early one, so a bfloat16 sum drops it."""
    values = uniform(0.056, 0.061)(rng, shape)
    values[:, : shape[1] // 256] = 1
    return values


def case(name: str, reason: str, M: int, N: int, X: Any = STANDARD, eps: float = 1e-5) -> Case:
    """The residual is drawn as X is."""
    inputs = {"X": X, "residual": X, "weight": uniform(-4, 4)}
    return Case(name, reason, {"M": M, "N": N, "eps": eps}, inputs)


def generate_example_test() -> Case:
    inputs: dict[str, Any] = {
        "X": [[1, 1, 1, 1], [0, 2, 0, 0]],
        "residual": [[1, -3, 1, 1], [0, 4, 0, 8]],
        "weight": [1, 1, 2, 0.5],
    }
    reason = "The rows of X + residual have root mean squares of 2 and 5."
    return Case("example", reason, {"M": 2, "N": 4, "eps": 1e-5}, inputs)


def generate_functional_test() -> list[Case]:
    tiny = normal(std=0.0005)
    return [
        case("smallest", "With one column, Y is ±weight.", 1, 1),
        case("ragged", "An odd length, so every other row is not aligned for pairs.", 5, 67),
        case("large_mean", "No mean is subtracted, as it is in layer norm.", 3, 40, normal(5, 1)),
        case("large_values", "The squares overflow half.", 3, 40, uniform(-9900, 9900)),
        case("near_eps", "The mean square is about eps, which is smaller.", 3, 40, tiny, eps=1e-6),
        case("zero_rows", "Only eps keeps the divisor from 0.", 2, 24, constant(0)),
        case("loud_columns", "One element holds most of a row's squares.", 3, 4099, loud_columns),
        case(
            "widest",
            "Faint squares follow loud ones; a narrow sum drops them.",
            1,
            32768,
            loud_start,
        ),
        case("tallest", "The most rows.", 16384, 31),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 4096, 4096)


def generate_sweep() -> list[Case]:
    return [case(f"M={4**k}", "A size of the sweep.", 4**k, 4096) for k in range(1, 7)]


def flops(M: int, N: int, eps: float) -> float:
    return 5 * M * N


def way(
    norm: Callable[[Tensor, float], Tensor], stored: Callable[[Tensor], Tensor] = lambda h: h
) -> Callable[..., None]:
    """`norm` takes h in float32, and eps."""

    def run(
        X: Tensor, residual: Tensor, weight: Tensor, Y: Tensor, M: int, N: int, eps: float
    ) -> None:
        h = X.float() + residual
        residual.copy_(stored(h))
        Y.copy_(norm(h, eps) * weight)

    return run


def normalised(h: Tensor, eps: float, squared: Tensor | None = None) -> Tensor:
    squares = (h if squared is None else squared).square().float()
    return h / (squares.sum(1, keepdim=True) / h.shape[1] + eps).sqrt()


def in_torch(
    X: Tensor, residual: Tensor, weight: Tensor, Y: Tensor, M: int, N: int, eps: float
) -> Callable[[], tuple[Tensor, Tensor]]:
    return lambda: (residual.add_(X), rms_norm(residual, (N,), weight, eps))


HONEST_WAYS = {
    "all in float32": way(normalised),
    "torch's rms_norm": way(lambda h, eps: rms_norm(h.bfloat16(), h.shape[1:], eps=eps)),
}
WRONG_WAYS = {
    "eps left out": way(lambda h, eps: normalised(h, 0)),
    "eps fixed at 1e-5": way(lambda h, eps: normalised(h, 1e-5)),
    "eps outside the root": way(lambda h, eps: h / (h.square().mean(1, True).sqrt() + eps)),
    "the mean subtracted": way(lambda h, eps: normalised(h - h.mean(1, True), eps)),
    "squares in half": way(lambda h, eps: normalised(h, eps, h.half())),
    "a long row's last square lost": way(
        lambda h, eps: normalised(h, eps, h[:, :-1] if h.shape[1] > 4096 else h)
    ),
    "the residual normalised too": way(normalised, stored=lambda h: normalised(h, 1e-5)),
}
BASELINES = {"add, then rms_norm": in_torch}
