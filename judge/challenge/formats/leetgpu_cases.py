"""Turns the tests of a directory in LeetGPU's format into cases."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from judge.budget.generators import seeded
from judge.challenge.call import POISON, bytes_of
from judge.challenge.cases import Case, Draw, constant, normal, uniform
from judge.challenge.model import Suite
from judge.challenge.patterns import TORCH_DRAWS
from judge.challenge.signature import Role, Shape, Signature

_ALLOCATORS = (torch.empty, torch.empty_like, torch.Tensor.new_empty)


class _PoisonedMemory(TorchFunctionMode):
    """A supplied output keeps its contents, so those of `torch.empty` must not be chance."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _ALLOCATORS:
            result.untyped_storage().fill_(POISON)
        return result


class _Chance(TorchFunctionMode):
    """Notes the memory that holds torch's random draws, or what is computed from them."""

    def __init__(self) -> None:
        super().__init__()
        self._random: WeakSet[torch.UntypedStorage] = WeakSet()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        draws = getattr(func, "__name__", "") in TORCH_DRAWS
        if draws or any(map(self._holds, tree_leaves((args, kwargs)))):
            written = args[0] if result is None and args else result
            self._random.update(map(_storage, filter(_is_dense, tree_leaves(written))))
        return result

    def decides(self, case: Case) -> bool:
        """Only such a case can follow a pattern."""
        assert isinstance(case.inputs, Mapping)
        drawn = (s for s in case.inputs.values() if not isinstance(s, constant))
        return any(callable(source) or self._holds(source) for source in drawn)

    def _holds(self, value: object) -> bool:
        return _is_dense(value) and _storage(value) in self._random


def _is_dense(value: Any) -> bool:
    with torch._C.DisableTorchFunction():
        return isinstance(value, torch.Tensor) and value.layout is torch.strided


def _storage(tensor: Any) -> torch.UntypedStorage:
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


@dataclass(frozen=True)
class Generators:
    """The three generators of one directory's `Challenge`, made with `device="cpu"`."""

    source: Any
    signature: Signature
    drawing: threading.Lock = field(default_factory=threading.Lock)

    def suite(self) -> Suite:
        with _PoisonedMemory():
            test = self.source.generate_example_test()
        example = self._case("example", "the statement's example", test)
        with _Chance() as chance:
            functional, (performance,) = self._functional(), self._performance()
        timed = self._fresh_at_each_draw(performance, self._performance)
        random = [timed] if chance.decides(performance) else []
        random += [
            self._fresh_at_each_draw(case, self._functional)
            for case in filter(chance.decides, functional)
        ]
        return Suite(example, functional, timed, tuple(random))

    def _functional(self) -> tuple[Case, ...]:
        with _PoisonedMemory():
            tests = self.source.generate_functional_test()
        return tuple(
            self._case(f"functional_{n}", f"the directory's functional test {n}", test)
            for n, test in enumerate(tests, 1)
        )

    def _performance(self) -> tuple[Case, ...]:
        with _PoisonedMemory():
            test = self.source.generate_performance_test()
        return (self._case("performance", "the timed test", test),)

    def _fresh_at_each_draw(self, first: Case, generate: Callable[[], tuple[Case, ...]]) -> Case:
        """Timed calls and drawn cases need other inputs, so finished tensors are generated anew."""

        def inputs(rng: np.random.Generator, shapes: Mapping[str, Shape]) -> Any:
            with self.drawing, seeded(int(rng.integers(2**63))):
                again = generate()
            call = (first.name, first.scalars, first.shapes)
            return next((c for c in again if (c.name, c.scalars, c.shapes) == call), first).inputs

        assert isinstance(first.inputs, Mapping)
        return first if all(map(callable, first.inputs.values())) else replace(first, inputs=inputs)

    def _case(self, name: str, reason: str, test: Mapping[str, Any]) -> Case:
        for missing in (p.name for p in self.signature.parameters if p.name not in test):
            raise ValueError(f"the test '{name}' does not give '{missing}'")
        tensors = self.signature.tensors
        sources = {t.name: _source(test[t.name], t.role) for t in tensors}
        return Case(
            name,
            reason,
            {s.name: np.asarray(test[s.name]).item() for s in self.signature.scalars},
            {name: source for name, source in sources.items() if source is not None},
            shapes={t.name: tuple(test[t.name].shape) for t in tensors},
        )


def type_name(value: object) -> str:
    """The element type of a tensor or a spec, as torch and numpy call it; else empty."""
    return str(getattr(value, "dtype", "")).removeprefix("torch.")


def _source(value: Any, role: Role) -> Draw | ArrayLike | None:
    """What fills a tensor; None for an output that the test leaves unfilled."""
    if isinstance(value, torch.Tensor):
        unfilled = role is Role.OUT and (bytes_of(value.detach()) == POISON).all()
        return None if unfilled else value
    match type(value).__name__:
        case "RandTensor":
            return uniform(value.low, value.high)
        case "RandnTensor":
            return normal(value.mean, value.std)
        case "RandIntTensor":
            return lambda rng, shape: rng.integers(value.low, value.high, shape, value.dtype)
        case "FullTensor":
            return constant(value.value)
        case "OutTensor":
            return None
    raise TypeError(f"a test holds a {type(value).__name__} where a tensor or a spec belongs")
