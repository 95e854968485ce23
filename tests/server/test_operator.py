"""The operator's commands and `judge submit`, against a site with stand-in workers."""

import csv
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from benchmarks.server_rig import PASSWORD, SCALE, wait_for
from judge.cli import cli
from judge.records.errors import JudgeError
from judge.records.verdict import Verdict
from judge.server import client
from judge.server.limits import Admission
from judge.server.store import database


@pytest.fixture
def operate(desk, url):
    (desk.folder / "operator.json").write_text(json.dumps({"url": url, "key": "operator"}))
    return lambda *words: CliRunner().invoke(cli, [*words, f"--data={desk.folder}"])


def test_serve_takes_its_rules_for_signing_up(monkeypatch):
    started = []
    monkeypatch.setattr("judge.server.serve.serve", started.append)
    for words, code in [([], None), (["--no-sign-up"], None), ([], "warp")]:
        CliRunner().invoke(cli, ["serve", *words], env={"JUDGE_INVITATION_CODE": code})
    rules = [Admission(), Admission(open=False), Admission(code="warp")]
    assert [settings.admission for settings in started] == rules


def test_a_password_is_reset(desk, operate):
    ada, bob = desk.person("Ada"), desk.person("bob")
    browser = desk.browser("ada")
    said = operate("reset-password", "ADA").stdout
    assert said.startswith("The new password of Ada is ")
    assert ada.get("submissions").status_code == 401 and browser.get("/account").status_code == 302
    for password, status in [(PASSWORD, 401), (said.split()[-1], 303)]:
        assert desk.fill(browser, "/login", name="ada", password=password).status_code == status
    assert bob.get("submissions").status_code == 200
    for name in ("eve", "\udcff"):
        assert operate("reset-password", name).exit_code == 2


def test_everyones_best_results_are_exported(desk, operate, tmp_path):
    ada, bob, worker = desk.person(), desk.person("Bob"), desk.peer(card="=Géforce")
    bob.submit()
    worker.grade()
    desk.change_challenge()
    worker = desk.peer(card="=Géforce")
    eve = desk.person("007")
    for person, verdict, ms, query in [
        (ada, Verdict.ACCEPTED, 3.0, {}),
        (ada, Verdict.ACCEPTED, 2.5, {}),
        (ada, Verdict.RACE, 0.1, {}),
        (ada, Verdict.ACCEPTED, 0.5, {"precision": "tf32"}),
        (eve, Verdict.PROVISIONAL, 1.0, {"mode": "run"}),
    ]:
        person.submit(**query)
        worker.grade(verdict, ms)
    bob.submit(challenge="causal_attention")
    desk.http.post(f"/api/v1/submissions/{eve.submit()}/cancel", headers=eve.headers)

    exported = operate("results", f"--out={tmp_path}/best.csv")
    assert exported.exit_code == 0 and "`judge rejudge`: 1 result." in exported.stderr
    written = (tmp_path / "best.csv").read_bytes()
    assert written.startswith(b"\xef\xbb\xbfname,") and operate("results").stdout_bytes == written
    rows = list(csv.DictReader(written.decode("utf-8-sig").splitlines()))
    shown = ("name", "challenge", "verdict", "median_ms", "precision", "outdated", "submissions")
    assert [tuple(row[name] for name in shown) for row in rows] == [
        ("'007", "scale", "not_submitted", "", "", "", "0"),
        ("'007", "causal_attention", "not_submitted", "", "", "", "0"),
        ("ada", "scale", "accepted", "2.5", "float32", "", "3"),
        ("ada", "scale", "accepted", "0.5", "tf32", "", "1"),
        ("ada", "causal_attention", "not_submitted", "", "", "", "0"),
        ("Bob", "scale", "accepted", "1.0", "float32", "yes", "1"),
        ("Bob", "causal_attention", "not_graded_yet", "", "float32", "", "1"),
    ]
    assert (rows[2]["card"], rows[2]["submission"]) == ("'=Géforce", "3")
    assert "causal" not in operate("results", "Scale").stdout
    assert "did you mean 'scale'" in operate("results", "scales").stderr
    assert "cannot write" in operate("results", f"--out={tmp_path}/no/best.csv").stderr


def test_rejudge_says_when_its_jobs_have_no_card(desk, operate):
    desk.person().submit()
    (gpu := desk.peer()).grade()
    gpu.beat(leaving=True)
    desk.peer("cpu", None).beat()
    assert "no worker with H100 for 1 waiting job" in operate("rejudge", "--all").stdout
    assert operate("rejudge", "--any-card").stdout == "Queued 1 submission for rejudging.\n"


def test_submit_sends_its_precision_and_ends_when_it_is_cancelled(desk, url):
    ada = desk.person()
    token = ada.headers["Authorization"].split()[1]
    words = ["submit", f"--server={url}", f"--token={token}", "--precision=tf32", "scale"]
    words.append(str(SCALE / "submissions" / "accepted" / "right.cu"))
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(CliRunner().invoke, cli, words, env={"NO_PROXY": "127.0.0.1"})
        wait_for(lambda: ada.get("submissions").json or sending.done(), "the submission", 50)
        cancelled = desk.http.post("/api/v1/submissions/1/cancel", headers=ada.headers)
    assert cancelled.json["precision"] == cancelled.json["report"]["precision"] == "tf32"
    assert sending.result().exit_code == 3 and "cancelled" in sending.result().stdout


def test_the_client_waits_out_a_lock_but_not_damage(desk, url, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    token = desk.person().headers["Authorization"].split()[1]
    with (
        closing(sqlite3.connect(desk.folder / "judge.sqlite", isolation_level=None)) as other,
        closing(client.Client(url, token, trust_env=False)) as sender,
    ):
        other.execute("BEGIN IMMEDIATE")
        pause = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: other.execute("COMMIT"))
        monkeypatch.setattr(client, "time", pause)
        assert sender.submit("scale", "a.cu", b"//").id == 1 and not other.in_transaction
        other.execute("DROP TABLE contents")
        with pytest.raises(JudgeError, match="Tell the site's operator"):
            sender.submit("scale", "a.cu", b"//")
