"""Checks what ModelNew returned, and copies it into the judge's buffers."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from judge.forms.messages import Fault, RequestFailed
from judge.forms.python.hosted import Tensors
from judge.records.text import counted


def hand_over(names: Any, result: object, tensors: Tensors) -> None:
    """`names` is nested as Model's result is."""
    for name, returned in _pairs(names, result):
        _check(name if name != names else "", returned, tensors[name])
        tensors[name].copy_(returned)


def _pairs(wanted: Any, got: Any) -> Iterator[tuple[str, Any]]:
    """A list may stand for a tuple, and a tuple for a list."""
    if isinstance(wanted, str):
        yield wanted, got
    elif isinstance(wanted, dict) and isinstance(got, Mapping) and set(got) == set(wanted):
        for key in wanted:
            yield from _pairs(wanted[key], got[key])
    elif all(isinstance(each, list | tuple) for each in (wanted, got)) and len(got) == len(wanted):
        for pair in zip(wanted, got, strict=True):
            yield from _pairs(*pair)
    elif wanted is not None or got is not None:
        raise _unlike(kind_of(got), kind_of(wanted))


def _check(name: str, got: Any, wanted: Tensor) -> None:
    """Only a plain tensor is known to hold its values by the time that the clock stops."""
    if not isinstance(got, Tensor):
        raise _unlike(kind_of(got), "a tensor", name)
    if type(got) not in (Tensor, nn.Parameter):
        raise _unlike(f"a {type(got).__name__}, a subclass of Tensor", "a plain tensor", name)
    if got.layout is not torch.strided or got.is_nested or got.is_neg():
        raise _unlike("a sparse, nested or lazily negated tensor", "a plain one", name)
    if got.shape != wanted.shape:
        raise _unlike(f"the shape {list(got.shape)}", str(list(wanted.shape)), name)
    if got.dtype != wanted.dtype:
        raise _unlike(f"the type {got.dtype}", str(wanted.dtype), name)
    if got.device != wanted.device:
        raise _unlike(f"a tensor on the device {got.device.type}", "one beside its inputs", name)


def kind_of(value: object) -> str:
    if isinstance(value, Mapping):
        return f"a dict with the keys {list(value)}"
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__} of {counted(len(value), 'item')}"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def _unlike(got: str, wanted: str, name: str = "") -> RequestFailed:
    place = f"as '{name}', " if name else ""
    message = f"{place}ModelNew returned {got}, where Model returns {wanted}"
    return RequestFailed(Fault.WRONG_RESULT, message)
