import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from benchmarks.goals.cheats import cheats
from benchmarks.goals.clock import clock
from benchmarks.goals.figure import Figure
from benchmarks.goals.kernels import kernels
from benchmarks.goals.triton_kernels import triton_kernels
from benchmarks.goals.turnaround import batch, checks, turnaround
from judge.records.errors import JudgeError
from judge.runner.cards import find_card

PARTS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    part.__name__: part
    for part in (turnaround, batch, checks, kernels, triton_kernels, cheats, clock)
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    """Measure the speed goals, or only some parts. The exit code is 1 if any is missed."""
    try:
        click.echo(f"{find_card(0).name}, {len(os.sched_getaffinity(0))} cores")
    except JudgeError:
        raise click.UsageError("the benchmark needs a working GPU; see `judge doctor`") from None
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JUDGE_CACHE"] = f"{scratch}/cache"
        for name in parts or PARTS:
            for figure in PARTS[name](Path(scratch)):
                click.echo(figure)
                missed |= not figure.holds
    raise SystemExit(missed)


main()
