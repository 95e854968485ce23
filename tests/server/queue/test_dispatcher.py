import json
import pickle
import sqlite3

import numpy as np
import pytest
from huey.storage import SqliteStorage

from judge.records.report import Progress
from judge.records.verdict import Verdict
from judge.server.limits import MAX_ATTEMPTS, MAX_GRADING_SECONDS
from judge.server.queue.messages import Declined, Failed, Heartbeat


def huey(desk, name="judge"):
    return SqliteStorage(name, desk.folder / "queue.sqlite")


def test_a_job_goes_from_queued_through_running_to_finished(desk):
    ada, worker = desk.person(), desk.peer()
    source = b"\xef\xbb\xbf// caf\xe9\r\n"
    number = ada.submit(source, file="mine.cu", mode="run")
    assert (ada.status(number)["place"], ada.status(number)["worker_available"]) == (1, False)
    job = worker.take()
    assert (job.source, job.file, job.example_only) == (source, "mine.cu", True)
    assert job.challenge_hash == desk.site.versions["scale"]
    worker.beat(progress=Progress("running", "example", 1, 3))
    assert ada.status(number)["state"] == "running"
    assert ada.status(number)["progress"]["detail"] == "example"
    graded = desk.graded(Verdict.WRONG_ANSWER)
    worker.reply(graded)
    assert ada.status(number)["state"] == "finished"
    assert ada.status(number)["report"] == json.loads(graded.report.to_json())
    assert huey(desk).result_items() == {}


def test_the_queue_holds_one_json_job_for_each_free_worker(desk):
    ada = desk.person()
    for _ in range(5):
        ada.submit()
    for name in ("a", "b", "a", "b"):
        desk.peer(name).beat()
    for name in ("a", "b"):
        [message] = huey(desk, f"judge_{name}").enqueued_items()
        assert json.loads(message)["challenge"] == "scale"
    depth = ada.get("workers").json
    assert (depth["waiting"], depth["running"]) == (3, 2)


