"""How much one validation may do. Without a GPU it is a count, the same on every machine."""

import math
from dataclasses import dataclass

import torch

CARD_SHARE = 1 / 16
"""A dense way keeps three or four of its largest tensors alive, and the card may be shared."""


@dataclass(frozen=True)
class Allowance:
    """For one run of one way on one case."""

    elements: float = math.inf
    """In the case's own tensors."""
    steps: float = math.inf
    """As the meter counts them."""
    tensor_bytes: float = math.inf


@dataclass(frozen=True)
class Work:
    device: str
    case: Allowance
    performance: Allowance
    """Larger, since only the performance test shows conditioning."""
    way: Allowance
    """For an author's way, which may take the long road on a case that is small."""
    small: float = math.inf
    """The steps of a reference up to which every way runs. Past them, only a few do."""


ON_THE_CPU = Work(
    "cpu",
    case=Allowance(2**21, 1.5e7, 2**27),
    # Admits attention over 5000 × 128, which takes 6e8 steps; its distances in int64 take 200 MB.
    performance=Allowance(2**23, 7.5e8, 2**28),
    way=Allowance(2**21, 6e7, 2**27),
    small=1.5e7,
)


def work_on(device: str) -> Work:
    if device == "cpu":
        return ON_THE_CPU
    whole = Allowance(
        tensor_bytes=CARD_SHARE * torch.cuda.get_device_properties(device).total_memory
    )
    return Work(device, whole, whole, whole)
