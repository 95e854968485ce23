"""Rejudging with two kinds of worker, workers that die, and jobs that nobody will take."""

import pytest

from judge.records.verdict import Verdict
from judge.server.queue.roster import SILENCE_SECONDS


def graded_on_a_card_that_is_gone(desk, verdict):
    ada, gpu = desk.person(), desk.peer()
    number = ada.submit()
    gpu.grade(verdict)
    gpu.beat(leaving=True)
    return ada, number


@pytest.mark.parametrize("verdict", [v for v in Verdict if not v.undecided])
def test_a_pass_on_the_cpu_erases_no_decision_of_a_gpu(desk, caplog, verdict):
    caplog.set_level("INFO")
    ada, number = graded_on_a_card_that_is_gone(desk, verdict)
    desk.rejudge(everything=True, any_card=True)
    desk.peer("cpu", None).grade(Verdict.PROVISIONAL)
    status = ada.status(number)
    assert (status["state"], status["card"]) == ("finished", "H100")
    assert status["verdict"] == status["report"]["verdict"] == verdict
    assert caplog.text.count("the earlier result stands") == 1


@pytest.mark.parametrize(
    ("first", "verdict", "second"),
    [(None, "wrong_answer", None), ("H100", "wrong_answer", "L4"), ("H100", "needs_gpu", None)],
)
def test_a_provisional_pass_replaces_what_is_no_stronger(desk, first, verdict, second):
    ada, worker = desk.person(), desk.peer("first", first)
    number = ada.submit()
    worker.grade(Verdict(verdict))
    worker.beat(leaving=True)
    desk.rejudge(everything=True, any_card=True)
    desk.peer("second", second).grade(Verdict.PROVISIONAL)
    assert ada.status(number)["verdict"] == "provisional"


def test_a_rejudging_whose_card_is_gone_is_explained_and_can_be_freed(desk):
    ada, number = graded_on_a_card_that_is_gone(desk, Verdict.WRONG_ANSWER)
    other, browser = desk.peer("other", "L4"), desk.browser("ada")
    desk.rejudge(everything=True)
    assert other.take() is None
    for path in ("/submissions", f"/submissions/{number}", "/workers"):
        assert "worker with H100" in browser.get(path).text, path
    assert ada.get("workers").json["stranded"] == [
        {"challenge": "scale", "card": "H100", "jobs": 1}
    ]
    history = browser.get("/submissions/table").text
    assert ">Wrong answer<" in history and "being rejudged" in history and "Queued" not in history

    assert desk.rejudge(any_card=True).json == {"queued": 1}
    other.grade()
    assert (ada.status(number)["verdict"], ada.status(number)["card"]) == ("accepted", "L4")
    assert ada.get("workers").json["stranded"] == []


def test_a_users_choice_of_card_is_kept_while_there_is_one(desk):
    ada, h100, l4 = desk.person(), desk.peer(), desk.peer("l4", "L4")
    h100.beat(attempt="busy"), l4.beat(attempt="busy")
    gone, kept = ada.submit(card="H100"), ada.submit(card="L4")
    desk.now += SILENCE_SECONDS + 1
    l4.beat(attempt="busy")
    assert desk.rejudge(challenges=["causal_attention"], any_card=True).json == {"queued": 0}
    assert desk.rejudge(any_card=True).json == {"queued": 1}
    assert [ada.status(number)["wanted_card"] for number in (gone, kept)] == [None, "L4"]
    assert desk.rejudge(submissions=[kept], any_card=True).json == {"queued": 1}


def test_a_job_whose_card_is_gone_is_ahead_of_nobody(desk):
    ada, worker = desk.person(), desk.peer()
    worker.beat(attempt="busy")
    ada.submit(card="H100")
    number = ada.submit()
    assert ada.status(number)["place"] == 2
    worker.beat(leaving=True)
    assert ada.status(number)["place"] == 1


def test_a_killed_worker_soon_stops_looking_healthy(desk):
    ada, worker = desk.person(), desk.peer()
    running, waiting = ada.submit(), ada.submit()
    worker.take()
    assert ada.status(running)["worker_available"] and ada.status(waiting)["worker_available"]
    desk.step(SILENCE_SECONDS + 1)
    assert not any(ada.status(number)["worker_available"] for number in (running, waiting))
    assert [listed["responding"] for listed in ada.get("workers").json["workers"]] == [False]
    assert desk.http.get("/health").json["workers"] == 0
    for path in ("/workers", f"/submissions/{running}"):
        assert "not responding" in desk.browser("ada").get(path).text

    # It may only have stalled, so it keeps its job for the whole lease.
    worker.beat()
    assert ada.status(running)["state"] == "running" and ada.status(running)["worker_available"]


def test_a_restarted_worker_is_listed_once_and_live_namesakes_twice(desk):
    def listed():
        return [w["responding"] for w in desk.http.get("/api/v1/workers").json["workers"]]

    desk.peer(worker="before").beat()
    desk.now += 2
    desk.peer(worker="after").beat()
    assert listed() == [True] and desk.http.get("/health").json["workers"] == 1
    desk.now += 0.5
    desk.peer(worker="namesake").beat()
    assert listed() == [True, True]


def cancel(desk, person, number):
    return desk.http.post(f"/api/v1/submissions/{number}/cancel", headers=person.headers)


def test_a_waiting_submission_can_be_cancelled_by_its_owner(desk):
    ada, worker = desk.person(), desk.peer()
    number = ada.submit()
    assert cancel(desk, desk.person("bob"), number).status_code == 404
    for _ in range(2):
        status = cancel(desk, ada, number).json
        # A program that waits for a report gets one.
        assert (status["state"], status["cancelled"]) == ("finished", True)
        assert status["verdict"] == "judge_error" and "cancelled" in status["report"]["message"]
    assert desk.rejudge(everything=True).json == desk.rejudge().json == {"queued": 0}
    assert worker.take() is None
    browser = desk.browser("ada")
    assert "Tried" not in browser.get("/").text
    assert ada.get("submissions?verdict=judge_error").json == []
    for path in ("/submissions/table", f"/submissions/{number}"):
        page = browser.get(path).text
        assert ">Cancelled<" in page and "Judge error" not in page


def test_neither_a_grading_that_has_begun_nor_a_rejudging_can_be_cancelled(desk):
    ada, worker = desk.person(), desk.peer()
    number = ada.submit()
    worker.take()
    assert cancel(desk, ada, number).status_code == 409
    worker.reply(desk.graded())
    assert cancel(desk, ada, number).status_code == 409
    worker.beat(leaving=True)
    desk.rejudge(everything=True)
    assert cancel(desk, ada, number).status_code == 409
    assert ada.status(number)["state"] == "queued"


def test_cancelling_gives_the_turn_back(desk):
    ada, bob = desk.person(), desk.person("bob")
    *mistakes, wanted = [ada.submit() for _ in range(4)]
    for _ in range(4):
        bob.submit()
    for number in mistakes:
        cancel(desk, ada, number)
    assert [ada.status(number)["place"] for number in (wanted, ada.submit())] == [1, 4]
