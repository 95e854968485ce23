"""What deriving a challenge's budgets costs, as a ratio to running its reference in float32.

python benchmarks/budget_cost.py [--device cuda] [--max-operations N] CHALLENGE...
"""

import time
from collections.abc import Callable
from functools import partial

import click
import torch

from judge.budget.derive import derive
from judge.budget.errors import TooMuchWork
from judge.challenge.call import draw
from judge.challenge.catalogue import load_challenge


def seconds(work: Callable[[], object], device: str) -> float:
    clock = time.process_time if device == "cpu" else time.perf_counter
    start = clock()
    work()
    if device != "cpu":
        torch.cuda.synchronize(device)
    return clock() - start


def measure(name: str, device: str, max_operations: int | None) -> str:
    challenge = load_challenge(name)
    outputs = [output.name for output in challenge.manifest.signature.outputs]
    reference, cases = challenge.reference_impl, challenge.suite(0).cases
    times, peak, derived, plain = {}, 0, 0.0, 0.0
    for case in cases:
        arguments = draw(challenge.manifest, case, 0, device).arguments()
        if device != "cpu":
            torch.cuda.reset_peak_memory_stats(device)
        try:
            times[case.name] = seconds(
                partial(derive, reference, arguments, outputs, max_operations), device
            )
            if device != "cpu":
                peak = max(peak, torch.cuda.max_memory_allocated(device))
            plain += seconds(partial(reference, *arguments.values()), device)
        except (TooMuchWork, torch.OutOfMemoryError):
            continue
        derived += times[case.name]
    slowest = max(times, key=times.__getitem__)
    return (
        f"{name}: {len(times)} of {len(cases)} cases in {sum(times.values()):.2f} s, "
        f"{derived / plain:.0f}× the reference; slowest {slowest}, {times[slowest]:.2f} s"
        + (f"; peak {peak / 2**30:.2f} GiB" if peak else "")
    )


@click.command(help=__doc__)
@click.argument("challenges", nargs=-1, required=True)
@click.option("--device", default="cpu")
@click.option("--max-operations", type=int, help="Skip cases with more work than this.")
def main(challenges: tuple[str, ...], device: str, max_operations: int | None) -> None:
    for name in challenges:
        click.echo(measure(name, device, max_operations))


if __name__ == "__main__":
    main()
