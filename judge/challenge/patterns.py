"""General families of inputs, made by varying the random draws inside anyone's generator.

A pattern changes an array that has just been drawn, and keeps it within that draw's range. So the
generator could have drawn it by chance, and its own code still sorts, masks or normalises it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch.overrides import TorchFunctionMode

Array = NDArray[Any]
Edit = Callable[[Array, float, float, Generator], Array]
"""Takes the drawn values, which it may overwrite, and the ends of their range."""

REACH = 4.0
"""The deviations that count as a normal draw's range."""
LEAD = 11.0
"""exp(−11) is lost beside 1 in half precision, and still shows in float32."""
TORCH_DRAWS = {
    *("rand", "randn", "randint", "rand_like", "randn_like", "randint_like"),
    *("normal", "normal_", "uniform_"),
}
"""Those that follow a pattern."""
_SPIKES = 256
_WIDER = 64
_MOST_DRAWS = 4096
"""Later ones are left alone, so that a generator that draws until it is content still ends."""


def _band(values: Array, low: float, high: float, rng: Generator) -> Array:
    return high + (low - high) * rng.uniform(1 / 64, 1 / 32, values.shape)


def _low_band(values: Array, low: float, high: float, rng: Generator) -> Array:
    return _band(values, high, low, rng)


def _faint(values: Array, low: float, high: float, rng: Generator) -> Array:
    return values / 1024 + min(max(0, low), high) * 1023 / 1024


def _spread(values: Array, low: float, high: float, rng: Generator) -> Array:
    middle = (low + high) / 2
    return middle + (values - middle) * _WIDER


def _whole(values: Array, low: float, high: float, rng: Generator) -> Array:
    centre = round(min(max(0, low), high))
    least, most = max(math.ceil(low), centre - 4), min(math.floor(high), centre + 4)
    if most > least:
        return rng.integers(least, most + 1, values.shape, np.int64 if centre else np.int8)
    return low + (high - low) * rng.integers(0, 4, values.shape, np.int8).astype(np.float32) / 4


