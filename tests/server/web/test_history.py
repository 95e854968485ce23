import re
from html import unescape

from judge.records.precision import Precision
from judge.records.verdict import Verdict
from judge.server.store import history


def numbers(page):
    return [int(number) for number in re.findall(r">#(\d+)<", page)]


def link(page, text):
    found = re.search(rf'href="([^"]+)">{text}<', page)
    return found and unescape(found[1])


def test_a_filter_lasts_through_the_pages_and_back(desk, monkeypatch):
    monkeypatch.setattr(history, "PAGE", 2)
    ada, worker = desk.person(), desk.peer()
    for index in range(12):
        ada.submit(mode="run" if index == 1 else "submit")
        worker.grade(Verdict.RACE if index % 2 else Verdict.ACCEPTED)
    browser = desk.browser("ada")
    page = browser.get("/challenges/scale/submissions?verdict=race").text
    seen = [numbers(page)]
    assert link(page, "Newer") is None
    for text in ("Older", "Older", "Newer", "Newer"):
        page = browser.get(link(page, text)).text
        seen.append(numbers(page))
        assert (link(page, "Older") is None) == (2 in seen[-1])
        refresh = unescape(re.search(r'data-refresh="([^"]+)', page)[1])
        assert numbers(browser.get(refresh).text) == seen[-1]
    assert seen == [[12, 10], [8, 6], [4, 2], [8, 6], [12, 10]]
    assert "after" not in refresh
    assert [entry["id"] for entry in ada.get("submissions?verdict=race&mode=run").json] == [2]
    assert "No submission matches" in browser.get("/submissions?verdict=time_limit").text
    assert ada.get("submissions?verdict=fine").status_code == 400


def test_a_run_of_the_example_does_not_look_like_a_pass(desk):
    ada, worker = desk.person(), desk.peer()
    number = ada.submit(mode="run", file="première.cu")
    worker.grade(Verdict.PROVISIONAL)
    browser = desk.browser("ada")
    for path in ("/submissions/table", f"/submissions/{number}"):
        page = browser.get(path).text
        assert "première.cu" in page and "Provisional" not in page
        assert not re.search(r'(badge|verdict-banner) good"', page)
    assert link(page, "← My submissions") == "/challenges/scale/submissions"


def test_a_kernel_that_needs_a_looser_precision_is_pointed_to_the_selector(desk):
    ada, browser = desk.person(), desk.browser("ada")
    for needed in (None, Precision.TF32):
        number = ada.submit()
        desk.peer().grade(Verdict.WRONG_ANSWER, precision_needed=needed)
        assert ("at tf32, choose it" in browser.get(f"/submissions/{number}").text) == bool(needed)
