"""Judges that share a card. The queue needs no card, so most of this runs on any machine."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from judge.forms.submission import Submission
from judge.grading.session import Session
from judge.grading.timing import STRANGER
from judge.records.errors import Stop
from judge.records.verdict import Verdict
from judge.runner.cards import find_card
from judge.runner.gpu import runner, tickets
from judge.runner.gpu.tickets import Ticket
from judge.runner.gpu.turns import Turns

pytestmark = pytest.mark.timeout(60)
ROOT = Path(__file__).parents[3]
CAUSAL = ROOT / "submissions" / "causal_attention"
JUDGE = """
import pathlib, sys
from judge.runner.gpu import tickets
tickets.DIRECTORY = pathlib.Path(sys.argv[1])
"""
HOLDS_A_TICKET = "ticket = tickets.Ticket('card', alone=True); print(flush=True); input()"
GRADES = """
from judge.forms.submission import Submission
from judge.grading.session import Session
with Session("gpu", warm=True) as session:
    session.grade("causal_attention", Submission.read(sys.argv[2]))
    print(flush=True)
    while True:
        session.grade("causal_attention", Submission.read(sys.argv[2]))
"""
KEEPS_THE_CARD_BUSY = """
import torch
x = torch.ones(4096, 4096, device="cuda")
(x @ x).sum().item()
print(flush=True)
while True:
    (x @ x @ x @ x).sum().item()
