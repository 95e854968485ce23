import hashlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import judge
from judge.grading.pool import grader as module

SCALE = Path(__file__).parents[2] / "server/scale"
RIGHT = (SCALE / "submissions/accepted/right.cu").read_text()
HOPELESS = {"empty": " \n", "binary": b"\0\1", "1 MiB": "x" * (2**20 + 1)}


def test_completions_from_threads_get_verdicts_and_only_unseen_seeds(monkeypatch):
    monkeypatch.setattr(module, "count_workers", lambda _: 1)
    sources = [RIGHT, "Sorry, I can't do that \ud83d", *HOPELESS.values()]
    with judge.Grader() as grader, ThreadPoolExecutor(4) as threads:
        futures = [*threads.map(lambda s: grader.submit(SCALE, "no/such.cu", source=s), sources)]
        right, *others = [future.result() for future in futures]
        later = grader.submit(SCALE, "a.cu", source="")
        unknown = grader.submit(SCALE, "a.cu", source=RIGHT, case="none")
        with pytest.raises(judge.BadInput, match="unknown challenge"):
            grader.submit("no_such_challenge", "a.cu", source=RIGHT)
    assert right.verdict.passed and right.file == "such.cu"
    assert right.source_hash == hashlib.sha256(RIGHT.encode()).hexdigest()
    assert {(other.verdict, other.seed) for other in others} == {("compile_error", right.seed)}
    assert later.result(0).seed != right.seed
    with pytest.raises(judge.BadInput, match="unknown case"):
        unknown.result(0)


def test_a_seed_is_retired_before_its_first_report_can_be_read(monkeypatch):
    tasks = []
    monkeypatch.setattr(module, "Dealer", lambda *_: SimpleNamespace(add=tasks.extend))
    grader = judge.Grader("cpu")
    submit = partial(grader.submit, SCALE, "a.cu", source=RIGHT)
    first, second = submit(), submit()
    first.add_done_callback(lambda _: submit())
    first.set_result(None)
    second.set_result(None)
    submit()
    seeds = [task.options.seed for task in tasks]
    assert seeds[0] == seeds[1] != seeds[2] == seeds[3]


@pytest.mark.parametrize("cause", HOPELESS)
def test_a_hopeless_source_is_a_verdict_in_plain_text(cause, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    text = judge.grade(SCALE, "a.cu", source=HOPELESS[cause], device="cpu").to_text()
    assert text.startswith("compile_error  a.cu is") and cause in text and "\x1b" not in text


def test_bad_arguments_are_refused():
    with pytest.raises(judge.BadInput, match="source must be text, not a list"):
        judge.grade(SCALE, "a.cu", source=[RIGHT])
    with pytest.raises(judge.BadInput, match="unknown device"):
        judge.Grader("tpu")
