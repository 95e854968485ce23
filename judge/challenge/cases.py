"""What an author's generators return: named cases, whose inputs are drawn later from a seed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judge.challenge.expressions import Scalars
from judge.challenge.patterns import Pattern, Varied
from judge.challenge.signature import Shape

Draw = Callable[[np.random.Generator, Shape], ArrayLike]
JointDraw = Callable[..., Mapping[str, ArrayLike]]
"""Takes a generator and the shapes; and the call's `scalars`, if it has an argument so named."""


@dataclass(frozen=True)
class Case:
    """One test. Making it costs nothing: no tensor exists until the case is drawn.

    `inputs` maps each input to its values or to a draw such as `uniform(-1, 1)`. Where inputs
    depend on each other, it is one function from a random generator and the shapes to all of them.
    Values are lists, arrays or torch tensors, and are rounded to the input's type.
    """

    name: str
    reason: str
    scalars: Scalars
    inputs: Mapping[str, Draw | ArrayLike] | JointDraw
    shapes: Mapping[str, Shape] = field(default_factory=dict, kw_only=True)
    """For tensors whose shape the signature does not give."""
    bulky: bool = field(default=False, kw_only=True)
    """Too large to draw on the host or to keep. Its `inputs` take the `device` to draw on."""


@dataclass(frozen=True)
class DrawnCase(Case):
    """One that the judge has made from a written case's inputs."""

    pattern: Pattern | None = None
    weighty: bool = field(default=False, kw_only=True)
    """Where work is limited, it may take more than the other drawn cases."""
    usual_scale: bool = field(default=False, kw_only=True)
    """Its values are no larger than the written case's, so a stated tolerance fits it too."""


@dataclass(frozen=True)
class uniform:
    low: float
    high: float

    def __call__(self, rng: np.random.Generator, shape: Shape) -> NDArray[Any]:
        if isinstance(rng, Varied):  # Only here is the range known, and so where zero lies.
            return rng.between(self(rng.plain, shape), self.low, self.high)
        values = np.asarray(rng.random(shape, np.float32))
        values *= self.high - self.low
        values += self.low
        return values.clip(self.low, self.high, out=values)


@dataclass(frozen=True)
class normal:
    mean: float = 0.0
    std: float = 1.0

    def __call__(self, rng: np.random.Generator, shape: Shape) -> NDArray[Any]:
        if isinstance(rng, Varied):
            return rng.around(self(rng.plain, shape), self.mean, self.std)
        values = np.asarray(rng.standard_normal(shape, np.float32))
        values *= self.std
        values += self.mean
        return values


@dataclass(frozen=True)
class constant:
    value: float

    def __call__(self, rng: np.random.Generator, shape: Shape) -> NDArray[Any]:
        return np.broadcast_to(self.value, shape)
