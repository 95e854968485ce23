from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from judge.records.report import FormName
from judge.server.limits import Quotas
from judge.server.store import jobs, submissions, turns
from judge.server.store.models import Job, Mode

USERS = 4


def test_a_flood_does_not_starve_the_others(desk):
    flooder, ada, bob = (desk.person(name) for name in ("flooder", "ada", "bob"))
    flood = [flooder.submit() for _ in range(30)]
    worker = desk.peer()
    for _ in range(3):
        worker.grade()
    first, second, third = ada.submit(), ada.submit(), bob.submit()
    places = [ada.status(first), bob.status(third), ada.status(second), flooder.status(flood[-1])]
    # Of the flood, 3 are graded, 1 is with the worker and 26 wait.
    assert [status["place"] for status in places] == [1, 2, 4, 26 + 3]
    for _ in range(1 + 2):
        worker.grade()
    assert ada.status(first)["state"] == bob.status(third)["state"] == "finished"


def test_a_job_that_no_worker_can_take_gives_a_newcomer_no_head_start(desk):
    desk.person("patient").submit(challenge="causal_attention")
    worker = desk.peer(versions={"scale": desk.site.versions["scale"]})
    regular, flooder = desk.person(), desk.person("flooder")
    for _ in range(10):
        regular.submit()
        worker.grade()
    for _ in range(10):
        flooder.submit()
    number = regular.submit()
    for _ in range(3):
        worker.grade()
    assert regular.status(number)["state"] == "finished"


def test_a_slow_cards_turns_are_not_hurried_by_a_fast_ones(desk):
    flooder, busy, ada = (desk.person(name) for name in ("flooder", "busy", "ada"))
    slow, fast = desk.peer("slow", "L4"), desk.peer()
    slow.beat()
    for _ in range(10):
        flooder.submit(card="L4")
    slow.take()
    for _ in range(10):
        busy.submit()
        fast.grade()
    assert ada.status(ada.submit(card="L4"))["place"] == 1


def test_no_user_overtakes_a_waiting_one_more_than_twice(desk):
    for index in range(USERS):
        desk.person(f"user{index}")
    upload = submissions.Upload("scale", Mode.RUN, "a.cu", FormName.PLAN, b"//")
    taker = jobs.Taker("worker", None, desk.site.versions)

    @settings(max_examples=25)
    @given(st.lists(st.integers(1, USERS) | st.none(), min_size=20, max_size=50))
    def check(events):
        """A number is that user submitting; None is one job being served."""
        overtaken = {user: Counter() for user in range(1, USERS + 1)}
        with desk.database.read() as db:  # Never committed.
            for user in events:
                if user:
                    submissions.add(db, user, upload, Quotas(100, 100))
                elif job := jobs.next_job(db, taker):
                    assert turns.place(db, job) == 1
                    jobs.start(db, taker)
                    db.delete(job)
                    overtaken[job.user_id].clear()
                    for waiting in set(db.scalars(select(Job.user_id))) - {job.user_id}:
                        overtaken[waiting][job.user_id] += 1
                        # Twice at most: at the end of one turn and at the start of the next.
                        assert overtaken[waiting][job.user_id] <= 2

    check()
