"""The order in which children start and end, on stand-ins; test_card.py has real ones."""

import threading
from types import SimpleNamespace

import pytest

from judge.records.errors import JudgeError
from judge.runner.gpu import spares as module


@pytest.fixture
def children(monkeypatch):
    started = []

    class Child:
        def __init__(self, card):
            self.awake = self.ready = self.closed = False
            self.confined = SimpleNamespace(poll=lambda: None)
            self.may_end = threading.Event()
            self.may_end.set()
            started.append(self)

        def wake(self):
            self.awake = True

        def wait_ready(self):
            self.awake = self.ready = True

        def close(self):
            self.closed = self.may_end.wait(10)

    monkeypatch.setattr(module, "Process", Child)
    return started


@pytest.fixture
def spares(children):
    spares = module.Spares(None)
    yield spares
    spares.close()
    assert all(child.closed for child in children)


def test_only_the_next_children_get_a_context(spares, children):
    spares.fill_soon(2, 2)
    spares.settle()
    assert [(c.awake, c.ready) for c in children] == [(True, True)] * 2 + [(False, False)] * 2
    assert spares.take() is children[0]
    spares.retire(children[0])
    spares.fill(2, 2)
    assert [child.awake for child in children] == [True, True, True, False, False]


def test_timing_waits_for_a_child_that_is_still_ending(spares):
    child = spares.take()
    child.may_end.clear()
    spares.retire(child)
    assert not child.closed
    threading.Timer(0.05, child.may_end.set).start()
    spares.settle()
    assert child.closed


def test_a_child_that_died_waiting_is_passed_over(spares, children):
    spares.fill(2)
    children[0].confined.poll = lambda: 1
    assert spares.take() is children[1] and children[0].closed
    spares.retire(children[1])


def test_a_failure_to_start_is_reported_when_a_child_is_needed(spares, monkeypatch):
    def fail(card):
        raise JudgeError("no sandbox")

    monkeypatch.setattr(module, "Process", fail)
    spares.fill_soon(1, 1)
    spares.settle()
    with pytest.raises(JudgeError, match="no sandbox"):
        spares.take()


def test_a_spare_that_fails_to_start_costs_no_grading_its_verdict(spares, children):
    def fail():
        raise JudgeError("out of memory")

    spares.fill(2)
    children[0].wait_ready = fail
    spares.settle()
    assert children[0].closed and spares.take() is children[1]
    spares.retire(children[1])
