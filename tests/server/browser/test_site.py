"""Accounts, the history and small screens."""

import pytest

from benchmarks.server_rig import PASSWORD
from judge.records.verdict import Verdict

pytestmark = pytest.mark.needs("chromium")

CUT = """() => [document.documentElement, ...document.querySelectorAll("body *")]
    .filter((part) => part.clientWidth > 1 && part.scrollWidth > part.clientWidth + 1)
    .map((part) => part.outerHTML.slice(0, 80))"""


def press_twice(tab, name):
    """As in a double click: the server gets both, and the browser drops the first answer."""
    tab.button(name).evaluate(
        """async ({ form }) => {
            const body = new FormData(form);
            await fetch(form.action, { method: "POST", body, redirect: "manual" });
        }"""
    )
    with tab.page.expect_navigation():
        tab.button(name).click()


def test_a_double_click_and_a_reload_do_nothing_twice(stranger, expect):
    tab, main = stranger, stranger.page.get_by_role("main")
    tab.page.goto("/signup?next=/account")
    tab.fill(name="bob", password=PASSWORD, again=PASSWORD)
    press_twice(tab, "Sign up")
    expect(main).to_contain_text("API tokens")
    tab.fill(old=PASSWORD, new="a new password", again="a new password")
    press_twice(tab, "Change")
    expect(main).to_contain_text("The password is changed")
    press_twice(tab, "Make a token")
    expect(tab.page.locator("#token")).to_contain_text("kj_")
    tab.page.reload()
    expect(tab.button("Revoke")).to_have_count(1)
    expect(tab.page.locator("#token")).to_have_count(0)


def test_a_stale_tab_can_log_out(tab, expect):
    stale = tab.another()
    for each in (stale, tab):
        each.page.goto("/")
    tab.button("Log out").click()
    tab.link("Log in").click()
    tab.log_in()
    stale.button("Log out").click()
    expect(stale.link("Log in")).to_be_visible()
    tab.page.reload()
    expect(tab.link("Log in")).to_be_visible()


def test_the_history_is_live_and_can_be_filtered(tab, desk, ada, expect):
    for file in ("first.cu", "second.cu"):
        ada.submit(file=file)
    rows = tab.page.locator("tbody tr")
    tab.page.goto("/submissions")
    tab.button("Cancel submission 2").click()
    desk.peer().grade(Verdict.RACE)
    ada.submit(file="third.cu")
    expect(rows).to_contain_text(["third.cu", "Cancelled", "Race"])
    expect(rows.first).not_to_contain_text("UTC")
    tab.page.get_by_label("Verdict").select_option("race")
    expect(rows).to_contain_text(["first.cu"])
    expect(rows).to_have_count(1)


def test_nothing_is_cut_on_a_phone(stranger, desk):
    name, card = "W" * 32, "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition"
    person, worker = desk.person(name), desk.peer("a-long-host-name.cluster.example/0", card)
    for verdict, mode in [(Verdict.ACCEPTED, "submit"), (Verdict.COMPILE_ERROR, "run")]:
        person.submit(file="w" * 97 + ".cu", mode=mode, precision="bfloat16")
        worker.grade(verdict, ms=123.4)
    person.submit(card=card)
    desk.step(10)
    stranger.as_phone()
    stranger.page.goto("/login")
    stranger.log_in(name)
    for path in ["/", "/submissions", "/challenges/scale/leaderboard", "/workers", "/account"]:
        stranger.page.goto(path)
        assert stranger.page.evaluate(CUT) == [], path
