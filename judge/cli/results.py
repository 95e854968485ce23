"""`judge results`."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import click

from judge.cli import server_options
from judge.records.errors import BadInput
from judge.records.text import counted
from judge.server.records import BestResult

HEADINGS = (
    *("name", "challenge", "verdict", "median_ms", "card", "precision"),
    *("outdated", "submission", "sent_utc", "submissions"),
)


@click.command("results")
@click.argument("challenges", metavar="[CHALLENGE]...", nargs=-1)
@server_options.data
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The CSV file to write.  [default: standard output]",
)
def command(challenges: tuple[str, ...], data: Path, out: Path | None) -> None:
    """Export everyone's best results from a running server, as CSV.

    There is a row for each user and challenge, and one more for each further precision they used.
    """
    from judge.present.spreadsheet import spreadsheet_csv
    from judge.server.client import Client

    with closing(Client.of_operator(data)) as client:
        bests = client.best_results(challenges)
    if outdated := sum(best.outdated for best in bests):
        click.echo(f"Out of date until `judge rejudge`: {counted(outdated, 'result')}.", err=True)
    table = spreadsheet_csv([HEADINGS, *map(_row, bests)])
    if not out:
        click.echo(table, nl=False)
        return
    try:
        out.write_bytes(table)
    except OSError as error:
        raise BadInput(f"cannot write {out}: {error.strerror}") from None


def _row(best: BestResult) -> tuple[str | float | None, ...]:
    verdict = best.verdict or ("not_graded_yet" if best.submissions else "not_submitted")
    sent = best.created and f"{datetime.fromtimestamp(best.created, UTC):%Y-%m-%d %H:%M:%S}"
    return (
        *(best.user, best.challenge, verdict, best.median_ms, best.card, best.precision),
        *("yes" if best.outdated else None, best.id, sent, best.submissions),
    )
