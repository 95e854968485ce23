"""How many of KernelBench's problems, shrunk, get a budget that torch's float32 stays well inside.

python -m benchmarks.kernelbench_budgets CHECKOUT [--device cuda] [--jobs N] [LEVEL/NUMBER...]

Models stay in training mode, as KernelBench runs them. Exits with 1 if under 96% meet the goal.
"""

import ast
import copy
import functools
import math
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from benchmarks.processes import float32_pool
from judge.budget.compare import compare
from judge.budget.derive import derive_returned
from judge.budget.errors import NoRule, Undecidable

HONEST = 0.6
GOAL = 240 / 250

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


@dataclass(frozen=True)
class Outcome:
    problem: str
    refusal: str = ""
    share: float = math.inf
    looseness: float = math.nan
    """The median tolerance over the answer's standard deviation."""
    seconds: float = 0

    def __str__(self) -> str:
        figures = f"uses {self.share:.3f}, tolerance {self.looseness:.1e} of the spread"
        return f"{self.problem[:50]:50} {self.refusal or f'{figures}, {self.seconds:.1f} s'}"


def run_shrunk(path: Path, device: str, power: float, batch: int) -> tuple[nn.Module, Any, Any]:
    """The model as it was made, its inputs, and torch's result."""
    problem: dict[str, Any] = {"__name__": "problem"}
    tree = Shrink(power, batch).visit(ast.parse(path.read_bytes()))
    exec(compile(tree, path, "exec"), problem)
    torch.manual_seed(0)
    model = problem["Model"](*problem["get_init_inputs"]()).to(device)
    inputs = tree_map_only(Tensor, lambda x: x.to(device), problem["get_inputs"]())
    with torch.no_grad():
        return model, inputs, copy.deepcopy(model)(*copy.deepcopy(inputs))


def measure(path: Path, device: str) -> Outcome:
    name = f"{path.parent.name.removeprefix('level')}/{path.stem}"
    for power, batch in SHRINKINGS:
        try:
            model, inputs, result = run_shrunk(path, device, power, batch)
            break
        except Exception as error:
            failure = f"torch cannot run it: {error}"
    else:
        return Outcome(name, failure)
    start = time.process_time()
    try:
        budgets = tree_leaves(derive_returned(model, inputs))
    except (NoRule, Undecidable) as refusal:
        return Outcome(name, str(refusal))
    pairs = zip(tree_leaves(result), budgets, strict=True)
    share = max(compare(got, budget).budget_used for got, budget in pairs)
    exact, tolerance = budgets[0].exact, budgets[0].tolerance
    # An answer that is one number has no spread but its size.
    spread = float(exact.std(correction=0)) or float(exact.abs().max()) or 1
    return Outcome(name, "", share, float(tolerance.median()) / spread, time.process_time() - start)


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("problems", nargs=-1)
@click.option("--device", default="cuda" if torch.cuda.is_available() else "cpu")
@click.option("--jobs", default=1, help="Processes to work in.")
def main(checkout: Path, problems: tuple[str, ...], device: str, jobs: int) -> None:
    patterns = [f"level{each}_*.py" for each in problems] or ["level[123]/*.py"]
    paths = [path for pattern in patterns for path in sorted(checkout.rglob(pattern))]
    if not paths:
        raise click.BadParameter(f"{checkout} holds no {' or '.join(patterns)}")
    outcomes = []
    with float32_pool(jobs) as pool:
        for outcome in pool.map(functools.partial(measure, device=device), paths):
            outcomes.append(outcome)
            click.echo(outcome)
    derived = [outcome for outcome in outcomes if not outcome.refusal]
    met = sum(outcome.share <= HONEST for outcome in derived)
    click.echo(f"On {device}, {len(derived)} of {len(outcomes)} problems get a budget.")
    if derived:
        worst, looseness = max(derived, key=lambda o: o.share), [o.looseness for o in derived]
        click.echo(
            f"torch's float32 uses at most {HONEST} of it on {met}. The largest share is "
            f"{worst.share:.2f} ({worst.problem}).\nThe tolerance over the answer's spread has a "
            f"median of {statistics.median(looseness):.1e}, and is over 1% on "
            f"{sum(each > 0.01 for each in looseness)}."
        )
    sys.exit(met < GOAL * len(outcomes))


if __name__ == "__main__":
    main()
