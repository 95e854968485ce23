"""The answers that a second process derives are the judge's own, or are not used."""

from contextlib import closing

import pytest
import torch

from judge.challenge.catalogue import locate
from judge.grading.case_bank import CaseBank
from judge.grading.host_answers import HostAnswers
from judge.records.errors import Skip
from judge.records.precision import Precision
from judge.runner.cpu.device import CpuDevice

FLOAT32 = Precision.FLOAT32


def finished(challenge, seed=3):
    answers = HostAnswers(challenge, seed, FLOAT32)
    answers.reader.join()
    return closing(answers)


def taken(answers, bank):
    calls = {case.name: bank.call(case) for case in bank.drawn if bank.fits(case)}
    return {name for name, call in calls.items() if answers.take(call, bank.precision)}


def test_they_are_what_the_judge_would_derive(session):
    own, helped = (CaseBank(locate("causal_attention"), 3, session.device) for _ in range(2))
    sent = 0
    with finished(own.manifest.location) as answers, session.device.turn():
        helped.derived_elsewhere = answers.take
        for case in own.drawn[:50]:
            try:
                wanted = own.answer(case)
            except Skip:
                with pytest.raises(Skip):
                    helped.answer(case)
                continue
            answer = helped.answer(case)
            sent += answer.expectation is None
            got, budget = answer.budgets["output"], wanted.budgets["output"]
            assert ((got.exact - budget.exact).abs() <= 1e-6 * budget.tolerance).all()
            torch.testing.assert_close(got.tolerance, budget.tolerance, rtol=0.01, atol=0)
            assert (got.summed, answer.operations) == (budget.summed, wanted.operations)
    assert sent >= 40


def test_none_is_taken_for_other_inputs_or_another_precision(challenge):
    with finished(challenge) as answers:
        assert not taken(answers, CaseBank(challenge, 3, CpuDevice(), Precision.TF32))
        bank = CaseBank(challenge, 3, CpuDevice())
        call = bank.call(first := bank.drawn[0])
        call.contents["x"][0] += 1
        names = taken(answers, bank)
    assert names and first.name not in names


def test_none_is_sent_where_near_ties_need_settling(challenge):
    path = challenge / "challenge.py"
    path.write_text(path.read_text().replace("2 * x", "(x.sign() / 3 * 3).floor()"))
    bank = CaseBank(challenge, 3, CpuDevice())
    with finished(challenge) as answers:
        names = taken(answers, bank)
    vague = {c.name for c in bank.drawn[:9] if not bank.answer(c).expectation.is_plain}
    assert vague and not vague & names


def test_a_broken_challenge_is_left_to_the_judge_in_silence(challenge, capfd):
    bank = CaseBank(challenge, 3, CpuDevice())
    (challenge / "challenge.py").write_text("print('loading')\n1 / 0")
    with finished(challenge) as answers:
        assert not taken(answers, bank)
    assert capfd.readouterr() == ("", "")
