"""Options that `judge serve`, `judge worker` and the operator's commands share."""

from pathlib import Path

import click

data = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="judge-data",
    show_default=True,
    help="The server's data directory.",
)
challenges = click.option(
    "--challenge",
    "challenges",
    multiple=True,
    metavar="CHALLENGE",
    help="A catalogue name or a path; repeat for several.  [default: the catalogue]",
)
allow_uncontained = click.option(
    "--allow-uncontained",
    is_flag=True,
    help="Run submissions even where a layer of the sandbox is missing.",
)
