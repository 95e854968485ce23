"""A data directory that has been emptied, damaged or locked."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from judge.server.directory import claim
from judge.server.store import database, integrity


@pytest.fixture
def data(tmp_path, serve):
    assert serve(tmp_path / "data").exit_code == 0
    return tmp_path / "data"


def execute(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def overwrite_first_page(file, name):
    execute(file, "PRAGMA wal_checkpoint(TRUNCATE)")
    [(page,)] = execute(file, f"SELECT rootpage FROM sqlite_master WHERE name = '{name}'")
    [(size,)] = execute(file, "PRAGMA page_size")
    with file.open("r+b") as opened:
        opened.seek((page - 1) * size)
        opened.write(b"\xff" * size)


LOSSES = {
    "emptied": lambda file: file.write_bytes(b""),
    "deleted": lambda file: file.unlink(),
    "without tables": lambda file: (file.unlink(), execute(file, "PRAGMA journal_mode = WAL")),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_database_starts_no_empty_site(data, serve, loss):
    LOSSES[loss](data / "judge.sqlite")
    for _ in range(2):
        ended = serve(data)
        assert ended.exit_code == 2 and "restore it from a backup" in ended.stderr


def test_the_log_beside_an_emptied_database_is_left_for_recovery(data, serve):
    (data / "judge.sqlite").write_bytes(b"")
    (data / "judge.sqlite-wal").write_bytes(b"the last transactions")
    assert serve(data).exit_code == 2
    assert (data / "judge.sqlite-wal").read_bytes() == b"the last transactions"


def test_a_first_start_that_failed_does_not_spoil_the_second(tmp_path, serve):
    assert serve(tmp_path / "data", "--queue=none").exit_code == 2
    assert serve(tmp_path / "data").exit_code == 0


DAMAGE = {
    "a table": lambda file: overwrite_first_page(file, "contents"),
    "an index": lambda file: overwrite_first_page(file, "ix_submissions_board"),
    "a table gone": lambda file: execute(file, "DROP TABLE tokens"),
    "a column gone": lambda file: execute(file, "ALTER TABLE users DROP COLUMN last_turn"),
    "the queue's table gone": lambda file: execute(file, "DROP TABLE jobs"),
    "the file gone": lambda file: file.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_health_finds_damage(desk, monkeypatch, damage):
    monkeypatch.setattr(integrity, "REST_FACTOR", 0)
    monkeypatch.setattr(integrity, "WAIT_SECONDS", 30)
    desk.now = time.monotonic() + 600
    desk.step()
    assert desk.http.get("/health").json["problems"] == []
    DAMAGE[damage](desk.folder / "judge.sqlite")
    health = desk.http.get("/health")
    assert (health.status_code, health.json["problems"]) == (503, ["the database is damaged"])


def test_damage_that_stops_the_start_is_explained(data, serve):
    execute(data / "judge.sqlite", "DROP TABLE jobs")
    ended = serve(data)
    assert ended.exit_code == 2 and "judge.sqlite: no such table: jobs" in ended.stderr
    overwrite_first_page(data / "judge.sqlite", "alembic_version")
    overwrite_first_page(data / "judge.sqlite", "sqlite_autoindex_alembic_version_1")
    ended = serve(data)
    assert ended.exit_code == 2 and "judge.sqlite: database disk image" in ended.stderr


def test_a_request_that_meets_damage_is_told_so(desk):
    ada, browser = desk.person(), desk.browser("ada")
    desk.database.close()
    overwrite_first_page(desk.folder / "judge.sqlite", "tokens")
    for answer in (ada.post(), browser.get("/")):
        assert answer.status_code == 503 and "Tell the site" in answer.text


@pytest.mark.timeout(50)
def test_a_locked_database_is_waited_for_once_and_then_refused_at_once(desk, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.2)
    ada = desk.person()
    with closing(sqlite3.connect(desk.folder / "judge.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert ada.post().status_code == 503
        # Were each to wait now, the test would run into its timeout.
        monkeypatch.setattr(database, "BUSY_SECONDS", 5)
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda _: ada.post(), range(16)))
        assert {(a.status_code, a.headers["Retry-After"]) for a in answers} == {(503, "5")}
        health = desk.http.get("/health")
        assert health.status_code == 503 and "locked" in health.json["problems"][0]
        assert ada.get("submissions").json == []
    assert ada.submit() == 1 and desk.database.problem() is None


@pytest.mark.parametrize("left", [b"", b"\0" * 64, b"\xff\xfe" * 32, b"0a1b", b" " * 64])
def test_a_damaged_secret_is_made_again(tmp_path, caplog, left):
    with claim(tmp_path / "data") as data:
        data.secret_file.write_bytes(left)
        secret = data.secret()
        assert len(bytes.fromhex(secret)) == 32 and data.secret() == secret
    assert "was damaged" in caplog.text


def test_other_files_that_cannot_be_used_are_named(data, serve):
    (data / "queue.sqlite").write_text("not a database, but long enough to be looked at")
    assert "may be deleted" in serve(data).stderr
    (data / "secret").unlink()
    (data / "secret").mkdir()
    ended = serve(data)
    assert ended.exit_code == 2 and "secret: Is a directory" in ended.stderr


@pytest.mark.parametrize("left", [b"", b"\xff", b"<article><p>Write a ker", b"\0" * 9])
def test_a_damaged_statement_is_rendered_again(desk, left):
    desk.site.statements._files["scale"].write_bytes(left)
    desk.start()
    assert "scale" in desk.site.statements.pending
    assert "will appear here" in desk.http.get("/challenges/scale").text
