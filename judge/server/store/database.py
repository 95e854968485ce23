"""Opens the SQLite file, brings it up to date, and hands out transactions."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.util import CommandError
from sqlalchemy import URL, create_engine, event
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from judge.records.errors import BadInput
from judge.server.limits import Refusal
from judge.server.store.integrity import IntegrityWatch

log = logging.getLogger(__name__)

BUSY_SECONDS = 2
"""How long another program's lock is waited for. Once that has been in vain, nobody waits until a
write has succeeded: requests would take all the site's threads, and stall those that only read."""


class Unavailable(Refusal):
    """The database is locked, damaged or full. The request has changed nothing."""

    def __init__(self, cause: sqlite3.Error) -> None:
        self.cause = cause
        # An error of the driver's own, such as text that is not UTF-8, has no name.
        self.locked = getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY")
        advice = "Try again in a moment." if self.locked else "Tell the site's operator."
        message = f"The server cannot use its database ({cause}). {advice}"
        super().__init__(HTTPStatus.SERVICE_UNAVAILABLE, message, 5 if self.locked else None)


class Database:
    def __init__(self, path: Path, used: bool = False) -> None:
        """With `used`, a site has run here, so a database with nothing in it has been lost."""
        lost = BadInput(
            f"{path} is missing or empty, although a site has run in this directory; restore it "
            "from a backup, or give --data a new directory to start an empty site"
        )
        # Before SQLite sees it, which would delete the write-ahead log beside an empty file.
        if used and not (path.exists() and path.stat().st_size):
            raise lost
        # The driver's own transactions begin only at the first write, too late to cover the reads
        # that led to it. It is left in autocommit, and each transaction is begun below.
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"isolation_level": None, "timeout": BUSY_SECONDS},
            max_overflow=-1,
            pool_size=12,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _configure)
        # SQLite makes a second writer sleep and try again; a lock wakes it at once.
        self._writer = threading.Lock()
        self._locked = False
        self._integrity = IntegrityWatch(path)
        try:
            with self.write() as db:
                if used and not MigrationContext.configure(db.connection()).get_current_revision():
                    raise lost
                command.upgrade(migration_config(db), "head")
        except CommandError:
            raise BadInput(f"{path} was written by a newer judge; upgrade this one") from None
        except Unavailable as error:
            raise BadInput(f"cannot open {path}: {error.cause}") from None

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view. Rows that were loaded stay readable afterwards."""
        with self._explained(), Session(self.engine) as db:
            db.connection().exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Runs alone, and is on disk when the block ends."""
        with (
            self._writer,
            self._explained(),
            Session(self.engine, expire_on_commit=False) as db,
            db.begin(),
        ):
            patience_ms = 0 if self._locked else round(1000 * BUSY_SECONDS)
            db.connection().exec_driver_sql(f"PRAGMA busy_timeout = {patience_ms}")
            db.connection().exec_driver_sql("BEGIN IMMEDIATE")
            self._locked = False
            yield db

    def problem(self) -> str | None:
        """What is wrong with it now, found within BUSY_SECONDS or so."""
        try:
            with self.write():
                pass
        except Unavailable as error:
            return f"the database cannot be written: {error.cause}"
        return "the database is damaged" if self._integrity.damaged() else None

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DatabaseError as error:
            # The other classes, such as a violated constraint, are faults of this program.
            if type(error.orig) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
                raise
            assert isinstance(error.orig, sqlite3.Error)
            unavailable = Unavailable(error.orig)
            if not (unavailable.locked and self._locked):
                log.error("cannot use the database: %s", error.orig)
            self._locked |= unavailable.locked
            raise unavailable from error


def migration_config(db: Session) -> Config:
    config = Config(attributes={"connection": db.connection()})
    config.set_main_option("script_location", "judge.server.store:migrations")
    return config


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
