"""The order in which children start and end, on stand-ins; test_card.py has real ones."""

import threading
from types import SimpleNamespace

import pytest

from judge.records.errors import JudgeError
from judge.runner.gpu import spares as module
from judge.runner.gpu import tickets
from judge.runner.gpu.turns import Turns


@pytest.fixture
def children(monkeypatch):
    started = []

    class Child:
        def __init__(self, card, runtime):
            self.ready = self.closed = False
            self.confined = SimpleNamespace(poll=lambda: None, kill=lambda: None)
            self.may_end = threading.Event()
            self.may_end.set()
            started.append(self)

        def wait_ready(self):
            self.ready = True

        def close(self):
            self.closed = self.may_end.wait(10)

    monkeypatch.setattr(module, "Process", Child)
    return started


@pytest.fixture
def turns(tmp_path, monkeypatch):
    monkeypatch.setattr(tickets, "DIRECTORY", tmp_path)
    return Turns("card", lambda: None)


@pytest.fixture
def spares(children, turns):
    spares = module.Spares(None, turns)
    yield spares
    spares.close()
    turns.close()
    assert all(child.closed for child in children)


def test_only_the_next_children_get_a_context(spares, children, turns):
    spares.fill_soon(2, 2)
    with turns.alone():
        assert [child.ready for child in children] == [True, True, False, False]
    assert spares.take() is children[0]
    spares.retire(children[0])
    spares.fill(2, 2)
    with turns.alone():
        assert [child.ready for child in children] == [True, True, True, False, False]


def test_no_context_is_made_while_another_judge_times(spares, children, turns):
    timing = tickets.Ticket("card", alone=True)
    spares.fill(1)
    seen = []
    threading.Timer(0.1, lambda: (seen.append(children[0].ready), timing.close())).start()
    spares.retire(spares.take())
    assert seen == [False] and children[0].ready


def test_timing_waits_for_a_child_that_is_still_ending(spares, turns):
    child = spares.take()
    child.may_end.clear()
    spares.retire(child)
    assert not child.closed
    threading.Timer(0.05, child.may_end.set).start()
    with turns.alone():
        assert child.closed


def test_a_child_that_died_waiting_is_passed_over(spares, children):
    spares.fill(2)
    children[0].confined.poll = lambda: 1
    assert spares.take() is children[1] and children[0].closed
    spares.retire(children[1])


def test_a_failure_to_start_is_reported_when_a_child_is_needed(spares, turns, monkeypatch):
    def fail(card, runtime):
        raise JudgeError("no sandbox")

    monkeypatch.setattr(module, "Process", fail)
    spares.fill_soon(1, 1)
    with turns.alone(), pytest.raises(JudgeError, match="no sandbox"):
        spares.take()


def test_a_spare_that_fails_to_start_costs_no_grading_its_verdict(spares, children):
    def fail():
        children[0].confined.poll = lambda: 1
        raise JudgeError("out of memory")

    spares.fill(0, 2)
    children[0].wait_ready = fail
    spares.fill(2)
    assert spares.take() is children[1] and children[0].closed
    spares.retire(children[1])


def test_a_child_that_is_being_forked_is_waited_for(spares, children, monkeypatch):
    forking, start = threading.Event(), module.Process

    def slowly(*arguments):
        forking.set()
        threading.Event().wait(0.1)
        return start(*arguments)

    monkeypatch.setattr(module, "Process", slowly)
    spares.fill_soon(awake=1, asleep=0)
    assert forking.wait(10)
    taken = spares.take()
    taken.close()
    assert children == [taken] and taken.ready
