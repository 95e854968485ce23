"""`judge start`."""

import shlex
from pathlib import Path

import click

from judge.challenge.catalogue import load_manifest
from judge.forms.table import STARTERS, default_starter, starters_of
from judge.records.errors import BadInput
from judge.records.text import one_line


@click.command("start")
@click.argument("challenge")
@click.argument("file", required=False)
@click.option(
    "--form",
    type=click.Choice(list(STARTERS), case_sensitive=False),
    help="CUDA with a launch plan or a host solve; or Python with Triton or torch.  "
    "[default: plan; triton for a .py FILE, and for a problem of KernelBench's]",
)
def command(challenge: str, file: str | None, form: str | None) -> None:
    """Write a starter file for a challenge.

    FILE is CHALLENGE.cu or CHALLENGE.py unless given, and - is standard output. No file is ever
    overwritten.
    """
    manifest = load_manifest(challenge)
    starters = starters_of(manifest)
    if form and form not in starters:
        raise BadInput(f"{manifest.name} has no {form} starter; choose from {', '.join(starters)}")
    starter = starters[form] if form else default_starter(manifest, file or "")
    source = starter.render(manifest)
    if file == "-":
        click.echo(source.encode(), nl=False)
        return
    path = Path(file or ".")
    try:
        if path.is_dir():
            # A problem's own file may lie here, under the challenge's name.
            path /= starter.file_name(manifest.name + ("_new" if manifest.problem else ""))
        with path.open("x", encoding="utf-8") as output:
            output.write(source)
    except FileExistsError:
        raise BadInput(f"{path} exists already and was left alone; name another file") from None
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    grading = shlex.join(["judge", "run", challenge, str(path)])
    click.echo(one_line(f"Wrote {path}. To grade it: {grading}"))
