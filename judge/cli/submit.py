"""`judge submit`."""

from contextlib import closing
from pathlib import Path

import click

from judge.cli import options
from judge.records.errors import BadInput
from judge.records.precision import Precision
from judge.server.limits import MAX_SOURCE_BYTES


@click.command("submit")
@click.argument("challenge")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--server", required=True, envvar="JUDGE_SERVER", show_envvar=True, metavar="URL")
@click.option("--token", envvar="JUDGE_TOKEN", show_envvar=True, help="From the Account page.")
@click.option("--example", is_flag=True, help='Try the example alone, as the site\'s "Run" does.')
@click.option("--card", default="", metavar="NAME", help="Wait for this kind of card.")
@options.precision
@options.as_json
def command(
    challenge: str,
    file: Path,
    server: str,
    token: str | None,
    example: bool,
    card: str,
    precision: Precision,
    as_json: bool,
) -> None:
    """Grade a file on a server, and print its report."""
    from judge.present.progress import progress_display
    from judge.present.terminal import print_report
    from judge.records.text import byte_size, one_line
    from judge.server.client import Client

    if not token:
        raise BadInput(f"set JUDGE_TOKEN to an API token from {server.rstrip('/')}/account")
    try:
        with file.open("rb") as opened:
            source = opened.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    if len(source) > MAX_SOURCE_BYTES:
        raise BadInput(f"{file} is larger than a server's limit of {byte_size(MAX_SOURCE_BYTES)}")

    with closing(Client(server, token)) as client:
        mode = "run" if example else "submit"
        # A directory stands for its name, as in `judge run`.
        name = one_line(Path(challenge).absolute().name.removesuffix(".py"))
        number = client.submit(name, one_line(file.name), source, mode, card, precision).id
        click.echo(one_line(f"Submitted: {client.url}/submissions/{number}"), err=True)
        with progress_display() as progress:
            report = client.wait(number, progress)
    if as_json:
        click.echo(report.to_json(indent=2))
    else:
        print_report(report)
    raise SystemExit(report.verdict.exit_code)
