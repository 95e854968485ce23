"""`judge new`: a working challenge to edit."""

import shlex
import shutil
from pathlib import Path

import click

from judge.records.errors import BadInput

TEMPLATE = Path(__file__).resolve().parents[1] / "validation" / "template"


@click.command("new")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
def command(directory: Path) -> None:
    """Write a working challenge, layer normalisation, into DIR for you to edit."""
    from judge.records.text import one_line

    try:
        if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
            raise BadInput(f"'{directory}' exists and is not an empty directory; choose a new one")
        # File by file, so that the copy is writable even where the installed package is not.
        for source in sorted(TEMPLATE.rglob("*")):
            if source.is_file() and "__pycache__" not in source.parts:
                target = directory / source.relative_to(TEMPLATE)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
    except OSError as error:
        raise BadInput(f"cannot write '{directory}': {error.strerror}") from None
    # A bare name might be a catalogue challenge's, which would win.
    path = one_line(shlex.quote(str(directory) if directory.is_absolute() else f"./{directory}"))
    click.echo(f"Wrote a challenge to {path}. Edit challenge.yaml and challenge.py, then run:")
    click.echo(f"  judge validate {path}")
