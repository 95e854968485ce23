"""The API from the other side, for `judge submit` and the operator's commands."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from judge.records.errors import BadInput, JudgeError
from judge.records.precision import Precision
from judge.records.report import Progress, Report
from judge.server.directory import DataDirectory
from judge.server.records import (
    BestResult,
    Detail,
    Fleet,
    NewPassword,
    OperatorAccess,
    RejudgeRequest,
    State,
)

POLL_SECONDS = 0.25
_RUNNING_POLL_SECONDS = 0.1
"""Only as many submissions run as there are workers, so these polls are few."""
PATIENCE_SECONDS = 120
"""For a server that has answered before to come back, as after a restart."""
_PASSING_TROUBLE = (
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)
_AFTER_SENDING = (httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError)

Document = TypeVar("Document")


@dataclass(frozen=True)
class _Problem:
    error: str


@dataclass(frozen=True)
class _Queued:
    queued: int


def _is_address(url: str) -> bool:
    try:
        parts = httpx.URL(url)
        # A larger port would wrap round, and the token go to another program.
        return parts.scheme in ("http", "https") and bool(parts.host) and (parts.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        return False


class Client:
    def __init__(self, url: str, token: str, trust_env: bool = True) -> None:
        token = token.strip()
        if not (token and token.isascii() and token.isprintable()):
            raise BadInput("that is not an API token; copy one from the site's Account page")
        if not _is_address(url):
            raise BadInput(f"'{url}' is not a server's address, such as http://127.0.0.1:8000")
        self.url = url.rstrip("/")
        self._answered = False
        try:
            self._http = httpx.Client(
                base_url=f"{self.url}/api/v1",
                headers={"Authorization": f"Bearer {token}"},
                timeout=30,
                trust_env=trust_env,
            )
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise BadInput(f"cannot use the proxy that the environment names: {error}") from None

    @classmethod
    def of_operator(cls, data: Path) -> Self:
        """For the server that is running on this data directory."""
        file = DataDirectory(data).operator_file
        try:
            access = msgspec.json.decode(file.read_bytes(), type=OperatorAccess)
        except FileNotFoundError:
            raise BadInput(f"no server is running with --data {data}") from None
        except (OSError, ValueError) as error:
            raise BadInput(f"cannot read {file}: {error}") from None
        # The key must not pass through a proxy that the environment names.
        return cls(access.url, access.key, trust_env=False)

    def close(self) -> None:
        self._http.close()

    def submit(
        self,
        challenge: str,
        file: str,
        source: bytes,
        mode: str = "submit",
        card: str = "",
        precision: Precision = Precision.FLOAT32,
    ) -> Detail:
        sent = self._call(
            Detail,
            "POST",
            f"/challenges/{quote(challenge, safe='')}/submissions",
            params={"file": file, "mode": mode, "card": card, "precision": precision},
            content=source,
            headers={"Idempotency-Key": secrets.token_hex(16), "Content-Type": "text/plain"},
        )
        if sent.precision != precision:
            raise BadInput(f"{self.url} is too old to know precisions, and grades it at float32")
        return sent

    def status(self, number: int) -> Detail:
        return self._call(Detail, "GET", f"/submissions/{number}")

    def wait(self, number: int, progress: Callable[[Progress], None] = lambda _: None) -> Report:
        while (status := self.status(number)).state is not State.FINISHED or not status.report:
            if status.state is State.RUNNING:
                progress(status.progress or Progress("starting"))
                time.sleep(_RUNNING_POLL_SECONDS)
            else:
                worker = f"a worker with {status.wanted_card}" if status.wanted_card else "a worker"
                stage = "queued" if status.worker_available else f"waiting for {worker} to join"
                progress(Progress(stage, f"place {status.place}"))
                time.sleep(POLL_SECONDS * min(status.place or 1, 8))
        return status.report

    def rejudge(self, asked: RejudgeRequest) -> int:
        return self._call(_Queued, "POST", "/rejudge", json=msgspec.to_builtins(asked)).queued

    def fleet(self) -> Fleet:
        return self._call(Fleet, "GET", "/workers")

    def reset_password(self, name: str) -> NewPassword:
        return self._call(NewPassword, "POST", "/password-resets", json={"name": name})

    def best_results(self, challenges: Sequence[str]) -> list[BestResult]:
        return self._call(list[BestResult], "GET", "/results", params={"challenge": challenges})

    def _call(self, kind: type[Document], method: str, path: str, **options: Any) -> Document:
        response = self._send(method, path, **options)
        try:
            if response.is_success:
                return msgspec.json.decode(response.content, type=kind)
            message = msgspec.json.decode(response.content, type=_Problem).error
        except (ValueError, RecursionError):
            message = f"{self.url} does not answer as a judge does (HTTP {response.status_code})"
        if response.is_server_error or response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            raise JudgeError(message)
        raise BadInput(message)

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Every request here is safe to repeat."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                response = self._http.request(method, path, **options)
                # The judge itself says whether its trouble will pass; a proxy's is taken to.
                own = response.headers.get("Content-Type") == "application/json"
                self._answered |= own
                waited = time.monotonic() > deadline
                if response.status_code not in _PASSING_TROUBLE or (
                    own and (waited or "Retry-After" not in response.headers)
                ):
                    return response
                problem = f"HTTP {response.status_code}"
            except UnicodeEncodeError as error:
                raise BadInput(f"an argument is not UTF-8: {error.object}") from None
            except httpx.RequestError as error:
                problem = str(error) or type(error).__name__
                # Once the request may have arrived, only an answer tells whether it counted.
                self._answered |= isinstance(error, _AFTER_SENDING)
            if not self._answered or time.monotonic() > deadline:
                raise JudgeError(f"cannot reach {self.url}: {problem}")
            time.sleep(1)
