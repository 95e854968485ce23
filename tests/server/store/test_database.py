import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, select

from judge.records.errors import BadInput
from judge.server.store.database import Database
from judge.server.store.models import Base, User


def test_the_migrations_make_what_the_models_describe(desk):
    with desk.database.read() as db:
        assert compare_metadata(MigrationContext.configure(db.connection()), Base.metadata) == []


def test_they_also_agree_on_what_alembic_does_not_compare(desk, tmp_path):
    """Collations, partial indexes and AUTOINCREMENT."""
    engine = create_engine(f"sqlite:///{tmp_path}/models.sqlite")
    Base.metadata.create_all(engine)
    engine.dispose()

    def schema(file):
        query = (
            "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL AND name != 'alembic_version'"
        )
        with closing(sqlite3.connect(tmp_path / file)) as connection:
            rows = connection.execute(query).fetchall()
        # A column that was added later shares its line, so a table is split at each of its parts.
        return {
            name: sorted(re.split(r",?\s*\n\s*|, (?=\w+ [A-Z])", sql) if "TABLE" in sql else [sql])
            for name, sql in rows
        }

    assert schema("judge.sqlite") == schema("models.sqlite")


def test_a_database_from_a_newer_judge_is_refused(desk):
    with desk.database.write() as db:
        db.connection().exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(BadInput, match="newer judge"):
        Database(desk.folder / "judge.sqlite")


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "junk").write_text("not a database, but long enough to be looked at")
    with pytest.raises(BadInput, match="not a database"):
        Database(tmp_path / "junk")


def test_a_failed_write_leaves_nothing(desk):
    with pytest.raises(ZeroDivisionError), desk.database.write() as db:
        db.add(User(name="ada", password_hash="", created=0))
        db.flush()
        raise ZeroDivisionError
    with desk.database.read() as db:
        assert db.scalar(select(User)) is None


def test_a_read_sees_one_moment(desk):
    with desk.database.read() as db:
        assert db.scalar(select(User.name)) is None
        desk.person()
        assert db.scalar(select(User.name)) is None


def test_no_update_is_lost_even_between_two_handles(desk):
    desk.person()

    def increment(database):
        with database.write() as db:
            db.get_one(User, 1).last_turn += 1

    with closing(Database(desk.folder / "judge.sqlite")) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, [desk.database, other] * 20))
    with desk.database.read() as db:
        assert db.get_one(User, 1).last_turn == 40
