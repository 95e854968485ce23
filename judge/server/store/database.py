"""Opens the SQLite file, brings it up to date, and hands out transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, create_engine, event
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from judge.records.errors import BadInput

BUSY_SECONDS = 30


class Database:
    def __init__(self, path: Path) -> None:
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
        try:
            with self.write() as db:
                command.upgrade(migration_config(db), "head")
        except CommandError:
            raise BadInput(f"{path} was written by a newer judge; upgrade this one") from None
        except DatabaseError as error:
            raise BadInput(f"cannot open {path}: {error.orig}") from None

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view. Rows that were loaded stay readable afterwards."""
        with Session(self.engine) as db:
            db.connection().exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Runs alone, and is on disk when the block ends."""
        with self._writer, Session(self.engine, expire_on_commit=False) as db, db.begin():
            db.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    def close(self) -> None:
        self.engine.dispose()


def migration_config(db: Session) -> Config:
    config = Config(attributes={"connection": db.connection()})
    config.set_main_option("script_location", "judge.server.store:migrations")
    return config


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
