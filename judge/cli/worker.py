"""`judge worker`."""

import os
import signal
import socket
import threading
from contextlib import closing, nullcontext, suppress
from pathlib import Path

import click

from judge.challenge.folders import with_those_in
from judge.cli import options, server_options
from judge.records.errors import BadInput


@click.command("worker")
@click.option(
    "--queue",
    required=True,
    envvar="JUDGE_QUEUE",
    show_envvar=True,
    metavar="URL",
    help="The server's queue: redis://HOST:PORT/DB, or sqlite:///FILE on its own machine.",
)
@click.option("--gpu", type=click.IntRange(min=0), metavar="N", help="The card.  [default: 0]")
@options.device
@server_options.challenges
@options.folders
@click.option("--name", help="Shown on the page of workers.  [default: the host's name]")
@server_options.allow_uncontained
@click.option("--attached", is_flag=True, hidden=True, help="End when standard input does.")
def command(
    queue: str,
    gpu: int | None,
    device: str,
    challenges: tuple[str, ...],
    folders: tuple[Path, ...],
    name: str | None,
    allow_uncontained: bool,
    attached: bool,
) -> None:
    """Grade a server's submissions on one card, until stopped."""
    from judge.grading.session import Session
    from judge.records.text import one_line
    from judge.runner.cards import find_card
    from judge.server.challenges import offer
    from judge.server.containment import require_containment, require_unreadable
    from judge.server.logs import start_logging
    from judge.server.queue.broker import Broker
    from judge.server.queue.worker import claim_card, work

    if gpu is not None and device == "cpu":
        raise BadInput("--gpu and --device cpu contradict each other")
    start_logging()
    name = one_line(name or socket.gethostname() + ("" if gpu is None else f"/{gpu}"))
    with suppress(KeyboardInterrupt), closing(Broker(queue, create=False)) as broker:
        if attached:
            threading.Thread(target=_end_with_input, daemon=True).start()
        offered = offer(with_those_in(folders, challenges))
        missing_layers = require_containment(allow_uncontained)
        if broker.file:
            require_unreadable(broker.file, allow_uncontained)
        with (
            Session(device if gpu is None else "gpu", gpu or 0, warm=True) as session,
            nullcontext() if session.device.emulated else claim_card(find_card(gpu or 0).uuid),
        ):
            work(session, broker, offered, name, missing_layers)


def _end_with_input() -> None:
    while os.read(0, 4096):
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
