"""`judge validate`: checks challenges themselves."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from judge.challenge.catalogue import challenge_names, locate
from judge.challenge.folders import with_those_in
from judge.cli import options
from judge.records.precision import Precision
from judge.records.text import one_line


@click.command("validate")
@click.argument("challenges", nargs=-1, metavar="[CHALLENGE]...")
@options.folders
@options.device
@options.as_json
@options.seed
@options.precision
@click.option("--no-submissions", is_flag=True, help="Leave out the starters and submissions/.")
def command(
    challenges: tuple[str, ...],
    folders: tuple[Path, ...],
    device: str,
    as_json: bool,
    seed: int | None,
    precision: Precision,
    no_submissions: bool,
) -> None:
    """Check that challenges are passable, have teeth and are consistent.

    With no CHALLENGE, the whole catalogue. Without a GPU, work past a fixed limit is skipped and
    listed. The seed is 0 unless one is given. Exits with 1 if anything is found.
    """
    seed = seed or 0
    named = with_those_in(folders, challenges) or challenge_names()
    directories = list(dict.fromkeys(map(locate, named)))

    from judge.grading.session import Session
    from judge.present.console import standard_output
    from judge.present.progress import progress_display
    from judge.validation.pipeline import validate
    from judge.validation.printing import print_validation

    validations = []
    with Session(device, warm=not no_submissions) as session:
        for directory in directories:
            # What a challenge's own code prints must not land in the JSON.
            with progress_display() as progress, redirect_stdout(sys.stderr):
                validations.append(
                    validate(directory, session, seed, not no_submissions, progress, precision)
                )
            if not as_json:
                print_validation(validations[-1], standard_output())
    invalid = [validation for validation in validations if not validation.valid]
    if as_json:
        document = {
            "schema": 1,
            "device": session.device.name,
            "seed": seed,
            "precision": precision,
            "challenges": [validation.to_dict() for validation in validations],
        }
        click.echo(json.dumps(document, allow_nan=False))
    else:
        valid = len(validations) - len(invalid)
        setting = f"{session.device.name}, seed {seed}"
        setting += "" if precision is Precision.FLOAT32 else f", precision {precision}"
        click.echo(f"{valid} of {len(validations)} valid on {setting}")
        if unsure := [each.name for each in validations if each.valid and each.teeth_open]:
            names = one_line(", ".join(unsure))
            click.echo(f"Teeth not all checked: {names}. See each one's 'skipped teeth' lines.")
    sys.exit(1 if invalid else 0)
