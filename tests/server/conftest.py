"""A site in this process. A test steps its dispatcher, moves its clock, and speaks for workers."""

import re
import secrets
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

import pytest
from sqlalchemy import update
from werkzeug.security import generate_password_hash
from werkzeug.serving import make_server

from benchmarks.server_rig import PASSWORD, SCALE
from judge.records.report import Report, Timing
from judge.records.verdict import Verdict
from judge.records.version import VERSION
from judge.server.challenges import offer, versions
from judge.server.limits import Admission, Quotas
from judge.server.queue.broker import Broker
from judge.server.queue.dispatcher import Dispatcher
from judge.server.queue.messages import Graded, Heartbeat
from judge.server.statements import Statements
from judge.server.store.database import Database
from judge.server.store.models import Token
from judge.server.web.app import create_app
from judge.server.web.site import Site


class Person:
    def __init__(self, desk, name):
        self.desk = desk
        made = desk.http.post("/api/v1/users", json={"name": name, "password": PASSWORD})
        self.headers = {"Authorization": f"Bearer {made.json['token']}"}

    def post(self, source=b"// a kernel", key="", challenge="scale", **query):
        headers = {**self.headers, "Idempotency-Key": key}
        path = f"/api/v1/challenges/{challenge}/submissions"
        return self.desk.http.post(path, data=source, query_string=query, headers=headers)

    def submit(self, source=b"// a kernel", **query):
        response = self.post(source, **query)
        assert response.status_code == 201, response.text
        return response.json["id"]

    def get(self, path):
        return self.desk.http.get(f"/api/v1/{path}", headers=self.headers)

    def status(self, number):
        return self.get(f"submissions/{number}").json


class Peer:
    """The messages of a worker, sent by hand."""

    def __init__(self, desk, name, card, **differences):
        self.desk, self.name, self.held = desk, name, None
        self.about = {
            "worker": name,
            "name": name,
            "device": card or "CPU",
            "on_gpu": card is not None,
            "judge_version": VERSION,
            "versions": desk.site.versions,
            **differences,
        }

    def beat(self, **state):
        attempt = self.held.attempt if self.held else None
        self.desk.broker.beat(Heartbeat(**{**self.about, "attempt": attempt, **state}))
        self.desk.step()

    def take(self):
        self.held = None
        self.beat()
        self.held = self.desk.broker.take(self.name)
        return self.held

    def reply(self, reply):
        self.desk.broker.reply(self.held.attempt, reply)
        self.desk.step()

    def grade(self, verdict=Verdict.ACCEPTED, ms=1.0, **fields):
        self.take()
        self.reply(self.desk.graded(verdict, ms, **fields))


class Desk:
    lease = 30

    def __init__(self, folder, stack):
        self.folder, self.now = folder, 0.0
        self.database = stack.enter_context(closing(Database(folder / "judge.sqlite")))
        self.broker = stack.enter_context(closing(Broker(f"sqlite:///{folder}/queue.sqlite")))
        self.challenges = dict(offer([str(SCALE), "causal_attention"]))
        self.start()

    def start(self, quotas=None, admission=None, **options):
        """Again, it is a restart of the server."""
        served = versions(self.challenges)
        dispatcher = Dispatcher(self.database, self.broker, served, self.lease, lambda: self.now)
        statements = Statements(self.folder / "statements", self.challenges)
        quotas = quotas or Quotas(1000, 1000, 1000)
        parts = (self.database, self.challenges, statements, dispatcher, quotas)
        self.site = Site(*parts, "operator", admission or Admission())
        self.app = create_app(self.site, "secret", **options)
        self.http = self.app.test_client(use_cookies=False)
        self.step()

    def change_challenge(self):
        self.challenges["scale"] = replace(self.challenges["scale"], hash="changed")
        self.start()

    def step(self, seconds=0):
        self.now += seconds
        self.site.dispatcher.step()

    def person(self, name="ada"):
        return Person(self, name)

    def peer(self, name="gpu0", card="H100", **differences):
        return Peer(self, name, card, **differences)

    def browser(self, name=None):
        browser = self.app.test_client()
        if name:
            assert self.fill(browser, "/login", name=name, password=PASSWORD).status_code == 303
        return browser

    def csrf(self, browser):
        return re.search(r'name="csrf_token" value="([^"]+)"', browser.get("/login").text)[1]

    def fill(self, browser, path, **fields):
        form = {"csrf_token": self.csrf(browser), "form_key": secrets.token_hex(), **fields}
        return browser.post(path, data=form)

    def board(self, **query):
        return self.http.get("/api/v1/challenges/scale/leaderboard", query_string=query).json

    def rejudge(self, key="operator", **asked):
        return self.http.post(
            "/api/v1/rejudge", json=asked, headers={"Authorization": f"Bearer {key}"}
        )

    def expire_log_ins(self):
        with self.database.write() as db:
            db.execute(update(Token).filter_by(kind="browser").values(created=0))

    def graded(self, verdict=Verdict.ACCEPTED, ms=1.0, own_share=None, **fields):
        timing = Timing(ms, ms, ms, 10, 2.0, "SDPA", 2.0 / ms, "events", own_kernel_share=own_share)
        fields = {"message": "done", "device": "H100", "seed": 7, "timing": timing, **fields}
        return Graded(Report(challenge="scale", verdict=verdict, **fields), 0.5)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    # The same hash, at a cost that suits hundreds of sign-ups.
    cheap = partial(generate_password_hash, method="scrypt:256:8:1")
    monkeypatch.setattr("judge.server.store.accounts.generate_password_hash", cheap)
    with ExitStack() as stack:
        yield Desk(tmp_path, stack)


@pytest.fixture(scope="module")
def server():
    """Serves whichever application is its `app`, on 127.0.0.1."""
    listening = make_server("127.0.0.1", 0, None, threaded=True)
    threading.Thread(target=listening.serve_forever, args=[0.05], daemon=True).start()
    yield listening
    listening.shutdown()
    listening.server_close()


@pytest.fixture
def url(server, desk):
    """The desk's site, for a browser or a command."""
    server.app = lambda environ, start_response: desk.app(environ, start_response)
    return f"http://127.0.0.1:{server.port}"
