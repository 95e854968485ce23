"""`judge site`."""

from pathlib import Path

import click

from judge.challenge.catalogue import challenge_names, load_challenge, locate
from judge.records.text import counted, one_line


@click.command("site")
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.argument("challenges", metavar="[CHALLENGE]...", nargs=-1)
def command(directory: Path, challenges: tuple[str, ...]) -> None:
    """Write the statements to DIR as static pages.

    With no CHALLENGE, the whole catalogue. The pages need no server and no network.
    """
    paths = dict.fromkeys(map(locate, challenges or challenge_names()))

    from judge.present.site import write_site

    index = write_site(directory, [load_challenge(path) for path in paths])
    click.echo(one_line(f"Wrote {counted(len(paths), 'statement')}. Open {index}"))
