"""The queue itself: huey's storage, on SQLite or on Redis.

Each worker has a huey queue of its own, which holds at most its next assignment. Heartbeats and
replies go into huey's result store. A heartbeat overwrites the last one, so nothing piles up while
the server is away; a reply stays until the server has committed it. huey's task layer is not used,
as it pickles.
"""

import logging
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import redis
from huey.storage import BaseStorage, RedisStorage, SqliteStorage

from judge.records.errors import BadInput
from judge.server.queue.messages import Assignment, Failed, Heartbeat, Reply

log = logging.getLogger(__name__)

UNREACHABLE = (redis.RedisError, sqlite3.Error)
"""What any call raises while the queue is down."""
POLL_SECONDS = 0.05
TIMEOUT_SECONDS = 5

_SQLITE = "sqlite:///"
_HEARTBEAT, _REPLY = "heartbeat:", "reply:"


@dataclass(frozen=True)
class Mail:
    heartbeats: list[Heartbeat]
    replies: dict[str, Reply]
    """By attempt."""


class Broker:
    """For one thread."""

    def __init__(self, url: str, create: bool = True) -> None:
        # Absolute, since the server's own worker starts in another directory.
        self.file = Path(url.removeprefix(_SQLITE)).absolute() if url.startswith(_SQLITE) else None
        self.url = f"{_SQLITE}{self.file}" if self.file else url
        if self.file and not create and not self.file.exists():
            raise BadInput(f"there is no queue at {self.file}; `judge serve` makes one in --data")
        self._inboxes: dict[str, BaseStorage] = {}
        self._pool = None
        try:
            if not self.file:
                self._pool = redis.ConnectionPool.from_url(
                    url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS
                )
                # Refuses an unknown option in the address now. It does not connect.
                self._pool.connection_class(**self._pool.connection_kwargs)
            self._results = self._storage("judge")
        except (ValueError, TypeError):
            raise BadInput(
                "a queue is redis://HOST:PORT/DB, rediss://... or sqlite:///FILE"
            ) from None
        except sqlite3.Error as error:
            advice = "a damaged one may be deleted while no server or worker runs"
            raise BadInput(f"cannot open the queue {url}: {error}; {advice}") from None

    def __str__(self) -> str:
        """The address without its password."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def close(self) -> None:
        for storage in (self._results, *self._inboxes.values()):
            storage.close()
        if self._pool:
            self._pool.disconnect()

    # The server's side.

    def assign(self, worker: str, assignment: Assignment) -> None:
        inbox = self._inbox(worker)
        inbox.flush_queue()
        inbox.enqueue(msgspec.json.encode(assignment))

    def forget(self, worker: str) -> None:
        self._inbox(worker).flush_queue()
        self._inboxes.pop(worker).close()

    def collect(self) -> Mail:
        """Takes the heartbeats. Replies come again until they are acknowledged."""
        mail = Mail([], {})
        for key, data in self._results.result_items().items():
            if key.startswith(_REPLY):
                mail.replies[key.removeprefix(_REPLY)] = _read_reply(data)
                continue
            try:
                mail.heartbeats.append(
                    msgspec.json.decode(self._results.pop_data(key), type=Heartbeat)
                )
            except (ValueError, TypeError, RecursionError) as error:
                log.warning("dropped the unreadable message %s: %s", key, error)
        return mail

    def acknowledge(self, attempt: str) -> None:
        self._results.delete_data(_REPLY + attempt)

    # A worker's side.

    def take(self, worker: str) -> Assignment | None:
        data = self._inbox(worker).dequeue()
        try:
            return None if data is None else msgspec.json.decode(data, type=Assignment)
        except (ValueError, RecursionError) as error:
            log.warning("dropped an unreadable assignment: %s", error)
            return None

    def beat(self, heartbeat: Heartbeat) -> None:
        self._results.put_data(_HEARTBEAT + heartbeat.worker, msgspec.json.encode(heartbeat))

    def reply(self, attempt: str, reply: Reply) -> None:
        try:
            # A figure can be numpy's subclass of float, as from a challenge's `flops`.
            data = msgspec.json.encode(reply, enc_hook=float.__float__)
        except (TypeError, ValueError) as error:
            data = msgspec.json.encode(Failed(f"the report is not JSON ({type(error).__name__})"))
        self._results.put_data(_REPLY + attempt, data)

    def _inbox(self, worker: str) -> BaseStorage:
        if worker not in self._inboxes:
            self._inboxes[worker] = self._storage(f"judge_{worker}")
        return self._inboxes[worker]

    def _storage(self, name: str) -> BaseStorage:
        if self._pool:
            return RedisStorage(name, blocking=False, connection_pool=self._pool)
        storage = SqliteStorage(name, self.file, timeout=TIMEOUT_SECONDS)
        # A power cut may lose messages, which the protocol survives, but cannot corrupt the file.
        storage.sql("PRAGMA synchronous = NORMAL")
        return storage


def _read_reply(data: bytes) -> Reply:
    try:
        return msgspec.json.decode(data, type=Reply)
    except (ValueError, RecursionError) as error:
        return Failed(f"the worker's reply was unreadable: {error}")
