"""`judge show`."""

import click

from judge.challenge.catalogue import load_challenge


@click.command("show")
@click.argument("challenge")
def command(challenge: str) -> None:
    """Print a challenge's statement."""
    loaded = load_challenge(challenge)

    from judge.present.console import print_trimmed, standard_output
    from judge.present.html_text import html_renderable
    from judge.present.statement import statement_html

    print_trimmed(standard_output(), html_renderable(statement_html(loaded, terminal=True)))
