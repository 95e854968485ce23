import re

import pytest

from judge.records.verdict import Verdict
from judge.server.store import leaderboards


def times(board):
    return [(rank["rank"], rank["user"], rank["median_ms"]) for rank in board["ranks"]]


def test_each_person_has_their_best_time_and_equal_times_share_a_rank(desk):
    people = {name: desk.person(name) for name in ("ada", "bob", "eve")}
    worker = desk.peer()
    for name, ms in [
        ("bob", 5.0),
        ("ada", 1.5),
        ("bob", 1.5),
        ("ada", 4.0),
        ("eve", 3.0),
        ("ada", 1.5),
    ]:
        people[name].submit()
        worker.grade(ms=ms)
    board = desk.board()
    assert times(board) == [(1, "ada", 1.5), (1, "bob", 1.5), (3, "eve", 3.0)]
    assert (board["baseline_ms"], board["people"], board["card"]) == (2.0, 3, "H100")
    page = desk.http.get("/challenges/scale/leaderboard").text
    assert page.index(">bob<") < page.index(">PyTorch<") < page.index(">eve<")


@pytest.mark.parametrize(
    ("mode", "card", "verdict"),
    [
        ("run", "H100", Verdict.ACCEPTED),
        ("submit", "H100", Verdict.PROVISIONAL),
        ("submit", "H100", Verdict.WRONG_ANSWER),
        ("submit", None, Verdict.ACCEPTED),
    ],
)
def test_only_a_full_acceptance_on_a_gpu_is_ranked(desk, mode, card, verdict):
    ada = desk.person()
    number = ada.submit(mode=mode)
    desk.peer(card=card).grade(verdict)
    assert ada.status(number)["verdict"] == verdict
    assert desk.board()["cards"] == []


def test_an_entry_that_leans_on_a_library_is_marked(desk):
    worker = desk.peer()
    sent = {"cuda": None, "triton": 0.9, "decoy": 0.03, "untraced": None}
    for ms, (name, share) in enumerate(sent.items(), 1):
        desk.person(name).submit(b"int x;" if name == "cuda" else b"import torch")
        worker.grade(ms=ms, own_share=share)
    assert [(r["language"], r["own_kernel_share"], r["mark"]) for r in desk.board()["ranks"]] == [
        ("CUDA", None, None),
        ("Python", 0.9, None),
        ("Python", 0.03, "library"),
        ("Python", None, "unmeasured"),
    ]
    page = desk.http.get("/challenges/scale/leaderboard").text
    assert re.findall(r'>(\w+) <span class="badge warn"', page) == ["decoy", "untraced"]
    assert "take 3% of its time" in page


def test_cards_never_mix(desk):
    ada = desk.person()
    for card, ms in [("L4", 9.0), ("H100", 1.0)]:
        ada.submit()
        worker = desk.peer(card, card)
        worker.grade(ms=ms)
        worker.beat(leaving=True)
    assert desk.board()["cards"] == ["H100", "L4"]
    assert times(desk.board(card="L4")) == [(1, "ada", 9.0)]
    assert times(desk.board(card="H100")) == [(1, "ada", 1.0)]
    assert times(desk.board(card="unheard of")) == []


def test_a_person_off_the_page_still_sees_their_rank(desk, monkeypatch):
    monkeypatch.setattr(leaderboards, "PAGE", 2)
    worker = desk.peer()
    for index in range(5):
        last = desk.person(f"user{index}")
        last.submit()
        worker.grade(ms=1.0 + index)
    board = last.get("challenges/scale/leaderboard").json
    assert (board["people"], board["pages"], board["own"]["rank"]) == (5, 3, 5)
    assert times(desk.board(page=2)) == [(3, "user2", 3.0), (4, "user3", 4.0)]
    assert times(desk.board(page=9)) == []
    page = desk.browser("user4").get("/challenges/scale/leaderboard").text
    assert ">user4 <" in page and "user3" not in page and "Slower" in page


def test_a_changed_challenge_empties_the_board_until_it_is_rejudged(desk):
    ada = desk.person()
    number, _ = ada.submit(), ada.submit(mode="run")
    desk.peer().grade(ms=1.0)
    desk.peer().grade(Verdict.PROVISIONAL)
    assert "1 of 2 solved" in desk.browser("ada").get("/").text
    assert desk.rejudge().json == {"queued": 0}

    desk.change_challenge()
    assert times(desk.board()) == [] and ada.status(number)["outdated"]
    assert "0 of 2 solved" in desk.browser("ada").get("/").text
    assert desk.rejudge(challenges=["causal_attention"]).json == {"queued": 0}
    assert desk.rejudge().json == {"queued": 1}
    assert desk.rejudge().json == {"queued": 0}
    assert desk.peer("other", "L4").take() is None
    desk.peer().grade(ms=7.0)
    assert times(desk.board()) == [(1, "ada", 7.0)] and not ada.status(number)["outdated"]


def test_a_rejudging_can_take_a_time_away_but_not_by_failing_to_decide(desk):
    ada, worker = desk.person(), desk.peer()
    number = ada.submit()
    worker.grade()
    desk.rejudge(submissions=[number])
    for _ in range(5):
        worker.grade(Verdict.JUDGE_ERROR)
        desk.now += desk.lease
    assert ada.status(number)["state"] == "finished"
    assert times(desk.board()) == [(1, "ada", 1.0)]
    desk.rejudge(everything=True)
    worker.grade(Verdict.RACE)
    assert times(desk.board()) == [] and ada.status(number)["report"]["verdict"] == "race"


