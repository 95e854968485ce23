"""Counts a way's work as it runs, and stops it before it passes a limit."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from judge.budget.precision import unit_of
from judge.grading.operations import Interception, factors, product_elements
from judge.records.errors import Skip

# A step is about a nanosecond of one core, but it is a count: the same on every machine.
STEPS_PER_OPERATION = 10_000
MULTIPLICATIONS_PER_STEP = 16

_FACTORIES = {"empty", "zeros", "ones", "full"}
_REDUCTIONS = {"sum", "mean", "var", "std", "var_mean", "std_mean", "linalg_vector_norm"}
_ALONG_A_DIMENSION = {"_softmax", "_log_softmax", "cumsum"}
_NORMALISATIONS = {"native_layer_norm", "native_group_norm", "native_batch_norm"}
_MOVES = {"clone", "cat", "stack", "index", "index_select", "gather", "embedding", "_unsafe_view"}
_MOVES |= {"constant_pad_nd", "repeat", "flip", "roll", "tril", "triu"}
_FP8_CORES_UNIT = 2**-9
"""They cut each term to 13 bits of a run's sum, which hides as much as this rounding would."""


OVER_THE_LIMIT = "over the work limit without a GPU"
OUT_OF_MEMORY = "the card has too little free memory for it"


class TooLarge(Skip):
    def __init__(self, max_bytes: float) -> None:
        super().__init__(f"it makes a tensor of over {max_bytes / 2**20:,.0f} MiB")


@dataclass(frozen=True)
class Profile:
    """What one run did."""

    steps: int
    longest_sum: int
    multiplies_matrices: bool
    narrow_unit: float
    """The unit roundoff of the coarsest type under float32 that it rounds to, or else 0. In a
    reference, that declares an allowance."""
    longest_clean_product: int
    """The longest sum of a product, if no sum takes in a value that was so rounded; or else 0."""


class WorkMeter(Interception):
    def __init__(self, max_steps: float, max_bytes: float) -> None:
        super().__init__()
        self._max_steps, self._max_bytes = max_steps, max_bytes
        self._steps, self._longest_sum = 0, 1
        self._multiplies, self._narrow_unit, self._longest_clean_product = False, 0.0, 0

    @property
    def profile(self) -> Profile:
        return Profile(
            self._steps,
            self._longest_sum,
            self._multiplies,
            self._narrow_unit,
            self._longest_clean_product,
        )

    def run(self, name: str, func: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if func.is_view:
            self._charge(0)
            return func(*args, **kwargs)
        tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
        elements = max((tensor.numel() for tensor in tensors), default=0)
        terms = 0
        if where := factors(name):
            left, right = args[where]
            made, terms = product_elements(left, right), left.shape[-1]
        elif name == "convolution":
            made, terms = elements // args[0].shape[1] * args[1].shape[0], args[1][0].numel()
        elif name in _FACTORIES:
            made = math.prod(args[0])
        elif len(tensors) > 1 and torch.Tag.pointwise in func.tags:
            made = math.prod(np.broadcast_shapes(*(tensor.shape for tensor in tensors)))
        else:
            made = 0
        self._make_room(made * max((tensor.itemsize for tensor in tensors), default=4))
        self._charge(max(elements, made) + made * terms // MULTIPLICATIONS_PER_STEP)
        result = func(*args, **kwargs)
        if isinstance(first := result[0] if isinstance(result, tuple) else result, torch.Tensor):
            self._make_room(first.nbytes)
            if first.is_floating_point() or first.is_complex():
                if name == "_scaled_mm":
                    self._narrow_unit = max(self._narrow_unit, _FP8_CORES_UNIT)
                self._count_sum(terms or _terms(name, args, result), in_product=terms > 0)
                if first.itemsize < 4 and _may_round(name, tensors, first):
                    self._narrow_unit = max(self._narrow_unit, unit_of(first.dtype))
        return result

    def _count_sum(self, terms: int, in_product: bool) -> None:
        self._multiplies |= in_product
        self._longest_sum = max(self._longest_sum, terms)
        if self._narrow_unit and terms > 1:
            self._longest_clean_product = 0
        elif in_product:
            self._longest_clean_product = max(self._longest_clean_product, terms)

    def _charge(self, steps: int) -> None:
        self._steps += STEPS_PER_OPERATION + steps
        if self._steps > self._max_steps:
            raise Skip(OVER_THE_LIMIT)

    def _make_room(self, size: int) -> None:
        if size > self._max_bytes:
            raise TooLarge(self._max_bytes)


def _may_round(name: str, tensors: list[torch.Tensor], result: torch.Tensor) -> bool:
    if name in ("_to_copy", "copy_"):
        return tensors[-1].dtype != result.dtype and tensors[-1].itemsize >= result.itemsize
    return name not in _MOVES


def _terms(name: str, args: list[Any], result: Any) -> int:
    """The length of the sums inside an operation other than a product."""
    if name in _ALONG_A_DIMENSION:
        return args[0].shape[args[1]] if args[0].dim() else 1
    if name.startswith("_fft_"):
        return math.prod(args[0].shape[dim] for dim in args[1])
    if name in _REDUCTIONS or name in _NORMALISATIONS:
        sums = result[1] if isinstance(result, tuple) else result
        return args[0].numel() // max(sums.numel(), 1)
    return 1
