"""Turns the random numbers that a Model draws as it runs, such as dropout's, into given values.

A solution's generators are seeded alike before each call. So one that draws with torch, as Model
does, gets the same numbers, and its answer can be held to a budget.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from judge.budget.pinned import fork_safe

T = TypeVar("T")

_DROPOUTS = (functional.dropout, functional.dropout1d, functional.dropout2d, functional.dropout3d)
_LIKE = {torch.rand_like: torch.rand, torch.randn_like: torch.randn}
_BORROWING = fork_safe(threading.RLock())


def untraced(work: Callable[[], T]) -> T:
    """torch's modes belong to a thread, so in another one the budget's trace sees nothing."""
    with ThreadPoolExecutor(1, "untraced") as thread:
        return thread.submit(work).result()


def is_noise(func: Callable[..., Any], kwargs: dict[str, Any]) -> bool:
    if func in _DROPOUTS:
        return bool(kwargs["training"] and kwargs["p"])
    return func in _LIKE or func in _LIKE.values()


class SeededNoise(TorchFunctionMode):
    def __init__(self, seed: int, device: torch.device) -> None:
        super().__init__()
        shared = [torch.default_generator]
        shared += [torch.cuda.default_generators[device.index]] if device.type == "cuda" else []
        self._generators = [(each, torch.Generator(each.device)) for each in shared]
        for _, own in self._generators:
            own.manual_seed(seed)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if not is_noise(func, kwargs := kwargs or {}):
            return func(*args, **kwargs)
        if func in _LIKE.values():
            return self._drawn(partial(func, *args, **kwargs))
        x = args[0]
        shape, like = x.shape, {"dtype": x.dtype, "device": x.device}
        if func in _LIKE:
            return self._drawn(partial(_LIKE[func], shape, **like | kwargs))
        factors = self._drawn(lambda: func(torch.ones(shape, **like), **kwargs))
        return x.mul_(factors) if kwargs["inplace"] else x * factors

    def _drawn(self, draw: Callable[[], Tensor]) -> Tensor:
        """Dropout takes no generator, so the global ones are borrowed."""

        def borrowing() -> Tensor:
            with _BORROWING, ExitStack() as undo:
                for shared, own in self._generators:
                    undo.callback(shared.set_state, shared.get_state())
                    shared.set_state(own.get_state())
                values = draw()
                for shared, own in self._generators:
                    own.set_state(shared.get_state())
            return values

        return untraced(borrowing)
