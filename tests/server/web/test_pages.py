import re
import time

import pytest

from benchmarks.server_rig import PASSWORD
from judge.records.report import Diagnostic, Progress
from judge.records.verdict import Verdict
from judge.server.store import accounts

MARKUP = "<img src=x onerror=alert(1)>\u202e"


def logged_in(browser):
    return browser.get("/account").status_code == 200


def test_what_users_and_workers_write_stays_text(desk):
    ada, worker = desk.person(), desk.peer(card=MARKUP)
    worker.about["name"] = MARKUP
    desk.peer("second", "L4").beat(attempt="busy")
    numbers = [ada.submit(MARKUP.encode(), file=MARKUP) for _ in range(3)]
    worker.grade()
    said = {"message": MARKUP, "compiler_output": MARKUP, "output": MARKUP}
    worker.grade(Verdict.COMPILE_ERROR, diagnostics=(Diagnostic(1, "error", MARKUP),), **said)
    worker.take()
    worker.beat(progress=Progress(MARKUP, MARKUP))
    browser = desk.browser("ada")
    desk.fill(browser, "/account/tokens", label=MARKUP[:-1])
    paths = ["/workers", "/account", "/submissions", "/challenges/scale/leaderboard"]
    paths += [f"/submissions/{number}" for number in numbers] + [f"/challenges/{MARKUP}"]
    for path in paths:
        page = browser.get(path).text
        assert "&lt;img" in page and "<img" not in page and "\u202e" not in page, path
    for page in (
        browser.get("/challenges/scale"),
        desk.fill(browser, "/login", name=MARKUP, password=""),
    ):
        assert "&lt;img" in page.text and "<img" not in page.text


@pytest.mark.parametrize("path", ["/", "/challenges/scale", "/login", "/nowhere", "/health"])
def test_every_answer_forbids_foreign_and_inline_code(desk, path):
    response = desk.http.get(path)
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self';" in policy and "unsafe" not in policy
    assert policy != desk.http.get(path).headers["Content-Security-Policy"]
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert not re.search(r'(src|href)="(https?:)?//', response.text)


def test_a_cookie_alone_changes_nothing(desk):
    ada = desk.person()
    browser, stranger = desk.browser("ada"), desk.browser()
    submit = "/api/v1/challenges/scale/submissions"
    paths = ["/login", "/signup", "/logout", "/account/tokens", "/account/password", submit]
    for path in [*paths, "/account/tokens/1/revoke"]:
        for headers in ({}, {"X-CSRFToken": desk.csrf(stranger)}):
            response = browser.post(path, data="// kernel", headers=headers)
            assert response.status_code == 400 and "another site" in response.text, path
    assert browser.delete("/api/v1/tokens/current").status_code == 400
    assert ada.get("submissions").json == []
    headers = {"X-CSRFToken": desk.csrf(browser)}
    kind = "application/x-www-form-urlencoded"
    assert browser.post(submit, data="a=b+c", headers=headers, content_type=kind).status_code == 201
    assert ada.get("submissions/1/source").data == b"a=b+c"


@pytest.mark.parametrize("cookie", ["remember_token=1|é", "=1|é", "1|é", "judge_session=é.é.é"])
def test_another_programs_cookie_is_ignored(desk, cookie):
    assert desk.http.get("/", headers={"Cookie": cookie}).status_code == 200


def test_logging_out_ends_a_copied_cookie_too(desk):
    desk.person()
    browser, thief = desk.browser("ada"), desk.browser()
    cookie = browser.get_cookie("judge_session")
    assert cookie.http_only and cookie.same_site == "Lax"
    thief.set_cookie(cookie.key, cookie.value)
    assert logged_in(thief)
    desk.fill(browser, "/logout")
    assert not logged_in(thief) and not logged_in(browser)


def test_a_log_in_expires(desk):
    desk.person()
    browser = desk.browser("ada")
    with desk.database.write() as db:
        [token] = accounts.tokens(db, 1, "browser")
        token.created = time.time() - accounts.BROWSER_SECONDS - 1
    assert not logged_in(browser)


def test_a_new_password_shuts_out_everything_else(desk):
    ada = desk.person()
    here, there = desk.browser("ada"), desk.browser("ada")
    assert desk.fill(here, "/account/password", old="wrong", new="x" * 9).status_code == 401
    assert desk.fill(here, "/account/password", old=PASSWORD, new="x" * 9).status_code == 303
    assert logged_in(here) and not logged_in(there) and ada.get("submissions").status_code == 401
    assert desk.fill(there, "/login", name="ada", password=PASSWORD).status_code == 401
    assert desk.fill(there, "/login", name="ada", password="x" * 9).status_code == 303


def test_tokens_are_shown_once_and_revoked_by_their_owner_alone(desk):
    desk.person(), desk.person("bob")
    browser = desk.browser("ada")
    page = browser.get(desk.fill(browser, "/account/tokens", label="laptop").location).text
    token = re.search(r'id="token">([^<]+)', page)[1]
    revoke = re.search(r"/account/tokens/\d+/revoke", page)[0]
    headers = {"Authorization": f"Bearer {token}"}
    assert token not in browser.get("/account").text
    desk.fill(desk.browser("bob"), revoke)
    assert desk.http.get("/api/v1/submissions", headers=headers).status_code == 200
    desk.fill(browser, revoke)
    assert desk.http.get("/api/v1/submissions", headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/challenges/scale", "/challenges/scale"),
        ("//example.invalid", "/"),
        ("/%5Cexample.invalid", "/"),
        ("/%09/example.invalid", "/"),
        ("https://example.invalid", "/"),
    ],
)
def test_logging_in_leads_only_within_the_site(desk, wanted, reached):
    desk.person()
    response = desk.fill(desk.browser(), f"/login?next={wanted}", name="ada", password=PASSWORD)
    assert response.location == reached


def test_a_local_server_answers_to_no_other_name(desk):
    desk.start(trusted_hosts=["localhost", "::1"])
    hosts = {"LocalHost:8000": 200, "[::1]:8000": 200, "[::1]": 200, "localhost.invalid": 400}
    assert {host: desk.http.get("/", headers={"Host": host}).status_code for host in hosts} == hosts


def test_a_submissions_page_follows_it_through_the_queue(desk):
    ada, worker = desk.person(), desk.peer()
    ada.submit()
    path, browser = f"/submissions/{ada.submit()}", desk.browser("ada")
    assert (
        "Place 2 in the queue" in browser.get(path).text and "No worker" in browser.get(path).text
    )
    worker.grade()
    worker.take()
    worker.beat(progress=Progress("checking", "ragged", 3, 9))
    assert 'max="9" value="3"' in browser.get(path).text
    worker.reply(desk.graded())
    page = browser.get(path).text
    assert 'data-verdict="accepted"' in page and "data-refresh" not in page


def test_a_run_of_the_example_solves_nothing(desk):
    ada, worker = desk.person(), desk.peer(card=None)
    for mode, solved in (("run", 0), ("submit", 1)):
        ada.submit(mode=mode)
        worker.grade(Verdict.PROVISIONAL)
        assert f"{solved} of 2 solved" in desk.browser("ada").get("/").text


def test_the_catalogue_is_grouped_by_topic(desk):
    found = re.findall(r'class="(?:topic|name)"[^>]*>([^<]+)', desk.http.get("/").text)
    assert found[:3] == ["Attention", "Causal attention", "Other challenges"] and len(found) == 4