def test_rejudging_waits_behind_people_and_may_change_cards(desk):
    ada, worker = desk.person(), desk.peer()
    old = ada.submit()
    worker.grade()
    worker.beat(leaving=True)
    desk.rejudge(everything=True, any_card=True)
    new = ada.submit()
    assert (ada.status(new)["place"], ada.status(old)["place"]) == (1, 2)
    for _ in range(2):
        desk.peer("other", "L4").grade()
    assert desk.board()["cards"] == ["L4"]


def test_a_rejudging_on_the_cpu_takes_no_time_away(desk):
    ada, worker = desk.person(), desk.peer()
    number = ada.submit()
    worker.grade()
    worker.beat(leaving=True)
    desk.rejudge(everything=True, any_card=True)
    desk.peer("cpu", None).grade(Verdict.PROVISIONAL)
    assert ada.status(number)["state"] == "finished"
    assert times(desk.board()) == [(1, "ada", 1.0)]


def test_a_mistyped_number_rejudges_nothing(desk):
    ada = desk.person()
    number = ada.submit()
    desk.peer().grade()
    refused = desk.rejudge(submissions=[number, 99])
    assert (refused.status_code, refused.json["error"]) == (404, "There is no submission 99.")
    assert ada.status(number)["state"] == "finished"


def test_only_the_operator_may_rejudge(desk):
    token = desk.person().headers["Authorization"].split()[1]
    assert [desk.rejudge(key).status_code for key in (token, "", "é")] == [403] * 3
    assert desk.rejudge(submissions=[2**70]).status_code == 400


def rows(page):
    """The first two cells of each row of a leaderboard."""
    cells = re.findall(r"<tr.*?>\s*<td.*?>(.*?)</td>\s*<td.*?>([^<]*)", page)
    return [f"{rank} {name}".strip() for rank, name in cells]


def enter(desk, *times):
    for index, ms in enumerate(times):
        desk.person(f"u{index}").submit()
        desk.peer().grade(ms=ms)


def test_times_that_read_the_same_share_a_rank_even_across_pages(desk, monkeypatch):
    monkeypatch.setattr(leaderboards, "PAGE", 2)
    enter(desk, 1.0, 1.2341, 1.2344, 1.2346)
    ranks = [rank for page in (1, 2) for rank, _, _ in times(desk.board(page=page))]
    assert ranks == [1, 2, 2, 4]


def test_people_who_are_not_shown_leave_a_marked_gap(desk, monkeypatch):
    monkeypatch.setattr(leaderboards, "PAGE", 2)
    enter(desk, 1.0, 1.1, 1.2, 1.3, 1.4, 3.0, 4.0, 5.0)
    path = "/challenges/scale/leaderboard"
    assert rows(desk.http.get(path).text) == ["1 u0", "2 u1", "⋮ 3 more", "PyTorch"]
    assert rows(desk.http.get(f"{path}?page=3").text) == ["5 u4", "PyTorch", "6 u5"]
    assert rows(desk.http.get(f"{path}?page=4").text) == ["PyTorch", "⋮ 1 more", "7 u6", "8 u7"]
    own = ["⋮ 1 more", "4 u3", "⋮ 1 more", "PyTorch"]
    assert rows(desk.browser("u3").get(path).text) == ["1 u0", "2 u1", *own]


def test_past_the_last_page_is_the_last_page(desk):
    enter(desk, 1.0)
    page = desk.http.get("/challenges/scale/leaderboard?page=9", follow_redirects=True).text
    assert rows(page) == ["1 u0", "PyTorch"] and "No times here yet" not in page


def test_the_page_opens_on_the_users_own_card(desk):
    people = {name: desk.person(name) for name in ("ada", "bob", "eve")}
    for name, card, verdict in [
        ("ada", "H100", Verdict.ACCEPTED),
        ("ada", "L4", Verdict.RACE),
        ("bob", "L4", Verdict.ACCEPTED),
        ("eve", "L4", Verdict.RACE),
    ]:
        people[name].submit()
        (worker := desk.peer(card, card)).grade(verdict)
        worker.beat(leaving=True)

    def opened(name, query=""):
        page = desk.browser(name).get(f"/challenges/scale/leaderboard{query}").text
        return re.findall(r'aria-current="true">([^<]+)', page)

    assert [opened(name) for name in (None, *people)] == [["H100"], ["H100"], ["L4"], ["L4"]]
    assert opened("bob", "?card=H100") == ["H100"]
    assert opened("bob", "?precision=float32") == ["L4"]
    assert people["bob"].get("challenges/scale/leaderboard").json["card"] == "H100"


def test_precisions_never_mix(desk):
    ada, bob, worker = desk.person(), desk.person("bob"), desk.peer()
    for person, precision, ms in [(ada, "", 3.0), (ada, "TF32", 1.0), (bob, "tf32", 0.5)]:
        number = person.submit(precision=precision)
        assert worker.take().precision == (precision.lower() or "float32")
        worker.reply(desk.graded(ms=ms))
    assert times(desk.board()) == [(1, "ada", 3.0)]
    assert times(desk.board(precision="tf32")) == [(1, "bob", 0.5), (2, "ada", 1.0)]
    assert times(desk.board(precision="float16")) == []
    assert desk.board()["precisions"] == ["float32", "tf32"]
    page = desk.browser("bob").get("/challenges/scale/leaderboard").text
    assert rows(page) == ["1 bob", "2 ada", "PyTorch"] and "time at tf32" in page

    # The catalogue gives the strictest precision that was solved, and that one's time.
    own = desk.browser("ada").get("/").text
    assert "3.000 ms" in own and "tf32" not in own and "tf32" in desk.browser("bob").get("/").text
    assert ">tf32<" in desk.browser("bob").get("/submissions").text
    desk.rejudge(submissions=[number])
    assert worker.take().precision == "tf32"
