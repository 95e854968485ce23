"""Grades mutants of accepted files on the CPU, and reports the share of the wrong ones it catches.

A mutant is wrong if any grading, or the far longer search, has found a fault in it. The ledger
keeps every result, so the same command goes on where it stopped. After a change to the judge, use
a new ledger, or `--again` for the mutants that no written case caught.

    python -m benchmarks.mutants [--seed N] [--search CASES] [--jobs N] [PATTERN...]
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import click

from benchmarks.mutants.ledger import Ledger, Outcome
from benchmarks.mutants.rules import RULES, mutants
from benchmarks.mutants.steps import SET_ASIDE, Settings, by_drawn_case, short_name, try_challenge
from benchmarks.processes import float32_pool

SUBMISSIONS = Path(__file__).resolve().parents[2] / "submissions"
QUICK_CHALLENGES = """
    rms_norm top_k matmul_bf16 softmax sum_reduction vector_add decode_attention
    decaying_causal_attention
"""
GOAL = 0.995


def report(settings: Settings, files: Sequence[Path]) -> bool:
    """Says whether the goal is met."""
    ledger, counts = Ledger(settings.ledger), Counter[str]()
    wrong, caught = Counter[str](), Counter[str]()
    for path, mutant in ((file, each) for file in files for each in mutants(file.read_text())):
        entries, graded = list(ledger.of(mutant.key)), settings.graded(ledger, mutant)
        failure = next((entry for entry in entries if entry.outcome == Outcome.FAILS), None)
        if aside := next((entry for entry in entries if entry.outcome in SET_ASIDE), None):
            counts[aside.outcome] += 1
        elif not graded or settings.next_step(ledger, mutant):
            counts["has not been tried to the end"] += 1
        elif graded.outcome == Outcome.UNDECIDED:
            counts[graded.outcome] += 1
        elif not failure:
            counts["passes the search too" if settings.search_length else "passes"] += 1
        else:
            wrong[mutant.kind] += 1
            caught[mutant.kind] += graded.outcome == Outcome.FAILS
            counts["is caught by a drawn case"] += by_drawn_case(graded)
            if graded.outcome == Outcome.PASSES:
                line = mutant.source.split("\n")[mutant.line - 1].strip()
                click.echo(
                    f"SURVIVES {short_name(path)}:{mutant.line}: {line}\n    {failure.message}"
                )
    for what, count in counts.items():
        click.echo(f"{count:6,} × {what}")
    for kind in RULES:
        click.echo(f"{kind:16}{caught[kind]:6,} of {wrong[kind]:,}")
    share = caught.total() / max(wrong.total(), 1)
    click.echo(
        f"one {settings.grading} caught {caught.total():,} of {wrong.total():,}, {share:.2%}"
    )
    return share >= GOAL


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--ledger", type=Path, default="mutants.jsonl", show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--search", default=1000, show_default=True, help="Cases of the longer search.")
@click.option("--again", default="", metavar="NAME", help="A name for the changed judge.")
@click.option("--jobs", default=1, show_default=True, help="0 only reports.")
def main(
    patterns: Sequence[str], ledger: Path, seed: int, search: int, again: str, jobs: int
) -> None:
    patterns = patterns or [f"{name}/accepted/*.cu" for name in QUICK_CHALLENGES.split()]
    files = list(
        dict.fromkeys(f for pattern in patterns for f in sorted(SUBMISSIONS.glob(pattern)))
    )
    settings = Settings(ledger, seed, search, again)
    groups = [list(group) for _, group in groupby(files, lambda path: path.parts[-3])]
    if jobs == 1:
        for group in groups:
            try_challenge(settings, group)
    elif jobs:
        with float32_pool(jobs) as pool:
            list(pool.map(partial(try_challenge, settings), groups))
    raise SystemExit(not report(settings, files))


if __name__ == "__main__":
    main()
