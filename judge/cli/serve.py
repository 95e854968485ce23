"""`judge serve`."""

from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

import click

from judge.challenge.folders import with_those_in
from judge.cli import options, server_options
from judge.records.errors import BadInput
from judge.server.limits import Admission, Quotas

_COUNT = click.IntRange(1, 10**9)


@click.command("serve", context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free one.")
@server_options.data
@click.option(
    "--queue",
    envvar="JUDGE_QUEUE",
    show_envvar=True,
    metavar="URL",
    help="redis://HOST:PORT/DB, for workers on other machines.  [default: SQLite in --data]",
)
@server_options.challenges
@options.folders
@options.device
@click.option("--no-worker", is_flag=True, help="Leave all grading to `judge worker`.")
@server_options.allow_uncontained
@click.option(
    "--proxy", type=ip_address, metavar="ADDRESS", help="The IP address of an HTTPS proxy in front."
)
@click.option("--no-sign-up", is_flag=True, help="Take no new users.")
@click.option(
    "--invitation-code",
    envvar="JUDGE_INVITATION_CODE",
    show_envvar=True,
    metavar="CODE",
    help="Let only those sign up who know it.",
)
@click.option(
    "--lease",
    type=click.IntRange(2, 3600),
    default=30,
    metavar="SECONDS",
    help="How long a worker may be silent before its job is graded again.",
)
@click.option(
    "--submissions-per-minute",
    type=_COUNT,
    metavar="N",
    default=Quotas.submissions_per_minute,
    help="For each user.",
)
@click.option(
    "--max-unfinished", type=_COUNT, metavar="N", default=Quotas.unfinished, help="For each user."
)
@click.option(
    "--logins-per-minute",
    type=_COUNT,
    metavar="N",
    default=Quotas.logins_per_minute,
    help="For each address.",
)
def command(
    host: str,
    port: int,
    data: Path,
    queue: str | None,
    challenges: tuple[str, ...],
    folders: tuple[Path, ...],
    device: str,
    no_worker: bool,
    allow_uncontained: bool,
    proxy: IPv4Address | IPv6Address | None,
    no_sign_up: bool,
    invitation_code: str | None,
    lease: int,
    submissions_per_minute: int,
    max_unfinished: int,
    logins_per_minute: int,
) -> None:
    """Run the online judge: pages, API, database and one worker."""
    from judge.server.logs import start_logging
    from judge.server.serve import Settings, serve

    if invitation_code is not None and not invitation_code.strip():
        raise BadInput("--invitation-code is empty, which would let anyone sign up")
    start_logging()
    serve(
        Settings(
            host=host,
            port=port,
            data=data,
            queue=queue,
            challenges=with_those_in(folders, challenges),
            worker_device=None if no_worker else device,
            allow_uncontained=allow_uncontained,
            proxy=str(proxy) if proxy else None,
            lease_seconds=lease,
            quotas=Quotas(submissions_per_minute, max_unfinished, logins_per_minute),
            admission=Admission(not no_sign_up, invitation_code),
        )
    )
