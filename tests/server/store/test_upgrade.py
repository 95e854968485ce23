"""What the first release stored stays usable, whatever tables and reports have gained since."""

import json
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_first_releases_database_is_served(desk, tmp_path):
    (folder := tmp_path / "old").mkdir()
    with closing(sqlite3.connect(folder / "judge.sqlite")) as connection:
        connection.executescript(Path(__file__).with_name("first_release.sql").read_text())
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
        for number in (3, 4):
            old.peer().grade()
            assert status(number)["state"] == "finished"
