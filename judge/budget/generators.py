"""Global random generators that are one thread's own for a while.

Seeding the real ones and putting them back would be simpler, but the caller's other threads draw
from those too. So the functions of `random` and `numpy.random`, and torch's for seeding, are
replaced by ones that look at which thread calls them, and torch's operations get a generator.
"""

import functools
import operator
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode, _push_mode

from judge.budget.pinned import Pinned, fork_safe

_thread = threading.local()


class _Generators:
    """Each gives the stream that the global one would, under the same seed."""

    def __init__(self, seed: int) -> None:
        self._seed = self._torch_seed = seed
        self._torch: dict[torch.device, torch.Generator] = {}

    @functools.cached_property
    def python(self) -> random.Random:
        return random.Random(self._seed)

    @functools.cached_property
    def numpy(self) -> np.random.RandomState:
        return np.random.RandomState(self._seed % 2**32)

    @property
    def cpu(self) -> torch.Generator:
        return self.on(torch.device("cpu"))

    def on(self, device: torch.device) -> torch.Generator:
        if device not in self._torch:
            self._torch[device] = torch.Generator(device).manual_seed(self._torch_seed)
        return self._torch[device]

    def manual_seed(self, seed: int) -> torch.Generator:
        self._torch_seed, self._torch = int(seed), {}
        return self.cpu


_ROUTES: dict[tuple[Any, str], str] = {
    **{(random, name): f"python.{name}" for name in random.__all__ if hasattr(random.Random, name)},
    **{
        (np.random, name): f"numpy.{name}"
        for name in np.random.__all__
        if hasattr(np.random.RandomState, name)
    },
    **{(np.random, name): "numpy.random_sample" for name in ("ranf", "sample")},
    **{
        (module, name): method
        for module in (torch, torch.random)
        for name, method in [
            ("manual_seed", "manual_seed"),
            ("initial_seed", "cpu.initial_seed"),
            ("get_rng_state", "cpu.get_state"),
            ("set_rng_state", "cpu.set_state"),
        ]
    },
}


def _reroute() -> Callable[[], None]:
    originals = {route: getattr(*route) for route in _ROUTES}
    for route, original in originals.items():
        setattr(*route, _by_thread(original, _ROUTES[route]))

    def restore() -> None:
        for route, original in originals.items():
            setattr(*route, original)

    return restore


@functools.cache
def _by_thread(original: Callable[..., Any], method: str) -> Callable[..., Any]:
    own_method = operator.attrgetter(method)

    def either(*args: Any, **kwargs: Any) -> Any:
        own = getattr(_thread, "generators", None)
        return (own_method(own) if own else original)(*args, **kwargs)

    return either


_REROUTED = Pinned(_reroute)


class _OwnDraws(TorchDispatchMode):
    _borrowing = fork_safe(threading.RLock())

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(
        self, func: OpOverload, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        given = (*args, *kwargs.values())
        if not _draws(func) or any(isinstance(value, torch.Generator) for value in given):
            return func(*args, **kwargs)
        places = (value.device for value in given if isinstance(value, torch.Tensor))
        device = kwargs.get("device") or next(places, torch.device("cpu"))
        if device.type == "meta":
            return func(*args, **kwargs)
        if twin := _with_generator(func):
            return twin(*args, **kwargs | {"generator": _thread.generators.on(device)})
        # Dropout, for one, takes no generator. The global one is borrowed for this one operation.
        own, shared = _thread.generators.cpu, torch.default_generator
        with self._borrowing:
            before = shared.get_state()
            shared.set_state(own.get_state())
            try:
                return func(*args, **kwargs)
            finally:
                own.set_state(shared.get_state())
                shared.set_state(before)


@functools.cache
def _draws(func: OpOverload) -> bool:
    return torch.Tag.nondeterministic_seeded in func.tags


@functools.cache
def _with_generator(func: OpOverload) -> OpOverload | None:
    """The overload that takes the same arguments and a generator, such as `rand.generator`."""

    def arguments(overload: OpOverload) -> dict[str, str]:
        return {argument.name: str(argument.type) for argument in overload._schema.arguments}

    wanted, packet = arguments(func) | {"generator": "Optional[Generator]"}, func.overloadpacket
    overloads = (getattr(packet, name) for name in packet.overloads())
    return next((overload for overload in overloads if arguments(overload) == wanted), None)


@contextmanager
def seeding_kept_apart(seed: int = 0) -> Iterator[None]:
    """For code that may seed torch's generator but never draws from it. It costs torch no time."""
    outer, _thread.generators = getattr(_thread, "generators", None), _Generators(seed)
    try:
        with _REROUTED:
            yield
    finally:
        _thread.generators = outer


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """In this thread, Python's, numpy's and torch's global generators start afresh from `seed`."""
    with seeding_kept_apart(seed):
        _push_mode(_OwnDraws())  # `with` would also set flags that all threads share.
        try:
            yield
        finally:
            _pop_mode()
