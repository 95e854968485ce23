"""How many of KernelBench's problems, shrunk, get a budget that torch's float32 stays well inside.

python -m benchmarks.kernelbench_budgets CHECKOUT [--device cuda] [--jobs N] [LEVEL/NUMBER...]

Models stay in training mode, as KernelBench runs them. Exits with 1 if under 96% meet the goal.
"""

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

from benchmarks.kernelbench_shrinking import find_problems, label, shrunk
from benchmarks.processes import float32_pool
from judge.budget.compare import compare
from judge.budget.derive import derive_returned
from judge.budget.errors import NoRule, Undecidable

HONEST = 0.6
GOAL = 240 / 250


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


def run_problem(source: str, device: str) -> tuple[nn.Module, Any, Any]:
    """The model as it was made, its inputs, and torch's result."""
    problem: dict[str, Any] = {"__name__": "problem"}
    exec(source, problem)
    torch.manual_seed(0)
    model = problem["Model"](*problem["get_init_inputs"]()).to(device)
    inputs = tree_map_only(Tensor, lambda x: x.to(device), problem["get_inputs"]())
    with torch.no_grad():
        return model, inputs, copy.deepcopy(model)(*copy.deepcopy(inputs))


def measure(path: Path, device: str) -> Outcome:
    name = label(path)
    for source in shrunk(path):
        try:
            model, inputs, result = run_problem(source, device)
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
    paths = find_problems(checkout, problems)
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
