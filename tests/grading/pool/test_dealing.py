"""How files are dealt to several workers. Threads stand in for the cards' processes."""

import threading
from concurrent.futures import CancelledError, wait
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from pathlib import Path
from queue import SimpleQueue
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.pool import worker
from judge.grading.pool.backlog import MOST_AT_ONCE, Backlog
from judge.grading.pool.dealer import Dealer
from judge.grading.pool.task import News, Order, Task
from judge.records.verdict import Verdict


def task(text="int x;", challenge="sum"):
    return Task(Path(challenge), lambda: Submission.given(Path("a.cu"), text), Options(1))


def make_tasks(counts):
    return [task(challenge=f"c{kind}") for kind, count in enumerate(counts) for _ in range(count)]


class Pretender:
    """A card works, is full, or loses its context. A file may say `die` or `hang`."""

    def __init__(self, card):
        self.card, self.orders = card, SimpleQueue()
        self.connection, self.theirs = Pipe()
        self.send = self.orders.put
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def serve(self):
        with self.theirs, suppress(OSError):
            while order := self.orders.get():
                self.theirs.send(News(order.number))
                if order.submission.text == "die":
                    return
                report = order.failed("full")
                if self.card == "works":
                    report = replace(report, verdict=Verdict.ACCEPTED)
                if order.submission.text != "hang":
                    self.theirs.send(News(order.number, report, last=self.card == "lost"))

    def interrupt(self):
        self.send(None)

    def join(self, patient=False):
        self.connection.close()
        self.thread.join()


def pretending(cards):
    return patch.object(Dealer, "_start", lambda _, card: Pretender(cards[card]))


@given(
    st.lists(st.integers(1, 12), max_size=3),
    st.lists(st.sampled_from(["works", "full", "lost"]), min_size=1, max_size=4),
)
def test_each_file_gets_a_verdict_if_any_card_works(counts, cards):
    tasks, warnings = make_tasks(counts), []
    with pretending(cards), Dealer("cpu", len(cards), warnings.append) as dealer:
        dealer.add(tasks)
    verdicts = {task.future.result(0).verdict for task in tasks}
    assert verdicts <= {"accepted" if "works" in cards else "judge_error"}
    if "works" in cards and len(tasks) >= 2 * len(cards) and len(counts) == 1:
        assert sorted(warnings) == [
            f"worker {n} failed where another did not: full"
            for n, card in enumerate(cards)
            if card != "works"
        ]


def test_a_file_that_kills_its_worker_fails_alone():
    tasks = [task(), task("die"), task(), task(), task()]
    with pretending(["works"] * 2), Dealer("cpu", 2, print) as dealer:
        dealer.add(tasks)
    reports = [task.future.result(0) for task in tasks]
    assert [report.verdict == "accepted" for report in reports] == [True, False, True, True, True]
    assert (reports[1].verdict, reports[1].message) == ("judge_error", "the judge's worker died")


def test_cancelling_leaves_no_future_waiting():
    tasks = [task("hang") for _ in range(200)]
    with pretending(["works"]), Dealer("cpu", 1, print) as dealer:
        assert tasks[0].future.cancel()
        dealer.add(tasks)
        wait([tasks[0].future], 10)
        dealer.close(cancel=True)
    assert not wait([task.future for task in tasks], 0).not_done
    for each in tasks:
        with pytest.raises(CancelledError):
            each.future.result(0)
    with pytest.raises(RuntimeError, match="closed"):
        dealer.add([task()])


def test_a_file_that_breaks_the_judge_gets_a_verdict():
    order = Order(0, Path("sum"), task().read(), Options(1))
    report = worker.grade(None, order)
    assert report.verdict == "judge_error" and "AttributeError" in report.message


def test_shares_hold_one_challenge_and_shrink():
    backlog = Backlog(2)
    for each in make_tasks([300, 10]):
        backlog.add(each)
    shares = list(iter(lambda: backlog.share(0), []))
    assert all(len({task.challenge for task in share}) == 1 for share in shares)
    assert (len(shares[0]), len(shares[-1]), sum(map(len, shares))) == (MOST_AT_ONCE, 1, 310)
