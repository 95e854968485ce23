"""Pairs what a kernel gave with what its reference returns, tensor by tensor."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from judge.budget.derive import LazyBudget
from judge.records.errors import BadInput
from judge.records.text import counted


class Unlike(Exception):
    """A result differs from the reference's in structure, shape or type."""


def budgets_in(returned: Any) -> dict[str, LazyBudget]:
    """By names such as `result` and `result[1]['mean']`."""
    budgets = {name: budget for name, budget, _ in _pairs(returned, returned, "result")}
    if not budgets:
        raise BadInput("the reference returns no tensor; it must return its result")
    return budgets


def tensors_in(got: Any, returned: Any) -> dict[str, Tensor]:
    return {
        name: _like(name, each, wanted) for name, wanted, each in _pairs(returned, got, "result")
    }


def _pairs(wanted: Any, got: Any, name: str) -> Iterator[tuple[str, LazyBudget, Any]]:
    """A list may stand for a tuple, and a tuple for a list."""
    if isinstance(wanted, LazyBudget):
        yield name, wanted, got
    elif isinstance(wanted, Mapping) and isinstance(got, Mapping) and set(got) == set(wanted):
        for key in wanted:
            yield from _pairs(wanted[key], got[key], f"{name}[{key!r}]")
    elif _is_sequence(wanted) and _is_sequence(got) and len(got) == len(wanted):
        for place, pair in enumerate(zip(wanted, got, strict=True)):
            yield from _pairs(*pair, f"{name}[{place}]")
    elif not (wanted is None or isinstance(wanted, Mapping) or _is_sequence(wanted)):
        raise BadInput(
            f"the reference returns {_kind(wanted)} as '{name}'; it must return a tensor, or a "
            "tuple, list or dict of them"
        )
    elif wanted is not None or got is not None:
        raise _unlike("structure", name, _kind(got), _kind(wanted))


def _like(name: str, got: Any, wanted: LazyBudget) -> Tensor:
    """Any integer type stands for another, and a float type for one that is no more precise."""
    try:
        tensor = _as_tensor(got)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise _unlike("structure", name, _kind(got), "a tensor") from error
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    if tuple(tensor.shape) != wanted.shape:
        if _is_sequence(got) and any(hasattr(each, "shape") for each in got):
            raise _unlike("structure", name, _kind(got), "a tensor")
        raise _unlike("shape", name, str(list(tensor.shape)), str(list(wanted.shape)))
    given, expected = (str(each.dtype).removeprefix("torch.") for each in (tensor, wanted))
    if tensor.is_floating_point() != wanted.dtype.is_floating_point:
        raise _unlike("type", name, given, expected)
    if tensor.is_floating_point() and torch.finfo(tensor.dtype).eps > max(
        torch.finfo(dtype).eps for dtype in (wanted.dtype, torch.float32)
    ):
        advice = f". If that is meant, end the reference with .to({tensor.dtype})"
        raise _unlike("type", name, given, expected + advice)
    # A byte other than 0 and 1 is no bool, though torch would read it as True.
    return tensor.view(torch.uint8) if tensor.dtype == torch.bool else tensor


def _as_tensor(got: Any) -> Tensor:
    if isinstance(got, Tensor):
        if got.is_meta:
            raise TypeError("it has no data")
        return got.detach().to_dense().resolve_conj().resolve_neg()
    if hasattr(got, "__dlpack__") and not isinstance(got, np.ndarray):
        return torch.from_dlpack(got)
    if hasattr(got, "__cuda_array_interface__"):
        return torch.as_tensor(got, device="cuda")
    array = np.asarray(got)
    return torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _kind(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"a dict with the keys {list(value)}"
    if _is_sequence(value):
        return (
            f"a {'list' if isinstance(value, list) else 'tuple'} of {counted(len(value), 'item')}"
        )
    if isinstance(value, Tensor):
        return "a tensor without data" if value.is_meta else "a tensor"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def _unlike(aspect: str, name: str, given: str, expected: str) -> Unlike:
    return Unlike(f"Wrong {aspect} of '{name}': got {given}, but the reference returns {expected}")
