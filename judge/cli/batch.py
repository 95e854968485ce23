"""`judge batch`: grade a folder or a manifest of files."""

import json
import os
import time
from collections import Counter
from pathlib import Path

import click

from judge.cli import complain, options
from judge.records.precision import Precision
from judge.records.verdict import Verdict


@click.command("batch")
@click.argument("source", type=click.Path(path_type=Path, exists=True))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
    help="The results, one JSON line a file. A batch goes on from what is already there.",
)
@click.option("--challenge", metavar="CHALLENGE", help="For files that do not name their own.")
@options.device
@options.seed
@options.precision
@options.as_json
def command(
    source: Path,
    out: Path,
    challenge: str | None,
    device: str,
    seed: int | None,
    precision: Precision,
    as_json: bool,
) -> None:
    """Grade many files over all of this machine's GPUs, and print a summary.

    SOURCE is a folder, searched for .cu files whose path names a challenge, or a CSV manifest
    with the columns `file` and `challenge`. The exit code is 0 once every file has a decision,
    whatever it is, and 3 otherwise.
    """
    from judge.batch.jobs import base_folder, find_jobs
    from judge.batch.results import open_results
    from judge.batch.workers import grade_all
    from judge.grading.options import Options, new_seed
    from judge.records.errors import JudgeError
    from judge.records.text import one_line
    from judge.runner.cards import NO_CARD, card_count

    jobs = find_jobs(source, challenge)
    cards = 0 if device == "cpu" else card_count()
    if device == "gpu" and not cards:
        raise JudgeError(NO_CARD)
    workers = cards or min(8, len(os.sched_getaffinity(0)))
    began = time.monotonic()
    with open_results(out, base_folder(source), jobs, bool(cards), seed, precision) as results:
        waiting = [job for job in jobs if job not in results.verdicts]
        shared = Options(new_seed() if seed is None else seed, precision=precision)
        for job, line in grade_all(waiting, device, workers, shared, complain):
            results.add(job, line)
            step = f"{len(results.verdicts)}/{len(jobs)}"
            click.echo(f"{step}  {results.verdicts[job]}  {one_line(job.label)}", err=True)

    counts = Counter(results.verdicts.values())
    seconds = round(time.monotonic() - began, 1)
    if as_json:
        summary = {"files": len(jobs), "graded": len(waiting), "seconds": seconds}
        click.echo(json.dumps({**summary, "verdicts": counts}))
    else:
        for verdict, count in counts.most_common():
            click.echo(f"{count:8,}  {verdict}")
        click.echo(f"{len(jobs):8,}  in all; {len(waiting):,} graded now, in {seconds:,} s")
    undecided = any(name == "error" or Verdict(name).undecided for name in counts)
    raise SystemExit(3 if undecided else 0)
