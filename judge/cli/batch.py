"""`judge batch`: grade a folder, a course system's export or a manifest of files."""

import dataclasses
import json
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judge.cli import complain, options
from judge.records.errors import BadInput
from judge.records.precision import Precision
from judge.records.verdict import Verdict

if TYPE_CHECKING:
    from judge.batch.gradebook import Gradebook


@click.command("batch")
@click.argument("source", type=click.Path(path_type=Path, exists=True))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
    help="The results, one JSON line a file. A batch goes on from what is already there.",
)
@click.option(
    "--challenge",
    "named",
    metavar="CHALLENGE",
    multiple=True,
    help="Grade every file for this one. Given several, each file is matched to one by name.",
)
@options.folders
@click.option(
    "--gradebook",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Also write a CSV file with a row for each student.",
)
@click.option(
    "--reports",
    metavar="DIR",
    type=click.Path(path_type=Path, file_okay=False),
    help="Also write each student's reports, as pages, into a folder of their own here.",
)
@click.option(
    "--eval-results",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Also write KernelBench's eval_results.json, for one level of one run.",
)
@options.device
@options.seed
@options.precision
@options.torch_compile
@options.as_json
def command(
    source: Path,
    out: Path,
    named: tuple[str, ...],
    folders: tuple[Path, ...],
    gradebook: Path | None,
    reports: Path | None,
    eval_results: Path | None,
    device: str,
    seed: int | None,
    precision: Precision,
    torch_compile: bool,
    as_json: bool,
) -> None:
    """Grade many files over all of this machine's GPUs, and print a summary.

    SOURCE is a folder or a zip, as a course system exports it or with a folder for each student;
    a KernelBench run's folder; or a CSV manifest with the columns `file`, `challenge` and
    `student`. The exit code is 0 once every file has a decision, whatever it is, and 3 otherwise.
    """
    from judge.batch.challenges import Challenges
    from judge.batch.eval_results import check_one_run, scores, write_eval_results
    from judge.batch.jobs import base_folder, find_jobs
    from judge.batch.results import open_results
    from judge.batch.workers import grade_all
    from judge.grading.options import Options, new_seed
    from judge.grading.pool.dealer import count_cards, count_workers
    from judge.records.text import one_line

    outputs = _checked_outputs(source, out, gradebook, reports, eval_results)
    challenges, by_student = Challenges(named, folders), bool(gradebook or reports)
    jobs = find_jobs(source, challenges, by_student, outputs, complain)
    if eval_results:
        check_one_run(jobs)
    cards, workers = count_cards(device), count_workers(device)
    began = time.monotonic()
    with open_results(out, base_folder(source), jobs, bool(cards), seed, precision) as results:
        waiting = [job for job in jobs if job not in results.verdicts]
        chosen = new_seed() if seed is None else seed
        shared = Options(chosen, precision=precision, torch_compile=torch_compile)
        for job, line in grade_all(waiting, device, workers, shared, complain):
            results.add(job, line)
            step = f"{len(results.verdicts)}/{len(jobs)}"
            what = f"{job.label}: {line['error']}" if "error" in line else job.label
            click.echo(f"{step}  {results.verdicts[job]}  {one_line(what)}", err=True)
        fast_p = scores(results.read_back(), challenges)
        if eval_results:
            write_eval_results(results.read_back(), eval_results)
        if by_student:
            from judge.batch.gradebook import Gradebook

            _write(Gradebook(results.read_back(), challenges.expected), gradebook, reports)

    counts = Counter(results.verdicts.values())
    seconds = round(time.monotonic() - began, 1)
    if as_json:
        summary = {"files": len(jobs), "graded": len(waiting), "seconds": seconds}
        scored = {"scores": [dataclasses.asdict(score) for score in fast_p]} if fast_p else {}
        click.echo(json.dumps({**summary, "verdicts": counts, **scored}))
    else:
        for verdict, count in counts.most_common():
            click.echo(f"{count:8,}  {verdict}")
        click.echo(f"{len(jobs):8,}  in all; {len(waiting):,} graded now, in {seconds:,} s")
        for score in fast_p:
            click.echo(one_line(str(score)))
    # Outside a class, a folder without a submission is nothing amiss.
    owed = {name for job, name in results.verdicts.items() if job.has_file or by_student}
    undecided = any(name == "error" or Verdict(name).undecided for name in owed)
    raise SystemExit(3 if undecided else 0)


def _checked_outputs(source: Path, *given: Path | None) -> set[Path]:
    """Now, and not after an hour of grading."""
    taken = {source.resolve()}
    for path in filter(None, given):
        if path.resolve() in taken:
            raise BadInput(f"{path} is given twice, and would be overwritten")
        if not path.parent.is_dir():
            raise BadInput(f"cannot write {path}: there is no folder {path.parent}")
        taken.add(path.resolve())
    return taken - {source.resolve()}


def _write(book: "Gradebook", table: Path | None, reports: Path | None) -> None:
    from judge.records.text import counted, one_line

    try:
        if table:
            table.write_bytes(book.table())
        if reports:
            book.write_reports(reports)
    except OSError as error:
        raise BadInput(f"cannot write {error.filename or table}: {error.strerror}") from None
    written = " and ".join(str(path) for path in (table, reports) if path)
    click.echo(one_line(f"Wrote {written}, for {counted(len(book), 'student')}."), err=True)
