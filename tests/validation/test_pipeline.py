import re
from pathlib import Path

import pytest

from judge.challenge.catalogue import load_manifest
from judge.validation.case_checks import check_cases
from judge.validation.pipeline import validate
from judge.validation.records import Validation
from judge.validation.work import Allowance, Work

LEETGPU = Path(__file__).parents[1] / "challenge" / "leetgpu_checkout"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("challenge.yaml", "M: [1, 40]", "M: [1, 40]]", r"challenge\.yaml:11: not valid YAML"),
        ("challenge.yaml", "float32[N]", "flaot32[N]", r"yaml:5: .*did you mean 'float32'"),
        ("challenge.py", "3, 5", "3, 5 // 0", r"challenge\.py:15: ZeroDivisionError"),
        ("challenge.py", "3, 5", "3, 5, x=lambda rng, shape: {}[1]", r"py:15: KeyError"),
        ("challenge.py", "3, 5", "3, 5, x=[1, 2]", r"gives x the shape \(2,\), not \(5,\)"),
        ("challenge.py", "A @ x", "A @ A @ z", r"challenge\.py:6: "),
        ("challenge.py", "def case(", "def case((", r"challenge\.py:8: "),
        ("challenge.py", "A @ x", "torch.special.bessel_j0(A @ x)", "bessel_j0"),
    ],
)
def test_a_broken_challenge_gets_its_file_line_and_cause(draft, file, old, new, message):
    draft.edit(old, new, file)
    assert re.search(message, draft.findings("broken"))


def test_a_way_that_raises_gets_its_line(draft):
    draft.add('WRONG_WAYS = {"raising": lambda *arguments: 1 / 0}')
    assert re.search(r"challenge\.py:20: ZeroDivisionError", draft.findings("broken"))


def test_a_wrong_way_that_returns_its_result_is_not_taken_for_caught(draft):
    draft.add('WRONG_WAYS = {"returning": lambda A, x, *rest: A @ x}')
    assert "the way 'returning' must write its outputs in place" in draft.findings("broken")


def test_a_case_that_no_grading_can_decide_is_a_finding(draft):
    draft.edit("A @ x", "A @ x + torch.rand(M)")
    assert "change its inputs, or define check_outputs" in draft.findings("undecidable")


def test_a_dense_form_too_large_for_the_card_skips_those_ways_and_no_more(draft):
    draft.edit("A @ x", "(x[:, None] * x).sum() * A[:, 0]")
    draft.edit("40, 40", "4, 300")
    draft.add("""
        def lean(A, x, y, M, N):
            y.copy_(x.double().sum() ** 2 * A[:, 0])
        HONEST_WAYS = {"lean": lean, "dense": reference_impl}
    """)
    bank, card = (
        draft.session.bank(load_manifest(draft.directory), 0),
        Allowance(tensor_bytes=10**5),
    )
    records = check_cases(bank, Work("cpu", card, card, card), print, keep=False)
    validation = Validation.of("matvec", records)
    skipped = {entry.check for entry in validation.skipped if entry.case == "performance"}
    assert {"float32", "forward_sums", "dense", "half_sums"} <= skipped
    assert any((t.way, t.case) == ("lean", "performance") for t in validation.trials)
    assert len(validation.conditioning) == 1


@pytest.mark.parametrize(
    ("name", "basis", "kinds"),
    [
        ("easy/1_keep_positive", "budget", set()),
        ("easy/2_half_ramp", "budget", set()),
        ("medium/3_blind_attention", "budget", {"unpassable", "ill_conditioned"}),
        ("medium/4_loose_softmax", "budget", {"trivial_answer"}),
        ("hard/5_bessel", "stated_tolerance", set()),
        ("hard/6_sample", "undecidable", {"undecidable"}),
    ],
)
def test_leetgpu_directories(cpu_session, name, basis, kinds):
    validation = validate(LEETGPU / name, cpu_session, with_submissions=False)
    assert {case.basis for case in validation.cases} == {basis}
    assert {finding.kind for finding in validation.findings} == kinds
    for finding in validation.findings:
        assert finding.kind in ("ill_conditioned", "undecidable") or "atol = " in finding.message


@pytest.mark.gpu
def test_on_a_card_nothing_is_skipped(draft):
    from judge.grading.session import Session

    draft.edit("3, 5", "4000, 4000")
    draft.edit("40]", "4000]", "challenge.yaml")
    with Session("gpu") as session:
        validation = validate(draft.directory, session)
        blind = validate(LEETGPU / "medium/3_blind_attention", session, with_submissions=False)
    assert (validation.findings, validation.skipped) == ((), ())
    assert {finding.kind for finding in blind.findings} == {"unpassable", "ill_conditioned"}
