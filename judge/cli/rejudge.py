"""`judge rejudge`."""

from contextlib import closing
from pathlib import Path

import click

from judge.cli import server_options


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
@click.option(
    "--any-card",
    is_flag=True,
    help="Do not wait for the kind of card used before, and free jobs whose card is gone.",
)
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
    from judge.records.text import counted, one_line
    from judge.server.client import Client
    from judge.server.records import RejudgeRequest

    with closing(Client.of_operator(data)) as client:
        queued = client.rejudge(RejudgeRequest(challenges, numbers, everything, any_card))
        click.echo(f"Queued {counted(queued, 'submission')} for rejudging.")
        for group in client.fleet().stranded:
            advice = " Start one, or pass --any-card." if group.card else ""
            click.echo(one_line(f"{group}{advice}"))
