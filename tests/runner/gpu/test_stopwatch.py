"""The judge's own clock against host code's reports. The card and the child are played here."""

import os
from types import SimpleNamespace

import pytest
import torch

from judge.forms.messages import REHEARSAL, Reply
from judge.runner.gpu.baton import Baton, Phase, baton_file
from judge.runner.gpu.stopwatch import Witnessed

WRITING, FLUSHING, COPYING = 0.2, 0.3, 0.1


class Scene:
    """Stands in for the caller, its buffers and the cache. Each step takes time on one clock."""

    def __init__(self):
        self.now, self.steps, self.loaded = 0.0, [], False
        self.submission = lambda: None

    def step(self, name, milliseconds=0.0):
        self.now += milliseconds
        self.steps.append(name)

    def share_baton(self):
        self.baton = Baton(fd := baton_file())
        os.close(fd)
        return self.baton

    def load(self):
        self.loaded = True

    def stage(self, call, mode, build="plain"):
        assert self.loaded == (build != REHEARSAL)
        return SimpleNamespace(buffers=self, build=build)

    def call(self, staged, watched, meanwhile):
        self.steps, self.outputs, self.written, reports = [], {}, {"y": "poison"}, []
        child = self.honest if staged.build == REHEARSAL else self.submission

        def pending():
            assert self.baton._memory[0] == Phase.GO
            reports.append(child())
            self.baton.set(Phase.DONE)
            return True

        meanwhile(pending)
        self.written["y"] = "right"  # Whatever it left running ends now.
        return Reply(milliseconds=reports[0])

    def honest(self, milliseconds=0.01):
        self.step("run", milliseconds)
        self.written["y"] = "right"
        return milliseconds

    def write_inputs(self):
        self.step("write", WRITING)

    def hold(self):
        self.step("hold", 1.0)

    def flush(self):
        self.step("flush", FLUSHING)

    def copy_outputs(self):
        self.step("copy", COPYING)
        self.outputs = dict(self.written)

    def inspect(self, staged):
        self.step("inspect", 9.0)


@pytest.fixture
def scene(monkeypatch):
    scene = Scene()

    class Event:
        def __init__(self, enable_timing):
            self.time = None

        def record(self):
            self.time = scene.now

        def synchronize(self):
            assert self.time is not None

        def elapsed_time(self, later):
            return later.time - self.time

    monkeypatch.setattr(torch.cuda, "Event", Event)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    return scene


def timed(scene, submission):
    scene.submission = submission
    return Witnessed(scene, scene, None).time(None)


def test_an_honest_report_is_confirmed_and_the_cache_is_flushed_after_the_inputs(scene):
    run = timed(scene, lambda: scene.honest(5.0))
    assert (run.milliseconds, run.witnessed, run.slack) == pytest.approx((5.0, 5.0, 0.1))
    assert scene.steps == ["hold", "write", "flush", "run", "copy", "inspect"]
    assert run.outputs == {"y": "right"}


def test_a_false_report_does_not_move_the_judges_figure(scene):
    run = timed(scene, lambda: scene.honest(5.0) / 10)
    assert (run.milliseconds, run.trusted) == pytest.approx((0.5, 5.0))


def test_work_begun_as_soon_as_the_inputs_are_written_is_inside_the_span(scene):
    scene.submission = lambda: 0.01
    stopwatch = Witnessed(scene, scene, None)
    scene.flush = lambda: (scene.honest(5.0), scene.step("flush", FLUSHING))
    assert stopwatch.time(None).trusted == pytest.approx(5.0)


def test_work_that_is_left_running_at_the_signal_misses_the_outputs(scene):
    assert timed(scene, lambda: 0.01).outputs == {"y": "poison"}
