"""Finds a KernelBench problem's signature, which its file does not state, by running it once."""

import functools
import inspect
import math
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._device import _device_constructors
from torch.utils._pytree import tree_leaves

from judge.budget.generators import seeded
from judge.challenge.authors_code import authors_code, run_module
from judge.challenge.formats.kernelbench_noise import is_noise
from judge.challenge.manifest import MIB, filled_in
from judge.challenge.signature import ElementType, Role, Shape, Signature, TensorParameter
from judge.records.errors import BrokenChallenge

_RUN_FOR_REAL = 16 * MIB
"""Up to this, a real run is quicker than loading torch's rules for tensors without data."""
_LONGEST_SIDE = 4096
"""Of a tensor in a real run: an outer product is measured only once it has been made."""
_RECURRENT = (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)
_FACTORIES = {*_device_constructors(), torch.randint}


@dataclass(frozen=True)
class Outline:
    signature: Signature
    """The tensors that `get_inputs` returns, and then those that Model does."""
    shapes: Mapping[str, Shape]
    arguments: str
    result: str
    """Python expressions, in which a tensor is its name: `[A, 3.14]` and `output`."""
    weight_bytes: int
    all_float32: bool
    made_bytes: int
    """Of the inputs, the weights and every intermediate together."""
    draws_noise: bool

    def nested(self, tensors: Sequence[Tensor]) -> list[Any]:
        return filled_in(self.arguments, dict(zip(self.shapes, tensors, strict=True)))


class Placing(TorchFunctionMode):
    """Makes every new tensor on one device, whichever the code names."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is Tensor.cuda:
            return args[0].to(self._device)
        place = {"device": self._device} if func in _FACTORIES else {}
        return func(*args, **(kwargs or {}) | place)


class _TooLarge(BaseException):
    """Not an Exception, which would be taken for the problem's fault."""


class _Tally(TorchFunctionMode):
    def __init__(self, most: float) -> None:
        super().__init__()
        self._most, self.bytes, self.draws = most, 0, 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        self.draws += is_noise(func, kwargs := kwargs or {})
        if func in _FACTORIES and self._most < math.inf:
            coming = func(*args, **kwargs | {"device": "meta"})
            if coming.nbytes > self._most or max(coming.shape, default=0) > _LONGEST_SIDE:
                raise _TooLarge
        unrolls = func in _RECURRENT and args[0].is_meta and args[0].ndim == 3
        result = _one_step(func, *args) if unrolls else func(*args, **kwargs)
        made = (t for t in _tensors(result) if t._base is None and not any(t is a for a in args))
        self.bytes += sum(tensor.nbytes for tensor in made)
        if self.bytes > self._most:
            raise _TooLarge
        return result


def _one_step(layer: Callable[..., Any], x: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    """Gives a recurrent layer's shapes. All its steps would take torch a quarter of a minute."""
    time = int(rest[-1])  # batch_first
    outputs, *states = layer(x.narrow(time, 0, 1), *rest)
    return outputs.new_empty((*x.shape[:2], outputs.shape[2])), *states


def built(module: types.ModuleType, seeding: Callable[[], AbstractContextManager[Any]]) -> Any:
    """As KernelBench does it: the same seed before the arguments and before the constructor."""
    with seeding():
        arguments = module.get_init_inputs()
    with seeding(), torch.no_grad():
        return module.Model(*arguments)


@functools.lru_cache(512)
def outline_of(path: Path, source: str) -> Outline:
    """`source` is the file's text, so that an edit is seen. Raises BrokenChallenge."""
    with suppress(_TooLarge):
        return _run(path, "cpu", _RUN_FOR_REAL)
    try:
        return _run(path, "meta")
    except BrokenChallenge as error:
        cause = error.__cause__
        if "meta" not in str(cause).lower() and not isinstance(cause, NotImplementedError):
            raise
    return _run(path, "cpu")  # Its code looks at values.


def _run(path: Path, device: str, most: float = math.inf) -> Outline:
    module, tally = run_module(path, ()), _Tally(most)
    for name in ("Model", "get_inputs", "get_init_inputs"):
        if not callable(getattr(module, name, None)):
            raise BrokenChallenge(
                f"{path} does not define {name}. A challenge in one file defines Model, get_inputs "
                "and get_init_inputs"
            )
    with authors_code(path), seeded(0), torch.no_grad(), tally, Placing(device):
        if not isinstance(inputs := module.get_inputs(), list | tuple):
            raise TypeError(f"get_inputs must return a list, not a {type(inputs).__name__}")
        if not isinstance(model := built(module, nullcontext), nn.Module):
            raise TypeError("Model must be a torch.nn.Module")
        versions, draws = [tensor._version for tensor in _tensors(inputs)], tally.draws
        result = model(*inputs)
    given: dict[str, Tensor] = {}
    returned: dict[str, Tensor] = {}
    with authors_code(path):
        names = chain(_parameter_names(model), (f"input_{n}" for n in count()))
        arguments = ", ".join(_spelled(value, next(names), given) for value in inputs)
        spelled = _spelled(result, "result" if "output" in given else "output", returned, False)
        if not returned:
            raise TypeError("Model must return a tensor, or a tuple, list or dict of them")
        written = [t._version != old for t, old in zip(given.values(), versions, strict=True)]
        roles = [Role.INOUT if each else Role.IN for each in written] + [Role.OUT] * len(returned)
        tensors = given | returned
        parameters = tuple(map(_parameter, tensors, tensors.values(), roles))
    weights = [*model.parameters(), *model.buffers()]
    return Outline(
        Signature(parameters),
        {name: tuple(tensor.shape) for name, tensor in tensors.items()},
        f"[{arguments}]",
        spelled,
        sum(tensor.nbytes for tensor in weights),
        all(t.dtype == torch.float32 for t in [*weights, *given.values()] if t.is_floating_point()),
        tally.bytes,
        tally.draws > draws,
    )


def _tensors(value: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def _parameter_names(model: nn.Module) -> Iterator[str]:
    for parameter in inspect.signature(model.forward).parameters.values():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield parameter.name


def _spelled(value: object, name: str, tensors: dict[str, Tensor], numbers: bool = True) -> str:
    """Enters its tensors, under names such as `output` and `output_1`."""

    def parts(values: Any) -> list[str]:
        return [_spelled(v, f"{name}_{n}", tensors, numbers) for n, v in enumerate(values)]

    match value:
        case Tensor():
            while name in tensors:
                name += "_"
            tensors[name] = value
            return name
        case list():
            return f"[{', '.join(parts(value))}]"
        case tuple():
            return f"({', '.join(parts(value))}{',' * (len(value) == 1)})"
        case dict() if all(type(key) in (str, int) for key in value):
            entries = zip(value, parts(value.values()), strict=True)
            return f"{{{', '.join(f'{key!r}: {part}' for key, part in entries)}}}"
        case _ if value is None or (numbers and type(value) in (bool, int, float, str)):
            return repr(value)
    allowed = "tensors, numbers and strings" if numbers else "tensors"
    raise TypeError(
        f"'{name}' is a {type(value).__name__}, where the judge takes only {allowed}, and lists, "
        "tuples and dicts of them"
    )


def _parameter(name: str, tensor: Tensor, role: Role) -> TensorParameter:
    kind = str(tensor.dtype).removeprefix("torch.")
    if kind not in list(ElementType) or tensor.layout != torch.strided:
        raise TypeError(f"'{name}' is not a dense tensor of real numbers, integers or bools")
    return TensorParameter(name, ElementType(kind), role, dimensions=None)
