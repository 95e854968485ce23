"""`judge bench`: files against each other and PyTorch, over a sweep of sizes."""

import dataclasses
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from judge.cli import options
from judge.records.errors import BadInput, JudgeError
from judge.records.precision import Precision
from judge.records.report import Status

_PLOT_FORMATS = (".png", ".svg", ".pdf")


@click.command("bench")
@click.argument("challenge")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@options.as_json
@options.seed
@options.precision
@click.option(
    "--plot",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Also draw time and memory into this .png, .svg or .pdf file.",
)
def command(
    challenge: str,
    files: tuple[Path, ...],
    as_json: bool,
    seed: int | None,
    precision: Precision,
    plot: Path | None,
) -> None:
    """Compare files with each other and with PyTorch over a sweep of sizes. Needs a GPU.

    Each size is checked before it is timed; the exit code is 1 if any fails.
    """
    from judge.challenge.catalogue import load_manifest
    from judge.forms.submission import Submission
    from judge.grading.options import new_seed
    from judge.grading.session import Session
    from judge.present.progress import progress_display
    from judge.runner.cards import card_count

    if plot and (plot.suffix.lower() not in _PLOT_FORMATS or not plot.parent.is_dir()):
        raise BadInput(f"--plot needs a {', '.join(_PLOT_FORMATS)} file in a folder that exists")
    distinct = len({file.name for file in files}) == len(files)
    submissions = {file.name if distinct else str(file): Submission.read(file) for file in files}
    if not card_count():
        raise JudgeError("no GPU was found, and times need one")
    with Session("gpu") as session, progress_display() as progress, redirect_stdout(sys.stderr):
        manifest = load_manifest(challenge)
        device = session.device
        bank = session.bank(manifest, new_seed() if seed is None else seed, precision)
        from judge.grading.sweep import run_sweep
        from judge.present.bench import plot_sweep, print_sweep

        sweep = run_sweep(bank, device, submissions, progress)
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(sweep), indent=2, allow_nan=False))
    else:
        print_sweep(sweep)
    if plot:
        try:
            plot_sweep(sweep, plot)
        except OSError as error:
            raise BadInput(f"cannot write {plot}: {error.strerror}") from None
    statuses = {entry.status for size in sweep.sizes for entry in size.entries}
    raise SystemExit(int(Status.FAILED in statuses))
