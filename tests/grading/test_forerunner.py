"""What the second process sends is what the judge would have drawn and derived, or is not used."""

import json
import re
import subprocess
import sys
from contextlib import closing, contextmanager

import psutil
import pytest
import torch

from judge.challenge.call import same_bytes
from judge.challenge.catalogue import locate
from judge.grading import forerunner
from judge.grading.case_bank import CaseBank
from judge.grading.forerunner import Forerunner
from judge.grading.parcel import small_cases
from judge.records.errors import BrokenChallenge, Skip
from judge.records.precision import Precision
from judge.runner.cpu.device import CpuDevice
from tests.grading.conftest import KERNEL, PLAN
from tests.processes import assert_all_end

ON_ANY_CORES = """
import sys
from judge.grading import forerunner
from judge.cli import main

def take(self, name, take=forerunner.Forerunner.take):
    if parcel := take(self, name):
        print("took", name, file=sys.stderr)
    return parcel

forerunner.FEWEST_CORES, forerunner.Forerunner.take = int(sys.argv.pop(1)), take
main()
"""
NOISY_START = "import logging, os; logging.basicConfig(); os.write(2, b'loading ')"
IN_A_FORK = "__import__('multiprocessing').parent_process()"


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """Here torch has loaded already, so the other process is seconds behind."""
    monkeypatch.setattr(forerunner, "_PATIENCE_SECONDS", 120)


@contextmanager
def helped(challenge, device=None, precision=Precision.FLOAT32):
    with closing(Forerunner(challenge, 3, precision)) as other:
        bank = CaseBank(challenge, 3, device or CpuDevice(), precision)
        bank.await_parcels(other.take)
        yield bank


def edit(challenge, old, new):
    path = challenge / "challenge.py"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def was_sent(bank, case):
    return bank.answer(case).expectation is None


@pytest.mark.parametrize(
    ("name", "precision"),
    [("causal_attention", Precision.TF32), ("paged_attention", Precision.FLOAT32)],
)
def test_inputs_and_budgets_are_the_judges_own(session, name, precision):
    own, sent = CaseBank(locate(name), 3, session.device, precision), 0
    cases = small_cases(own.manifest, (*own.suite.cases, *own.drawn))
    with helped(locate(name), session.device, precision) as bank, session.device.turn():
        for case in cases:
            try:
                wanted = own.answer(case)
            except Skip:
                with pytest.raises(Skip):
                    bank.answer(case)
                continue
            call, answer = bank.call(case), bank.answer(case)
            assert (call.scalars, call.shapes) == (own.call(case).scalars, own.call(case).shapes)
            for tensor, values in own.call(case).contents.items():
                assert values.dtype == call.contents[tensor].dtype
                assert same_bytes(values, call.contents[tensor])
            for output, budget in wanted.budgets.items():
                got = answer.budgets[output]
                assert ((got.exact - budget.exact).abs() <= 1e-6 * budget.tolerance).all()
                torch.testing.assert_close(got.tolerance, budget.tolerance, rtol=0.01, atol=0)
                assert got.summed == budget.summed
            assert answer.operations == wanted.operations
            assert answer.operation_names == wanted.operation_names
            sent += was_sent(bank, case)
    assert sent > len(cases) / 2


def test_a_first_grading_gives_the_same_report_with_it_and_without(challenge):
    edit(challenge, "    y.copy_", "    if N == 100: logging.warning('a hundred')\n    y.copy_")
    edit(challenge, "def case", f"{NOISY_START}\n\ndef case")
    file = challenge / "mine.cu"
    file.write_text(KERNEL.replace("BODY", "if (i < N) y[i] = N % 7 ? 2 * x[i] : x[i];") + PLAN)
    words = ["run", challenge, file, "--json", "--seed", "1", "--device", "cpu"]
    with_it, without = (
        subprocess.run(
            [sys.executable, "-c", ON_ANY_CORES, cores, *words], capture_output=True, text=True
        )
        for cores in ("1", "100000")
    )
    assert "took example" in with_it.stderr and "took" not in without.stderr
    assert "loading " in without.stderr and "a hundred" in without.stderr
    assert re.sub(r"took \w+\n", "", with_it.stderr) == without.stderr
    report = json.loads(with_it.stdout)
    assert report["verdict"] == "wrong_answer"
    assert report == json.loads(without.stdout)


def test_a_callers_program_does_without_it():
    script = (
        "from judge.grading import forerunner, startup; forerunner.FEWEST_CORES = 1\n"
        "assert not forerunner.worth_starting()\n"
        "startup.take_over_process()\n"
        "assert forerunner.worth_starting()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_nothing_is_sent_where_near_ties_need_settling(challenge):
    edit(challenge, "2 * x", "(x.sign() / 3 * 3).floor() if N == 3 else x")
    with helped(challenge) as bank:
        example, ragged, _ = bank.suite.cases
        assert was_sent(bank, ragged)
        assert not bank.answer(example).expectation.is_plain


def test_a_case_whose_size_ignores_the_seed_is_drawn_by_the_judge(challenge):
    edit(challenge, "100)]", "100 + __import__('os').getpid() % 9973)]")
    with helped(challenge) as bank:
        example, ragged, _ = bank.suite.cases
        assert was_sent(bank, example) and not was_sent(bank, ragged)
        assert len(bank.call(ragged).contents["x"]) == ragged.scalars["N"]


def test_the_judge_alone_reports_a_fault_of_the_reference(challenge, capfd):
    edit(challenge, "2 * x", "2 // (N - 3) * x")
    with helped(challenge) as bank:
        example, ragged, _ = bank.suite.cases
        with pytest.raises(BrokenChallenge, match=r"challenge\.py:4: ZeroDivisionError"):
            bank.answer(example)
        assert was_sent(bank, ragged)
    assert capfd.readouterr() == ("", "")


def test_a_challenge_that_does_not_load_is_left_in_silence(challenge, capfd):
    (challenge / "challenge.py").write_text("print('loading')\n1 / 0")
    with closing(Forerunner(challenge, 3, Precision.FLOAT32)) as other:
        assert other.take("example") is None
    assert capfd.readouterr() == ("", "")


def test_the_judge_goes_on_if_a_fork_dies(challenge):
    edit(challenge, "    y.copy_", f"    if {IN_A_FORK}: __import__('os')._exit(1)\n    y.copy_")
    with helped(challenge) as bank:
        assert not any(was_sent(bank, case) for case in bank.suite.cases[:2])


@pytest.mark.parametrize("killed", [False, True], ids=["given up", "its parent is killed"])
def test_a_fork_that_hangs_is_ended(challenge, monkeypatch, killed):
    hang = f"if N != 3 and {IN_A_FORK}: __import__('time').sleep(50)"
    edit(challenge, "    y.copy_", f"    {hang}\n    y.copy_")
    before = set(psutil.Process().children(recursive=True))
    with helped(challenge) as bank:
        example, ragged, _ = bank.suite.cases
        assert was_sent(bank, example)
        started = set(psutil.Process().children(recursive=True)) - before
        if killed:
            next(each for each in started if each.parent() == psutil.Process()).kill()
        else:
            monkeypatch.setattr(forerunner, "_PATIENCE_SECONDS", 0.1)
        assert not was_sent(bank, ragged)
    assert len(started) > 1
    assert_all_end(started)