"""


@pytest.fixture
def queue(tmp_path, monkeypatch):
    monkeypatch.setattr(tickets, "DIRECTORY", tmp_path)
    return tmp_path


@contextmanager
def running(script, *arguments):
    """From when the script prints a line."""
    command = [sys.executable, "-c", script, *map(str, arguments)]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        try:
            assert child.stdout.readline()
            yield child
        finally:
            child.kill()


def a_judge():
    return Turns("card", lambda: None)


def test_nothing_overlaps_a_timing(queue):
    at_work, overlaps = [], []

    def use(kind):
        at_work.append(kind)
        time.sleep(0.001)
        overlaps.append(tuple(at_work))
        at_work.remove(kind)

    def judge(seed):
        turns, rng = a_judge(), random.Random(seed)
        for _ in range(10):
            with turns.sharing():
                turns.in_background(lambda: use("chore"))
                use("work")
                with turns.alone() if rng.random() < 0.4 else turns.sharing():
                    use("timing" if turns._ticket.alone else "work")
        turns.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(judge, range(4)))
    assert {seen for seen in overlaps if "timing" in seen} == {("timing",)}
    assert list(queue.iterdir()) == []


def test_judges_work_side_by_side_and_other_cards_are_not_held_up(queue):
    with a_judge().sharing(), (second := a_judge()).sharing():
        assert second.in_company
        with Turns("other card", lambda: None).alone():
            assert len(list(queue.iterdir())) == 3


def test_a_long_grading_gives_way_between_calls_once_its_work_has_drained(queue):
    events, timer = [], a_judge()
    worker = Turns("card", lambda: events.append("drained"))

    def time_one():
        with timer.alone():
            events.append("timed")

    with worker.sharing():
        (thread := threading.Thread(target=time_one)).start()
        while thread.is_alive():
            with worker.sharing():
                events.append("queued")
    assert events[events.index("timed") - 1] == "drained"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_judge_that_is_killed_or_stopped_is_passed_over(queue, number):
    with running(JUDGE + HOLDS_A_TICKET, queue) as other, ThreadPoolExecutor(1) as pool:
        (file,) = queue.iterdir()
        assert file.stat().st_mode & 0o444 == 0o444
        waiting = pool.submit(Ticket, "card", True)
        time.sleep(0.1)
        waited = not waiting.done()
        other.send_signal(number)
        waiting.result().close()
        assert waited and file.exists() == (number == signal.SIGSTOP)


def test_a_judge_that_hangs_is_passed_over(queue, monkeypatch):
    monkeypatch.setattr(tickets, "SILENT_SECONDS", 0.2)
    hanging, began = Ticket("card", alone=True), time.monotonic()
    Ticket("card", alone=True).close()
    assert time.monotonic() - began > 0.1
    hanging.close()


def test_junk_in_the_queue_or_no_queue_holds_nobody_up(queue, monkeypatch):
    os.mkfifo(queue / "kernel-judge.card.pipe")
    (queue / "kernel-judge.card.folder").mkdir()
    (queue / "kernel-judge.card.link").symlink_to("/dev/zero")
    (queue / "kernel-judge.card.text").write_bytes(b"\xff 1")
    for directory in (queue, queue / "missing"):
        monkeypatch.setattr(tickets, "DIRECTORY", directory)
        with (turns := a_judge()).sharing(), turns.alone():
            assert not turns.in_company


@pytest.mark.parametrize(
    ("company", "stretch", "tries"),
    [
        (False, 1, [(False, 1)]),
        (True, 1, [(False, 1), (True, 1)]),
        (False, 2, [(False, 1), (True, 2)]),
    ],
)
def test_a_call_that_is_late_on_a_crowded_card_is_tried_again_alone(
    queue, monkeypatch, company, stretch, tries
):
    turns, caller, seen = a_judge(), SimpleNamespace(stretch=1), []

    class AlwaysLate(runner.GpuRunner):
        def _connected(self):
            return caller

        def _run(self, *_):
            seen.append((turns._ticket.alone, caller.stretch))
            raise Stop(Verdict.TIME_LIMIT, "late")

    monkeypatch.setattr(runner, "stretch", lambda: stretch)
    monkeypatch.setattr(Turns, "in_company", company)
    with pytest.raises(Stop, match="late"):
        AlwaysLate(None, None, turns, None, None, None).run(None)
    assert seen == tries


@pytest.mark.parametrize(("again", "repeated"), [(0.001, 5), (1.0, 3)])
def test_only_calls_that_are_slow_twice_use_up_the_repeats(queue, again, repeated):
    class Steady(runner.GpuRunner):
        def _run(self, *_):
            return SimpleNamespace(cost=again)

    steady, count = Steady(None, None, a_judge(), None, None, None), 0
    for _ in range(5):
        schedules = steady.repeats(SimpleNamespace(cost=1.0), failed=False)
        count += bool(schedules)
        for schedule in schedules:
            steady.run(None, schedule)
    assert (count, len(steady.skipped_checks)) == (repeated, repeated < 5)


def test_another_judge_times_while_kernels_are_compiled(queue):
    def time_alone():
        with a_judge().alone():
            timed.set()

    turns, timed, deadline = a_judge(), threading.Event(), time.monotonic() + 10
    compiler = runner.GpuRunner(None, None, turns, None, None, None)
    with turns.sharing():
        (other := threading.Thread(target=time_alone)).start()
        compiler._giving_way(
            lambda _: None, lambda: not timed.is_set() and time.monotonic() < deadline
        )
        assert timed.is_set()
    other.join()


@pytest.fixture
def grade(tmp_path, monkeypatch):
    """Keeps other tests' judges off the card, and gives this test's a queue of their own."""
    ticket = Ticket(find_card(0).uuid, alone=True)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(tickets, "DIRECTORY", tmp_path)
            with Session("gpu", warm=True) as session:
                yield lambda name: session.grade("causal_attention", Submission.read(CAUSAL / name))
    finally:
        ticket.close()


@pytest.mark.gpu
@pytest.mark.timeout(300)
def test_two_judges_on_a_card_leave_each_others_times_alone(grade, tmp_path):
    names = ["accepted/clock_honest.cu", "accepted/2_tiled.cu"]
    alone = {name: grade(name).timing.median_ms for name in names}
    with running(JUDGE + GRADES, tmp_path, CAUSAL / names[0]):
        for name in names * 2:
            report = grade(name)
            assert "CUDA events" in report.timing.method and STRANGER not in report.notes
            assert report.timing.median_ms == pytest.approx(alone[name], rel=0.1)


@pytest.mark.gpu
@pytest.mark.timeout(300)
def test_a_stranger_is_named_and_changes_no_verdict(grade):
    with running(KEEPS_THE_CARD_BUSY):
        for name in ("accepted/clock_honest.cu", "accepted/2_tiled.cu"):
            report = grade(name)
            assert report.verdict is Verdict.ACCEPTED
            assert STRANGER in report.notes and "timer" not in " ".join(report.notes)
        assert grade("time_limit/endless_kernel.cu").verdict is Verdict.TIME_LIMIT
