"""Makes KernelBench's problems small, by halving the sizes that their files set.

python -m benchmarks.kernelbench_shrinking CHECKOUT COPY --most-mib N

That writes a copy of levels 1 to 3, in which a larger problem has a smaller batch. Only where that
is not enough are its other sizes halved too.
"""

import ast
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import click

from judge.challenge.catalogue import load_manifest
from judge.challenge.manifest import MIB
from judge.records.errors import BadInput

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


def size_of(path: Path) -> int:
    """The bytes of a problem's inputs, results and weights."""
    manifest = load_manifest(path)
    assert manifest.problem
    shapes, tensors = manifest.problem.shapes, manifest.signature.tensors
    return manifest.problem.weight_bytes + sum(
        tensor.type.size * math.prod(shapes[tensor.name]) for tensor in tensors
    )


def write_within(path: Path, copy: Path, most: int) -> str:
    """Says what was cut. If nothing fits, the copy is the problem as it is."""
    source = path.read_bytes()
    copy.parent.mkdir(parents=True, exist_ok=True)
    if too_large := size_of(path) > most:
        cuts = [(1, batch) for batch in (256, 16, 4)] + [(p, 4) for p in (7 / 8, 3 / 4, 1 / 2)]
        for power, batch in cuts:
            copy.write_text(ast.unparse(Shrink(power, batch).visit(ast.parse(source))), "utf-8")
            with suppress(BadInput):
                if size_of(copy) <= most:
                    return "a smaller batch" if power == 1 else "smaller sizes"
    copy.write_bytes(source)
    return "too large at any size that runs" if too_large else "full size"


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("copy", type=click.Path(file_okay=False, path_type=Path))
@click.option("--most-mib", required=True, type=click.IntRange(1), help="Of a problem's tensors.")
def main(checkout: Path, copy: Path, most_mib: int) -> None:
    for path in find_problems(checkout, ()):
        cut = write_within(path, copy / path.parent.name / path.name, most_mib * MIB)
        click.echo(f"{label(path)}: {cut}")


if __name__ == "__main__":
    main()
