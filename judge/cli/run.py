"""`judge run`: grade one file, once or whenever it is saved."""

import dataclasses
import os
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path

import click

from judge.cli import complain, options
from judge.grading.options import Options, require_writable
from judge.records.errors import BadInput
from judge.records.precision import Precision
from judge.records.report import Report

_POLL_SECONDS = 0.02


@click.command("run")
@click.argument("challenge")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@options.device
@options.as_json
@options.seed
@options.precision
@options.torch_compile
@click.option("--case", metavar="NAME", help="Run only this case.")
@click.option(
    "--dump",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Save the first failed case's tensors here, as .npy files.",
)
@click.option(
    "--html",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Also write the report as a page.",
)
@click.option("--watch", is_flag=True, help="Grade again whenever it or a header is saved.")
@click.option("--sanitize", is_flag=True, help="Add compute-sanitizer's memcheck and racecheck.")
@click.option("--profile", is_flag=True, help="Add an Nsight Compute summary.")
@click.option("--stock-build", is_flag=True, help="Build a torch extension as torch does, slowly.")
def command(
    challenge: str,
    file: Path,
    device: str,
    as_json: bool,
    seed: int | None,
    precision: Precision,
    torch_compile: bool,
    case: str | None,
    dump: Path | None,
    html: Path | None,
    watch: bool,
    sanitize: bool,
    profile: bool,
    stock_build: bool,
) -> None:
    """Grade one submission.

    CHALLENGE is a name from `judge list` or the path of a challenge: a directory, or a file in
    KernelBench's format. The exit code is 0 for a pass, 1 for a rejection, 2 for a bad call and 3
    where nothing could be decided.
    """
    from judge.challenge.catalogue import locate
    from judge.forms.submission import Submission
    from judge.grading.options import new_seed
    from judge.grading.session import Session
    from judge.present.progress import progress_display

    if not as_json:
        import_module("judge.present.terminal")  # Now, before torch's import slows all others.
    locate(challenge)
    saves = _saves(file)
    next(saves)
    submission = Submission.read(file)
    if html and html.exists() and html.samefile(file):
        raise BadInput(f"--html would overwrite the submission {file}")
    if html and not html.parent.is_dir():
        raise BadInput(f"cannot write {html}: there is no folder {html.parent}")
    if html:
        require_writable(html)
    chosen = Options(seed, case, dump, sanitize, profile, precision, torch_compile, stock_build)
    if watch and seed is None:
        chosen = dataclasses.replace(chosen, seed=new_seed())  # One edit's effect, not a draw's.

    with Session(device, warm=watch) as session:

        def grade(submission: Submission) -> Report:
            # What a challenge's code prints is no part of the report.
            with progress_display() as progress, redirect_stdout(sys.stderr):
                report = session.grade(challenge, submission, chosen, progress)
            _show(report, as_json, html, compact=watch)
            return report

        report = grade(submission)
        while watch:
            click.echo(f"Watching {click.format_filename(file)}; Ctrl-C ends it.", err=True)
            next(saves)
            try:
                grade(Submission.read(file))
            except BadInput as error:
                complain(str(error))
    raise SystemExit(report.verdict.exit_code)


def _show(report: Report, as_json: bool, html: Path | None, compact: bool) -> None:
    if html:
        from judge.present.report_page import report_document

        try:
            html.write_text(report_document(report), "utf-8")
        except OSError as error:  # The verdict still counts.
            complain(f"cannot write {html}: {error.strerror}")
            with suppress(OSError):
                os.truncate(html, 0)  # Half a page could pass for a whole one.
    if as_json:
        click.echo(report.to_json(indent=None if compact else 2))
    else:
        from judge.present.terminal import print_report

        print_report(report)


def _saves(file: Path) -> Iterator[None]:
    """Yields at once, then after each change that has held still for one poll."""
    from judge.forms.submission import Submission

    def state() -> tuple[int, int, str] | None:
        try:
            status = file.stat()
        except OSError:  # Editors save by replacing the file.
            return None
        try:  # The hash covers its headers. A pipe can be read only once.
            content = Submission.read(file).hash if file.is_file() else ""
        except BadInput as error:
            content = str(error)
        return status.st_mtime_ns, status.st_size, content

    graded = previous = state()
    yield
    while True:
        time.sleep(_POLL_SECONDS)
        current = state()
        if current and current == previous != graded:
            graded = current
            yield
        previous = current
