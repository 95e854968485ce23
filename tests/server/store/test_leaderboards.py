import pytest

from judge.records.verdict import Verdict
from judge.server.store import leaderboards


def times(board):
    return [(rank["rank"], rank["user"], rank["median_ms"]) for rank in board["ranks"]]


def test_each_person_has_their_best_time_and_ties_go_to_the_earlier(desk):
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
    assert times(board) == [(1, "ada", 1.5), (2, "bob", 1.5), (3, "eve", 3.0)]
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
