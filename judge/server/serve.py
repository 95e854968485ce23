"""Starts the whole site in one process, with its threads and children, and stops it again."""

import ipaddress
import logging
import secrets
import shlex
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import waitress
from flask import Flask

from judge.records.errors import BadInput
from judge.records.text import counted
from judge.runner.cards import find_card
from judge.server.challenges import Challenges, offer, versions
from judge.server.children import keep_worker
from judge.server.containment import require_containment, require_unreadable
from judge.server.directory import claim, write_private
from judge.server.limits import MAX_SOURCE_BYTES, Admission, Quotas
from judge.server.queue.broker import Broker
from judge.server.queue.dispatcher import Dispatcher
from judge.server.records import OperatorAccess
from judge.server.statements import Statements
from judge.server.store.database import Database, Unavailable
from judge.server.store.submissions import count_outdated
from judge.server.web.app import create_app
from judge.server.web.site import Site

log = logging.getLogger("judge.server")

THREADS = 8
CONNECTIONS = 500


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str
    port: int
    data: Path
    queue: str | None
    challenges: tuple[str, ...]
    worker_device: str | None
    """None for no worker of the server's own."""
    allow_uncontained: bool
    proxy: str | None
    lease_seconds: float
    quotas: Quotas
    admission: Admission


def serve(settings: Settings) -> None:
    """Returns on Ctrl-C or SIGTERM."""
    challenges = offer(settings.challenges)
    if settings.worker_device == "gpu":
        find_card(0)  # Or its worker would fail and be restarted for ever.
    if settings.worker_device:
        require_containment(settings.allow_uncontained)
    with ExitStack() as stack:
        data = stack.enter_context(claim(settings.data))
        listener = stack.enter_context(_listen(settings.host, settings.port))
        database = stack.enter_context(closing(Database(data.database, data.used)))
        secret = data.secret()
        if settings.worker_device:
            require_unreadable(data.secret_file, settings.allow_uncontained)
        queue_url = settings.queue or data.queue_url
        broker = stack.enter_context(closing(Broker(queue_url)))
        try:
            dispatcher = Dispatcher(database, broker, versions(challenges), settings.lease_seconds)
            _offer_rejudging(database, challenges, data.path)
        except Unavailable as error:
            raise BadInput(f"cannot use {data.database}: {error.cause}") from None
        database.problem()  # Damage is logged now, whether or not anything asks for /health.
        site = Site(
            database=database,
            challenges=challenges,
            statements=Statements(data.statements, challenges),
            dispatcher=dispatcher,
            quotas=settings.quotas,
            operator_key=secrets.token_urlsafe(32),
            admission=settings.admission,
        )
        stack.enter_context(_in_background(site.dispatcher.run))
        stack.enter_context(_in_background(site.statements.render_pending))
        if settings.worker_device:
            arguments = _worker_arguments(settings, challenges)
            stack.enter_context(_in_background(partial(keep_worker, arguments, broker.url)))

        url = _url(listener)
        access = OperatorAccess(url, site.operator_key)
        write_private(data.operator_file, msgspec.json.encode(access).decode())
        stack.callback(data.operator_file.unlink, missing_ok=True)
        app = create_app(site, secret, _trusted_hosts(listener, settings), bool(settings.proxy))
        log.info("serving %s, with data in %s and the queue %s", url, data.path, broker)
        _run(app, listener, settings.proxy)
        log.info("stopping")


def _offer_rejudging(database: Database, challenges: Challenges, data: Path) -> None:
    with database.read() as db:
        outdated = count_outdated(db, versions(challenges))
    if outdated:
        log.warning(
            "challenges or tolerances have changed, which has put %s out of date; "
            "to grade them again, run: judge rejudge --data %s",
            *(counted(outdated, "result"), shlex.quote(str(data))),
        )


def _listen(host: str, port: int) -> socket.socket:
    if not host:  # To a socket that means every address, but it is likelier an unset variable.
        raise BadInput("--host is empty; 0.0.0.0 means every address")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise BadInput(f"cannot listen on {host}, port {port}: {error}") from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _trusted_hosts(listener: socket.socket, settings: Settings) -> list[str] | None:
    """On loopback, another name can only be a web page that has pointed its own DNS name here."""
    address = listener.getsockname()[0]
    if settings.proxy or not ipaddress.ip_address(address).is_loopback:
        return None
    return ["localhost", "127.0.0.1", "::1", address, settings.host.lower()]


def _worker_arguments(settings: Settings, challenges: Challenges) -> list[str]:
    return [
        f"--device={settings.worker_device}",
        *(["--allow-uncontained"] if settings.allow_uncontained else []),
        *(f"--challenge={offered.manifest.location}" for offered in challenges.values()),
    ]


@contextmanager
def _in_background(work: Callable[[threading.Event], None]) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=work, args=[stop], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _run(app: Flask, listener: socket.socket, proxy: str | None) -> None:
    forwarding = {
        "trusted_proxy": proxy,
        "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto",
    }
    waitress.create_server(
        app,
        sockets=[listener],
        threads=THREADS,
        connection_limit=CONNECTIONS,
        asyncore_use_poll=True,
        channel_timeout=30,
        # Flask explains a body that is somewhat too large; a huge one is not even received.
        max_request_body_size=16 * MAX_SOURCE_BYTES,
        max_request_header_size=32768,
        ident="kernel-judge",
        **(forwarding if proxy else {}),
    ).run()
