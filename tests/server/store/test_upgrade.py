"""What the first release stored stays usable, whatever tables and reports have gained since."""

import json
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest

SECRET = "5e" * 32


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "old").mkdir(0o700)
    (folder / "secret").write_text(SECRET)
    with closing(sqlite3.connect(folder / "judge.sqlite")) as connection:
        connection.executescript(Path(__file__).with_name("first_release.sql").read_text())
    return folder


def test_the_first_releases_database_is_served(desk, folder):
    with closing(sqlite3.connect(folder / "judge.sqlite")) as connection:
        query = "SELECT submission_id, report FROM contents WHERE report NOT NULL"
        reports = dict(connection.execute(query))
    assert list(reports) == [1, 2]

    with ExitStack() as stack:
        old = type(desk)(folder, stack)
        old.challenges["scale"] = replace(old.challenges["scale"], hash="first")
        old.start()

        def status(number):
            headers = {"Authorization": "Bearer kj_example"}
            return old.http.get(f"/api/v1/submissions/{number}", headers=headers).json

        browser = old.browser("ada")
        for number, stored in reports.items():
            assert holds(status(number)["report"], json.loads(stored))
            assert "data-verdict" in browser.get(f"/submissions/{number}").text
        assert [rank["user"] for rank in old.board()["ranks"]] == ["ada"]
        assert {(status(n)["precision"], status(n)["cancelled"]) for n in range(1, 5)} == {
            ("float32", False)
        }
        assert old.board(precision="tf32")["ranks"] == []
        assert old.database.problem() is None
        for number in (3, 4):
            old.peer().grade()
            assert status(number)["state"] == "finished"


def test_its_results_are_marked_as_out_of_date_and_offered_for_rejudging(
    desk, folder, serve, caplog
):
    assert serve(folder).exit_code == 0 and (folder / "secret").read_text() == SECRET
    assert "2 results out of date" in caplog.text and f"rejudge --data {folder}" in caplog.text
    board = "/challenges/scale/leaderboard"
    with ExitStack() as stack:
        old = type(desk)(folder, stack)
        browser = old.browser("ada")
        assert browser.get("/submissions").text.count("earlier version") == 2
        assert 'data-verdict="accepted"' in browser.get("/submissions/2").text
        assert "judge rejudge" in browser.get(board).text
        assert "No times here yet" not in browser.get(board).text
        assert old.rejudge().json == {"queued": 2}
        assert "earlier version · being rejudged" in browser.get("/submissions").text
        for _ in range(4):
            old.peer().grade()
        assert "judge rejudge" not in browser.get(board).text
        assert "earlier version" not in browser.get("/submissions").text
    caplog.clear()
    assert serve(folder).exit_code == 0 and "out of date" not in caplog.text
