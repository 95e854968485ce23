"""What the site allows. docs/server.md lists these figures."""

import hmac
import unicodedata
from dataclasses import dataclass, field
from http import HTTPStatus

MAX_SOURCE_BYTES = 256 * 1024
MAX_FILE_NAME = 100
MAX_ATTEMPTS = 5
"""Gradings of one job that may be lost or fail before it ends as `judge_error`."""
MAX_GRADING_SECONDS = 1800
"""After this long an attempt counts as lost, even if its worker still reports."""
LOGINS_PER_NAME = 10
"""A minute, from all addresses together."""


@dataclass(frozen=True)
class Quotas:
    submissions_per_minute: int = 20
    """For each user."""
    unfinished: int = 100
    """Submissions that one user may have waiting or running."""
    logins_per_minute: int = 60
    """For each address. Sign-ups and password changes count too, as each costs a hash."""


class Refusal(Exception):
    """A request that the site turns down. The message is for the person who made it."""

    def __init__(self, status: HTTPStatus, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


@dataclass(frozen=True)
class Admission:
    """Who may sign up."""

    open: bool = True
    code: str | None = field(default=None, repr=False)
    """The invitation code, if one is needed."""

    def check(self, code: str) -> None:
        if not self.open:
            raise Refusal(HTTPStatus.FORBIDDEN, "Sign-up is closed. Ask the site's operator.")
        if self.code and not hmac.compare_digest(_as_copied(code), _as_copied(self.code)):
            problem = "That is not the" if code else "Signing up needs an"
            raise Refusal(HTTPStatus.FORBIDDEN, f"{problem} invitation code.")


def _as_copied(code: str) -> bytes:
    """From a slide, say: letter case and spaces do not count."""
    folded = unicodedata.normalize("NFKC", code).casefold()
    return "".join(folded.split()).encode(errors="surrogatepass")
