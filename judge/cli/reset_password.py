"""`judge reset-password`."""

from contextlib import closing
from pathlib import Path

import click

from judge.cli import server_options


@click.command("reset-password")
@click.argument("name")
@server_options.data
def command(name: str, data: Path) -> None:
    """Give a user of a running server a new password, and print it.

    Their log-ins and API tokens are revoked. They can change it on the Account page.
    """
    from judge.server.client import Client

    with closing(Client.of_operator(data)) as client:
        new = client.reset_password(name)
    click.echo(f"The new password of {new.name} is {new.password}")
