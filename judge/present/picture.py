"""A small matrix as a picture: which of its entries are zero, and how large the others are."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

MAX_SIDE = 32
_SHADES = "░▒▓█"


@dataclass(frozen=True)
class Picture:
    levels: tuple[tuple[float, ...], ...]
    """From 0 to 1, and 0 only where the entry is zero."""
    rows: str
    columns: str
    caption: str
    shaded: bool

    @classmethod
    def of(
        cls, values: ArrayLike, rows: str, columns: str, caption: str = "", shaded: bool = False
    ) -> "Picture":
        sizes = np.abs(np.asarray(values, np.float64))
        if sizes.ndim != 2 or not all(1 <= side <= MAX_SIDE for side in sizes.shape):
            problem = f"a matrix of up to {MAX_SIDE} × {MAX_SIDE}, not the shape {sizes.shape}"
            raise ValueError(f"a grid takes {problem}")
        if not np.isfinite(sizes).all():
            raise ValueError("a grid takes finite values only")
        largest = sizes.max(axis=1, keepdims=True) if shaded else sizes
        levels = np.divide(sizes, largest, out=np.zeros_like(sizes), where=sizes > 0)
        return cls(tuple(map(tuple, levels.tolist())), rows, columns, caption, shaded)

    @property
    def tick_step(self) -> int:
        """The distance between numbered columns."""
        return 1 if len(self.levels[0]) <= 10 else 4

    def text(self) -> str:
        """Two characters to a cell, which makes it about square."""
        ticks = range(0, len(self.levels[0]), self.tick_step)
        lines = [
            f"{self.rows} ↓, {self.columns} →",
            "   " + "".join(f"{tick:<{2 * self.tick_step}}" for tick in ticks),
            *(f"{y:2} " + "".join(map(self._cell, row)) for y, row in enumerate(self.levels)),
        ]
        return "\n".join(line.rstrip() for line in lines)

    def _cell(self, level: float) -> str:
        if not level:
            return "· "
        return 2 * _SHADES[math.ceil(level * len(_SHADES)) - 1] if self.shaded else "■ "
