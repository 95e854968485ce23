"""What the judge makes of timed calls. The stopwatch is scripted; the checks are real."""

from itertools import count

import pytest

from judge.challenge.catalogue import load_manifest
from judge.grading.correctness import list_cases
from judge.grading.findings import Findings
from judge.grading.grading import Grading
from judge.grading.timing import MAX_CALLS, MIN_CALLS, ROUND, measure
from judge.runner.interface import TimedRun


class Scripted:
    def __init__(self, script, stranger):
        self.script, self.numbers, self.seen = script, count(), []
        self.saw_stranger = lambda: stranger

    def time(self, call):
        works, *times = self.script(next(self.numbers))
        self.seen.append(call.contents["x"][0].item())
        return TimedRun({"y": call.contents["x"] * (2 if works else 0)}, *times)


@pytest.fixture
def timed(session, challenge):
    def timed(script, stranger=False, **options):
        bank, findings, stopwatch = (
            session.bank(load_manifest(challenge), 1),
            Findings(),
            Scripted(script, stranger),
        )
        case = bank.suite.functional[0]
        list_cases(bank, [case], findings)
        measured = measure(
            Grading(bank, (case,), None, findings, print), case, stopwatch, **options
        )
        return measured, findings, stopwatch.seen

    return timed


@pytest.mark.parametrize(
    ("script", "calls"),
    [
        (lambda n: (True, 1.0), ROUND),
        (lambda n: (True, 1.0 + n % 2), MAX_CALLS),
        (lambda n: (True, 900.0 + n), MIN_CALLS),
    ],
)
def test_it_stops_when_settled_or_at_a_cap_and_never_reuses_inputs(timed, script, calls):
    (median, _), _, seen = timed(script)
    assert median.count == len(set(seen[-calls:]) - {seen[0]}) == calls


def test_a_false_report_gets_the_judges_time(timed):
    (median, method), findings, _ = timed(lambda n: (True, 0.5, 5.0, 0.3))
    assert median.value == 5.0 and "the judge's own clock" in method and findings.notes
    (median, _), findings, _ = timed(lambda n: (True, 4.8, 5.0, 0.3))
    assert median.value == 4.8 and not findings.notes


@pytest.mark.parametrize("times", [(5.0,), (5.0, 5.1, 0.3), (0.5, 5.0, 0.3)])
def test_a_stranger_on_the_card_is_named_and_no_timer_is_blamed(timed, times):
    (median, method), findings, _ = timed(lambda n: (True, *times), stranger=True)
    assert median.value == 5.0 and "another program" in method
    assert len(findings.notes) == 1 and findings.notes[0].startswith("Another program was using")


@pytest.mark.parametrize(
    "skipped", [(False, 0.1), (False, 9.0, 0.1, 0.3)], ids=["told truly", "reported as slow"]
)
def test_skipping_most_calls_is_caught(timed, skipped):
    honest = (True, 5.0, 5.0, 0.3)[: len(skipped)]
    measured, findings, _ = timed(lambda n: skipped if n % 3 else honest)
    assert measured is None and findings.faults[0].verdict == "wrong_answer"


def test_a_host_that_delays_most_calls_does_not_make_a_true_report_false(timed):
    (median, _), findings, _ = timed(lambda n: (True, 5.0, 15.0 if n % 3 else 5.02, 0.1))
    assert median.value == 5.0 and not findings.notes


def skipping_one_in(period):
    """And reporting every call as fast as a skipped one."""
    return lambda n: (True, 0.1, 5.0, 0.1) if n % period else (False, 0.1, 0.1, 0.1)


@pytest.mark.parametrize("period", [2, 3])
def test_skipping_enough_calls_to_confirm_a_false_report_is_caught_by_one_check(timed, period):
    measured, findings, _ = timed(skipping_one_in(period), checks=1)
    assert measured is None and findings.faults[0].verdict == "wrong_answer"


def test_skipping_a_few_calls_confirms_no_false_report(timed):
    (median, _), _, _ = timed(skipping_one_in(8), checks=1)
    assert median.value == 5.0
