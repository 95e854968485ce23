"""`judge rejudge`."""

from contextlib import closing
from pathlib import Path

import click

from judge.cli import server_options
from judge.records.errors import BadInput


@click.command("rejudge")
@click.argument("challenges", metavar="[CHALLENGE]...", nargs=-1)
@server_options.data
@click.option("--all", "everything", is_flag=True, help="Also those whose result is up to date.")
@click.option(
    "--submission",
    "numbers",
    type=click.IntRange(min=1),
    multiple=True,
    metavar="N",
    help="This one alone; repeat for several.",
)
@click.option("--any-card", is_flag=True, help="Do not wait for the kind of card used before.")
def command(
    challenges: tuple[str, ...],
    data: Path,
    everything: bool,
    numbers: tuple[int, ...],
    any_card: bool,
) -> None:
    """Have a running server grade submissions again.

    It takes those whose challenge has changed since, and those that got no decision.
    """
    import msgspec

    from judge.records.text import counted
    from judge.server.client import Client
    from judge.server.directory import DataDirectory
    from judge.server.records import OperatorAccess, RejudgeRequest

    file = DataDirectory(data).operator_file
    try:
        access = msgspec.json.decode(file.read_bytes(), type=OperatorAccess)
    except FileNotFoundError:
        raise BadInput(f"no server is running with --data {data}") from None
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {file}: {error}") from None
    # The key must not pass through a proxy that the environment names.
    with closing(Client(access.url, access.key, trust_env=False)) as client:
        queued = client.rejudge(RejudgeRequest(challenges, numbers, everything, any_card))
    click.echo(f"Queued {counted(queued, 'submission')} for rejudging.")
