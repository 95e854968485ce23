"""What every request can reach, and the look-ups that pages and API share."""

import ipaddress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from http import HTTPStatus
from typing import TypeVar

from flask import current_app, request

from judge.challenge.catalogue import folded_name
from judge.records.errors import did_you_mean
from judge.server.challenges import Challenges, Offered, versions
from judge.server.limits import LOGINS_PER_NAME, Admission, Quotas, Refusal
from judge.server.queue.dispatcher import Dispatcher
from judge.server.statements import Statements
from judge.server.store.accounts import MAX_NAME
from judge.server.store.database import Database
from judge.server.web.rates import RateLimit

MAX_NUMBER = 2**53
"""Of an id or a page: what both SQLite and JavaScript hold exactly."""
ID = f"int(max={MAX_NUMBER})"

Choice = TypeVar("Choice", bound=StrEnum)


@dataclass(frozen=True)
class Site:
    database: Database
    challenges: Challenges
    statements: Statements
    dispatcher: Dispatcher
    quotas: Quotas
    operator_key: str
    admission: Admission = field(default_factory=Admission)

    @cached_property
    def versions(self) -> dict[str, str]:
        return versions(self.challenges)

    def challenge(self, name: str) -> Offered:
        """By its name, in any letter case, with - or _."""
        folded = {folded_name(known): offered for known, offered in self.challenges.items()}
        if found := self.challenges.get(name) or folded.get(folded_name(name)):
            return found
        hint = did_you_mean(name[:100], self.challenges)
        raise Refusal(HTTPStatus.NOT_FOUND, f"There is no challenge '{name[:100]}'; {hint}")


class PasswordGuard:
    """Limits guesses, and the hashing that each of them costs."""

    def __init__(self, quotas: Quotas) -> None:
        self._by_address = RateLimit(quotas.logins_per_minute, "log-ins from one address")
        self._by_name = RateLimit(LOGINS_PER_NAME, "log-ins to one name")

    def count(self, name: str | None = None) -> None:
        self._by_address.count(_network(request.remote_addr or ""))
        if name is not None:
            self._by_name.count(name.strip().lower()[: MAX_NAME + 1])


def _network(address: str) -> str:
    """One customer has a whole /64 of IPv6."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or int(parsed) >> 64)


def site() -> Site:
    return current_app.extensions["site"]


def password_guard() -> PasswordGuard:
    return current_app.extensions["password_guard"]


def number_argument(name: str) -> int | None:
    if (text := request.args.get(name)) is None:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 16 and int(text) > 0):
        raise Refusal(HTTPStatus.BAD_REQUEST, f"'{name}' must be a whole number from 1 up.")
    return int(text)


def choice_argument(name: str, kind: type[Choice]) -> Choice | None:
    if not (text := request.args.get(name)):
        return None
    try:
        return kind(text.strip().lower())
    except ValueError:
        *others, last = kind
        message = f"'{name}' is {', '.join(others)} or {last}."
        raise Refusal(HTTPStatus.BAD_REQUEST, message) from None
