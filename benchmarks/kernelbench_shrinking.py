"""Makes KernelBench's problems small, by halving the sizes that their files set."""

import ast
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

SMALL = 8
"""Numbers up to this are kept: they are kernel sizes, strides and dimensions."""

SHRINKINGS = ((1 / 4, 16), (1 / 2, 4), (3 / 4, 2), (1, 1))
"""The power to which sizes are raised, and the largest batch. The first that runs is used."""


class Shrink(ast.NodeTransformer):
    """Halves each number outside the model's code until it is about SMALL·(n/SMALL)^power.

    Halving keeps small factors, and equal sizes stay equal.
    """

    def __init__(self, power: float, batch: int) -> None:
        self.power, self.batch = power, batch

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if ast.unparse(node.targets[0]) == "batch_size":
            node.value = ast.parse(
                f"min({ast.unparse(node.value)}, {self.batch})", mode="eval"
            ).body
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if type(node.value) is int and node.value > SMALL:
            node.value >>= round((1 - self.power) * math.log2(node.value / SMALL))
        return node


def shrunk(path: Path) -> Iterator[str]:
    """The problem's source at each of the shrinkings, smallest first."""
    for power, batch in SHRINKINGS:
        yield ast.unparse(Shrink(power, batch).visit(ast.parse(path.read_bytes())))


def find_problems(checkout: Path, chosen: Sequence[str]) -> list[Path]:
    """`chosen` holds such as 1/19, or 2/* for a level. With none, levels 1 to 3."""
    patterns = [f"level{each}_*.py" for each in chosen] or ["level[123]/*.py"]
    paths = [
        path for each in patterns for path in sorted(checkout.resolve().rglob(each), key=_order)
    ]
    if not paths:
        raise click.BadParameter(f"{checkout} holds no {' or '.join(patterns)}")
    return paths


def label(path: Path) -> str:
    return f"{path.parent.name.removeprefix('level')}/{path.stem}"


def _order(path: Path) -> tuple[str, int]:
    return path.parent.name, int(path.name.partition("_")[0])