def _sparse(values: Array, low: float, high: float, rng: Generator) -> Array:
    """Both ends stay, since that is where a kernel loses elements."""
    flat = values.reshape(-1)
    chosen = rng.integers(flat.size, size=min(flat.size // 4, _SPIKES))
    kept = np.concatenate([[0, flat.size - 1], chosen])
    sparse = np.full_like(flat, min(max(0, low), high))
    sparse[kept] = flat[kept]
    sparse[[0, -1]] = (_band if high > -low / 2 else _low_band)(flat[:2], low, high, rng)
    return sparse.reshape(values.shape)


def _sorted(values: Array, low: float, high: float, rng: Generator) -> Array:
    ordered = np.sort(values, axis=None)
    return (ordered[::-1] if rng.integers(2) else ordered).reshape(values.shape)


def _repeated(values: Array, low: float, high: float, rng: Generator) -> Array:
    return rng.choice(values.reshape(-1)[:3], values.shape)


def _strided(values: Array, low: float, high: float, rng: Generator) -> Array:
    """A power of two apart, so that one thread, bank or partition meets them all."""
    flat = values.reshape(-1)
    stride = 2 ** max(
        2, (flat.size // _SPIKES).bit_length() - 1, min(flat.size // 16, 32).bit_length() - 1
    )
    spikes = flat[int(rng.integers(stride)) :: stride]
    large = high - (high - low) * rng.uniform(0, 1 / 8, spikes.shape)
    flat[:] = flat / 8 + min(max(0, low), high) * 7 / 8
    spikes[:] = large
    return flat.reshape(values.shape)


def _dominant(values: Array, low: float, high: float, rng: Generator) -> Array:
    rows = values.reshape(-1, values.shape[-1]).astype(np.float64)
    lead = min(LEAD, (high - low) / 2)
    rows = np.maximum(rows - max(rows.max() - (high - lead), 0), low)
    # Early in its row, so that a causal mask lets most others see it.
    places = rng.integers(rows.shape[1] // 4 + 1, size=len(rows))
    rows[np.arange(len(rows)), places] = min(rows.max() + lead, high)
    return rows.reshape(values.shape)


@dataclass(frozen=True)
class Pattern:
    name: str
    reason: str
    edits: Sequence[Edit]
    """For each draw in turn, round and round."""
    reach: float = REACH


SPARSE = Pattern("sparse", "Nearly all values are zero, so each of the others counts.", [_sparse])
WHOLE = Pattern("whole", "Small whole numbers, whose sums are exact.", [_whole])
STRIDED = Pattern("strided", "A few large values lie a power of two apart.", [_strided])
SORTED = Pattern("sorted", "The values are sorted.", [_sorted])
REPEATED = Pattern("repeated", "Three values repeat.", [_repeated])
SPREAD = Pattern("spread", "The values lie far apart.", [_spread], REACH * _WIDER)
"""Only for inputs that may have any scale."""


def patterns(inputs: int, any_scale: bool) -> list[Pattern]:
    """With `any_scale`, normal draws may go far into their tails."""
    band = "The values lie in a narrow band far from zero."
    dominant = "One value in each row of an input just dominates, and the others are sparse."
    return [
        SPARSE,
        WHOLE,
        STRIDED,
        Pattern("band", band, [_band]),
        Pattern("low_band", "The values lie at the bottom of their range.", [_low_band]),
        *([Pattern("far_band", band, [_band], 64.0), SPREAD] if any_scale else []),
        Pattern("faint", "The values are a thousand times nearer to zero.", [_faint]),
        SORTED,
        REPEATED,
        *(
            Pattern(
                "dominant",
                dominant,
                [_dominant if place == chosen else _sparse for place in range(inputs)],
                REACH + LEAD * any_scale,
            )
            for chosen in range(min(inputs, 6))
        ),
    ]


class Varied(Generator):
    """A generator whose arrays of uniform, normal and integer values follow a pattern."""

    def __init__(self, plain: Generator, pattern: Pattern, largest: float) -> None:
        super().__init__(plain.bit_generator)
        self.plain, self._pattern, self._largest, self._draws = plain, pattern, largest, 0

    def varies(self, size: int) -> bool:
        return 4 <= size <= self._largest and self._draws < _MOST_DRAWS

    def between(self, values: Any, low: Any, high: Any) -> Any:
        """`high` itself is never drawn."""
        if not self.varies(np.size(values)) or np.ndim(low) or np.ndim(high):
            return values
        edit = self._pattern.edits[self._draws % len(self._pattern.edits)]
        self._draws += 1
        kind, whole = values.dtype, values.dtype.kind != "f"
        top = high - 1 if whole else np.nextafter(kind.type(high), kind.type(low))
        if not low < top or (whole and max(abs(int(low)), abs(int(top))) > 2**53):
            return values
        edited = edit(
            values.astype(np.float64) if whole else values, float(low), float(top), self.plain
        )
        return np.ascontiguousarray((edited.round() if whole else edited).clip(low, top), kind)

    def around(self, values: Any, mean: Any, deviation: Any) -> Any:
        reach = self._pattern.reach * np.abs(deviation)
        return self.between(values, mean - reach, mean + reach)

    def random(self, *args: Any, **kwargs: Any) -> Any:
        return self.between(self.plain.random(*args, **kwargs), 0, 1)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self.between(self.plain.uniform(low, high, size), low, high)

    def standard_normal(self, *args: Any, **kwargs: Any) -> Any:
        return self.around(self.plain.standard_normal(*args, **kwargs), 0, 1)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self.around(self.plain.normal(loc, scale, size), loc, scale)

    def integers(self, low: Any, high: Any = None, *args: Any, **kwargs: Any) -> Any:
        values = self.plain.integers(low, high, *args, **kwargs)
        return self.between(values, *((0, low) if high is None else (low, high)))


class _VariedTorch(TorchFunctionMode):
    """The same for torch's draws, in this thread."""

    def __init__(self, varied: Varied) -> None:
        super().__init__()
        self._varied = varied

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs := kwargs or {}))
        numbers = [arg for arg in args if isinstance(arg, int | float)]

        def given(**defaults: float) -> list[float]:
            named = defaults | dict(zip(defaults, numbers, strict=False)) | kwargs
            return [named[name] for name in defaults]

        vary: Callable[..., Any]
        match name := getattr(func, "__name__", ""):
            case "rand" | "rand_like":
                vary, ends = self._varied.between, [0.0, 1.0]
            case "randn" | "randn_like":
                vary, ends = self._varied.around, [0.0, 1.0]
            case "uniform_":
                vary, ends = self._varied.between, given(**{"from": 0, "to": 1})
            case "normal_" | "normal" if "normal_" in name or len(numbers) == 2 or not args:
                vary, ends = self._varied.around, given(mean=0, std=1)
            case "randint" | "randint_like":
                numbers = [0, *numbers][-2:] if "high" not in kwargs else numbers
                vary, ends = self._varied.between, given(low=0, high=0)
            case _:
                return result
        if result.is_complex() or getattr(func, "__module__", "") == "torch.nn.init":
            return result
        if result.is_meta or not self._varied.varies(result.numel()):
            return result
        whole = name.startswith("randint")
        wide = torch.int64 if whole else torch.promote_types(result.dtype, torch.float32)
        varied = torch.from_numpy(vary(result.detach().to("cpu", wide).numpy().copy(), *ends))
        if name.startswith(("rand", "uniform")) and not name.startswith("randn"):
            # A narrow type may round a value up to the end of the range.
            varied = torch.where(
                varied.to(result.dtype) < ends[1], varied, result.detach().to(varied)
            )
        with torch.no_grad():
            result.copy_(varied)
        return result


@contextmanager
def varying(
    rng: Generator, pattern: Pattern | None, largest: float = math.inf
) -> Iterator[Generator]:
    """Yields the generator to draw from. Meanwhile torch's draws follow the pattern too.

    A draw of over `largest` values is left alone: a generator may make many cases to give one.
    """
    varied = Varied(rng, pattern, largest) if pattern else None
    with _VariedTorch(varied) if varied else nullcontext():
        yield varied or rng