def test_heartbeats_keep_a_long_grading_alive_but_not_for_ever(desk):
    ada, worker = desk.person(), desk.peer()
    number = ada.submit()
    worker.take()
    for _ in range(MAX_GRADING_SECONDS // 25):
        desk.now += 25
        worker.beat()
    assert ada.status(number)["state"] == "running"
    desk.now += 25
    worker.beat()
    assert (ada.status(number)["state"], ada.status(number)["failed_attempts"]) == ("queued", 1)


def test_a_silent_workers_job_goes_to_another_and_its_late_result_is_ignored(desk):
    ada, silent, other = desk.person(), desk.peer("silent"), desk.peer("other")
    number = ada.submit()
    silent.take()
    desk.step(desk.lease - 1)
    assert other.take() is None
    desk.step(2)
    assert other.take().attempt != silent.held.attempt
    silent.reply(desk.graded(Verdict.RACE))
    assert ada.status(number)["state"] == "running"
    other.reply(desk.graded(ms=3.0))
    other.reply(desk.graded(ms=0.1))
    assert (ada.status(number)["verdict"], ada.status(number)["median_ms"]) == ("accepted", 3.0)
    assert [worker["name"] for worker in ada.get("workers").json["workers"]] == ["other"]


def test_an_assignment_that_the_queue_lost_is_sent_again(desk):
    ada, worker = desk.person(), desk.peer()
    ada.submit()
    worker.beat()
    huey(desk, "judge_gpu0").flush_queue()
    assert worker.take() is None
    desk.now += desk.lease + 1
    assert worker.take()


def test_a_worker_that_says_goodbye_frees_its_job_at_once(desk):
    ada, worker = desk.person(), desk.peer()
    ada.submit()
    worker.take()
    worker.beat(leaving=True)
    assert desk.peer("other").take()


@pytest.mark.parametrize("how", ["silence", "failure", "judge_error"])
def test_attempts_are_capped(desk, how):
    ada = desk.person()
    number = ada.submit()
    for _ in range(MAX_ATTEMPTS):
        worker = desk.peer()
        desk.now += 15
        assert worker.take()
        if how == "silence":
            desk.step(desk.lease + 1)
        else:
            worker.reply(Failed("no") if how == "failure" else desk.graded(Verdict.JUDGE_ERROR))
    assert desk.peer().take() is None
    assert ada.status(number)["verdict"] == "judge_error"
    assert "5 times" in desk.browser("ada").get(f"/submissions/{number}").text
    assert desk.rejudge().json == {"queued": 1}


def test_a_failing_worker_leaves_the_next_attempt_to_its_twin(desk):
    ada, broken, twin = desk.person(), desk.peer("broken"), desk.peer("twin")
    ada.submit()
    broken.take()
    twin.beat()
    broken.reply(Failed("the card is gone"))
    assert broken.take() is None
    assert twin.take()


def test_a_worker_that_keeps_failing_is_rested_until_it_succeeds(desk):
    ada, worker = desk.person(), desk.peer()
    ada.submit(), ada.submit()
    for _ in range(2):
        worker.grade(Verdict.JUDGE_ERROR)
    assert worker.take() is None
    desk.now += 2
    worker.grade()
    worker.grade(Verdict.JUDGE_ERROR)
    assert worker.take()


def test_declining_costs_no_attempt(desk):
    ada, worker = desk.person(), desk.peer()
    number = ada.submit()
    for _ in range(MAX_ATTEMPTS + 1):
        worker.take()
        worker.reply(Declined())
    assert (ada.status(number)["verdict"], ada.status(number)["failed_attempts"]) == (None, 0)


@pytest.mark.parametrize("difference", [{"versions": {"scale": "old"}}, {"judge_version": "0"}])
def test_a_worker_that_differs_gets_nothing_and_blocks_nobody(desk, difference):
    ada = desk.person()
    ada.submit()
    assert desk.peer("stale", **difference).take() is None
    assert "scale" in ada.get("workers").json["workers"][0]["unavailable"]
    assert desk.peer("cpu", card=None).take()


def test_a_job_that_nobody_can_grade_holds_up_no_other(desk):
    ada = desk.person()
    ada.submit(challenge="causal_attention")
    ada.submit()
    assert desk.peer(versions={"scale": desk.site.versions["scale"]}).take().challenge == "scale"


def test_a_cpu_grades_only_while_no_gpu_can(desk):
    ada, gpu, cpu = desk.person(), desk.peer(), desk.peer("cpu", card=None)
    ada.submit(), ada.submit()
    gpu.take()
    assert cpu.take() is None
    gpu.beat(leaving=True)
    assert cpu.take()


def test_a_submission_can_ask_for_a_card(desk):
    ada, h100, l4 = desk.person(), desk.peer(), desk.peer("l4", "L4")
    h100.beat(), l4.beat()
    assert "H100, L4" in ada.post(card="T4").json["error"]
    ada.submit(card="L4")
    assert h100.take() is None and l4.take()


def test_a_result_that_comes_while_the_server_is_down_is_taken(desk):
    ada, worker = desk.person(), desk.peer()
    number = ada.submit()
    desk.broker.reply(worker.take().attempt, desk.graded())
    desk.now += 10 * desk.lease
    desk.start()
    assert ada.status(number)["verdict"] == "accepted"


def test_a_restart_trusts_no_old_heartbeat(desk):
    ada = desk.person()
    desk.peer().beat()
    heartbeat = desk.site.dispatcher.roster.members[0].heartbeat
    desk.broker.beat(heartbeat)
    number = ada.submit()
    desk.start()
    desk.step()
    assert ada.status(number)["state"] == "queued"


def test_a_restart_does_not_wait_out_the_lease_of_a_worker_that_said_goodbye(desk):
    ada, worker = desk.person(), desk.peer()
    number = ada.submit()
    attempt = worker.take().attempt
    desk.broker.beat(Heartbeat(**worker.about, attempt=attempt, leaving=True))
    desk.start()
    assert ada.status(number)["state"] == "queued"


def test_a_restart_settles_jobs_whose_challenge_changed_or_went(desk):
    ada, worker = desk.person(), desk.peer()
    changed, gone = ada.submit(), ada.submit(challenge="causal_attention")
    worker.take()
    del desk.challenges["causal_attention"]
    desk.change_challenge()
    worker.reply(desk.graded())
    assert ada.status(changed)["state"] == "queued"
    assert "no longer offers" in ada.status(gone)["report"]["message"]
    assert desk.browser("ada").get(f"/submissions/{gone}").status_code == 200


def test_no_lease_runs_out_while_the_queue_is_down(desk, monkeypatch):
    def unreachable():
        raise sqlite3.OperationalError("disk I/O error")

    ada, worker = desk.person(), desk.peer()
    number = ada.submit()
    worker.take()
    with monkeypatch.context() as patch:
        patch.setattr(desk.broker, "collect", unreachable)
        desk.step(10 * desk.lease)
        health = desk.http.get("/health")
        assert (
            health.status_code == 503 and "the queue cannot be reached" in health.json["problems"]
        )
        ada.submit()
    desk.step(1)
    assert ada.status(number)["state"] == "running"


@pytest.mark.parametrize(
    "junk", [pickle.dumps(print), b"\xff", b"[" * 100000, b'{"type": 1}'], ids=len
)
def test_messages_that_are_not_ours_are_dropped(desk, junk):
    ada, worker = desk.person(), desk.peer()
    number = ada.submit()
    for key in ("heartbeat:x", "anything", f"reply:{worker.take().attempt}"):
        huey(desk).put_data(key, junk)
    desk.step()
    assert huey(desk).result_items() == {}
    assert ada.status(number)["failed_attempts"] == 1
    huey(desk, "judge_x").enqueue(junk)
    assert desk.broker.take("x") is None


def test_a_report_that_cannot_be_json_fails_its_attempt(desk):
    ada = desk.person()
    number = ada.submit()
    desk.peer().grade(message="\udc80")
    assert ada.status(number)["failed_attempts"] == 1


def test_a_report_may_hold_numpys_floats_as_it_may_in_judge_run(desk):
    desk.person().submit()
    desk.peer().grade(ms=np.float64(1.25))
    assert desk.board()["ranks"][0]["median_ms"] == 1.25
