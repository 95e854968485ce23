"""A matrix product of bfloat16 operands, with float32 sums."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from judge import Case, normal, uniform

STANDARD = normal()
POSITIVE = uniform(0.5, 1)


def reference_impl(A: Tensor, B: Tensor, C: Tensor, M: int, N: int, K: int) -> None:
    C.copy_(A.float() @ B.float())


def turning(rng: Generator, shape: tuple[int, int]) -> NDArray[Any]:
    """Against a positive A, each sum rises for half its length and then falls back. The result is
    small, and so is its tolerance, but a narrow sum has made its errors at the peak."""
    values = POSITIVE(rng, shape)
    values[shape[0] // 2 :] *= -1
    return values


def case(
    name: str, reason: str, M: int, N: int, K: int, A: Any = STANDARD, B: Any = STANDARD
) -> Case:
    return Case(name, reason, {"M": M, "N": N, "K": K}, {"A": A, "B": B})


def generate_example_test() -> Case:
    A, B = [[1, 2, 3], [4, 5, 6]], [[1, 0], [0, 1], [2, -1]]
    return case("example", "A 2 × 3 matrix times a 3 × 2 one.", 2, 2, 3, A, B)


def generate_functional_test() -> list[Case]:
    huge, tiny = uniform(-(2**20), 2**20), normal(std=2**-30)
    cancel = "The sums rise and then cancel, which a narrow accumulator cannot follow."
    return [
        case("smallest", "Every size is 1.", 1, 1, 1),
        case("ragged", "The sizes are odd, and all differ.", 19, 35, 67),
        case("huge_a", "A is too large for half, and B too small.", 5, 6, 24, huge, tiny),
        case("huge_b", "B is too large for half, and A too small.", 5, 6, 24, tiny, huge),
        case("cancelling", cancel, 8, 8, 2048, POSITIVE, turning),
        case("large_ragged", "Many tiles, with a partial one along every edge.", 1031, 773, 1547),
        case("longest", cancel, 136, 264, 16384, POSITIVE, turning),
    ]


def generate_performance_test() -> Case:
    return case("performance", "The timed case.", 4096, 4096, 4096)


def generate_sweep() -> list[Case]:
    return [case(f"M=N=K={n}", "A size of the sweep.", n, n, n) for n in (512, 1024, 2048, 4096)]


def flops(M: int, N: int, K: int) -> float:
    return 2 * M * N * K


def split_k(
    partial_type: torch.dtype, A: Tensor, B: Tensor, C: Tensor, M: int, N: int, K: int
) -> None:
    """Four blocks share each sum, and store their parts in that type."""
    parts = map(torch.matmul, A.float().chunk(4, 1), B.float().chunk(4, 0))
    C.copy_(torch.stack([part.to(partial_type) for part in parts]).float().sum(0))


def of(operands: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]) -> Callable[..., None]:
    return lambda A, B, *rest: reference_impl(*operands(A, B), *rest)


def whole_tiles(A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
    end = max(len(B) // 16 * 16, 16)
    return A[:, :end], B[:end]


HONEST_WAYS = {"split K, with float32 parts": partial(split_k, torch.float32)}
WRONG_WAYS = {
    "split K, with bfloat16 parts": partial(split_k, torch.bfloat16),
    "operands in half": of(lambda A, B: (A.half(), B.half())),
    "B read as column-major": of(lambda A, B: (A, B.view(B.shape[::-1]).T)),
    "the last partial tile of K lost": of(whole_tiles),
}
BASELINES = {"torch.matmul": lambda A, B, C, M, N, K: partial(torch.matmul, A, B, out=C)}
