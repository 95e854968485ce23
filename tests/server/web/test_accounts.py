"""Forms that are sent twice or from a stale page, and who may sign up."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.server_rig import PASSWORD
from judge.server.limits import Admission
from judge.server.store import accounts

OWN_PAGE = {"Origin": "http://localhost"}


def twice_at_once(desk, browser, path, **fields):
    """As in a double click: neither request has the cookie that the other is answered with."""
    form = {"csrf_token": desk.csrf(browser), "form_key": "one page", **fields}
    cookie = {"Cookie": f"judge_session={browser.get_cookie('judge_session').value}"}
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda _: desk.http.post(path, data=form, headers=cookie), range(2)))


def tokens(desk):
    with desk.database.read() as db:
        return [token.label for token in accounts.tokens(db, 1, "api")]


def test_a_form_that_arrives_twice_takes_effect_once_and_succeeds_twice(desk):
    answers = twice_at_once(desk, desk.browser(), "/signup", name="ada", password=PASSWORD)
    browser = desk.browser("ada")
    answers += twice_at_once(desk, browser, "/account/password", old=PASSWORD, new="x" * 9)
    answers += twice_at_once(desk, browser, "/account/tokens", label="laptop")
    assert [answer.status_code for answer in answers] == [303] * 6
    assert tokens(desk) == ["laptop"]


def test_a_second_person_with_the_same_name_and_password_is_no_repeat(desk):
    statuses = [
        desk.fill(desk.browser(), "/signup", name="ada", password=PASSWORD).status_code
        for _ in range(2)
    ]
    assert statuses == [303, 409]


def test_two_users_who_send_the_same_fields_get_tokens_of_their_own(desk):
    secrets = set()
    for name in ("ada", "bob"):
        desk.person(name)
        browser = desk.browser(name)
        headers = {"X-CSRFToken": desk.csrf(browser)}
        browser.post("/account/tokens", data={"label": "laptop"}, headers=headers)
        secrets.add(re.search(r'id="token">([^<]+)', browser.get("/account").text)[1])
    assert len(secrets) == 2


def test_the_account_page_revokes_no_token_to_make_room(desk, monkeypatch):
    monkeypatch.setattr(accounts, "MAX_TOKENS", 2)
    ada, browser = desk.person(), desk.browser("ada")
    answers = [desk.fill(browser, "/account/tokens", label=label) for label in "ab"]
    assert [answer.status_code for answer in answers] == [303, 409]
    assert "Revoke one first" in answers[1].text and ada.get("submissions").status_code == 200


def test_a_stale_page_can_log_in_and_out_but_another_site_cannot(desk):
    desk.person()
    browser = desk.browser("ada")
    stale = {"csrf_token": desk.csrf(desk.browser()), "name": "ada", "password": PASSWORD}
    for path in ("/login", "/logout"):
        for origin in ("http://localhost.invalid", "http://localhost:81", "null"):
            assert browser.post(path, data=stale, headers={"Origin": origin}).status_code == 400
        assert browser.post(path, data=stale, headers=OWN_PAGE).status_code == 303
    assert browser.get("/account").status_code == 302
    # Another site's form comes without the cookie, and must not have it deleted.
    answer = desk.http.post("/logout", data=stale)
    assert answer.status_code == 303 and "Set-Cookie" not in answer.headers


def test_a_new_password_must_be_typed_the_same_twice(desk):
    browser = desk.browser()
    refused = desk.fill(browser, "/signup", name="ada", password=PASSWORD, again="mistyped")
    assert refused.status_code == 400 and "differ" in refused.text
    desk.fill(browser, "/signup", name="ada", password=PASSWORD, again=PASSWORD)
    refused = desk.fill(browser, "/account/password", old=PASSWORD, new="x" * 9, again="y" * 9)
    assert refused.status_code == 400 and "differ" in refused.text
    desk.browser("ada")  # With the old password.


@pytest.mark.parametrize(
    ("admission", "code", "refusal"),
    [
        (Admission(open=False), "", "closed"),
        (Admission(open=False, code="Été 26"), "Été 26", "closed"),
        (Admission(code="Été 26"), "", "needs an invitation code"),
        (Admission(code="Été 26"), "ete26", "not the invitation code"),
        (Admission(code="Été 26"), " e\u0301té26 ", None),
    ],
)
def test_the_operator_decides_who_signs_up(desk, admission, code, refusal):
    desk.person()
    desk.start(admission=admission)
    given = {"password": PASSWORD, "invitation": code}
    by_api = desk.http.post("/api/v1/users", json={"name": "bob", **given})
    by_page = desk.fill(desk.browser(), "/signup", name="eve", **given)
    assert (by_api.status_code, by_page.status_code) == ((403, 403) if refusal else (201, 303))
    assert not refusal or (refusal in by_api.text and refusal in by_page.text)
    assert ("Invitation code" in desk.http.get("/signup").text) == admission.open
    assert ("Sign up" in desk.http.get("/").text) == admission.open
    desk.browser("ada")  # Logging in goes on.


@pytest.mark.parametrize("route", ["POST password-resets", "GET results"])
def test_a_user_is_no_operator(desk, route):
    method, path = route.split()
    for headers in ({}, desk.person().headers):
        asked = {"method": method, "json": {"name": "ada"}, "headers": headers}
        assert desk.http.open(f"/api/v1/{path}", **asked).status_code == 403
