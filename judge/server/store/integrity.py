"""Reads the whole database from time to time, since damage can lie where no request has been."""

import logging
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

from judge.server.store.models import Base

log = logging.getLogger(__name__)

WAIT_SECONDS = 0.5
"""A check that takes longer goes on behind the caller, who gets the last one's finding."""
REST_FACTOR = 100
"""So that checking takes a hundredth of one core, however large the file is."""


class IntegrityWatch:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._damage: str | None = None
        self._lock = threading.Lock()
        self._checker: threading.Thread | None = None
        self._due = 0.0

    def damaged(self) -> bool:
        with self._lock:
            running = self._checker and self._checker.is_alive()
            if running or time.monotonic() < self._due:
                return self._damage is not None
            checker = self._checker = threading.Thread(target=self._check, daemon=True)
            checker.start()
        checker.join(WAIT_SECONDS)
        return self._damage is not None

    def _check(self) -> None:
        started = time.monotonic()
        damage = _find_damage(self._path)
        if damage and damage != self._damage:
            log.error("%s is damaged; restore it from a backup: %s", self._path, damage)
        self._damage = damage
        self._due = started + REST_FACTOR * (time.monotonic() - started)


def _find_damage(path: Path) -> str | None:
    """On a new connection: the server's own have pages cached, and hold a deleted file open."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            for table in Base.metadata.tables.values():
                columns = ", ".join(table.columns.keys())
                connection.execute(f"SELECT {columns} FROM {table.name} LIMIT 0")
            [finding] = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        return str(error)
    return None if finding == "ok" else finding
