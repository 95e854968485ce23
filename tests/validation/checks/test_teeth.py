TAIL_DROPPED = """
    def tail_dropped(A, x, y, M, N):
        y.copy_(A[:, :64] @ x[:64])
    WRONG_WAYS = {"tail_dropped": tail_dropped, "never": lambda *arguments: NotImplemented}
"""


def faults(validation):
    return {trial.way for trial in validation.trials if trial.family == "wrong"}


def test_a_fault_that_no_case_shows_is_found(draft):
    draft.add(TAIL_DROPPED)
    findings = draft.findings("toothless")
    assert "no case catches tail_dropped" in findings
    assert "never" not in findings


def test_one_case_that_catches_it_is_enough(draft):
    draft.add(TAIL_DROPPED)
    draft.edit('"ragged", 3, 5', '"ragged", 3, 65')
    assert draft.findings("toothless") == ""


def test_small_integers_catch_neither_derived_fault(draft):
    draft.edit("A=normal(), x=normal()", "A=lambda r, s: r.integers(-3, 4, s), x=constant(1)")
    findings = draft.findings("toothless")
    assert "no case catches tf32_operands" in findings
    assert "no case catches half_sums" in findings


def test_a_fault_stays_undecided_while_a_case_is_over_the_work_limit(draft):
    draft.add(TAIL_DROPPED)
    draft.edit('"ragged", 3, 5', '"huge", 100000, 100000')
    validation = draft.validate()
    assert "toothless" not in {finding.kind for finding in validation.findings}
    assert any(entry.case == "huge" for entry in validation.skipped)
    assert any("catches tail_dropped" in entry.reason for entry in validation.skipped)


def test_a_fault_that_applies_only_to_a_skipped_case_leaves_the_teeth_open(draft):
    draft.add('WRONG_WAYS = {"only_huge": lambda *arguments: NotImplemented}')
    assert not draft.validate().teeth_open
    draft.edit('"ragged", 3, 5', '"huge", 100000, 100000')
    assert draft.validate().teeth_open


def test_a_declared_half_allowance_makes_tf32_honest(draft):
    assert faults(draft.validate()) == {"tf32_operands", "half_sums"}
    draft.edit("A @ x", "A.half().float() @ x.half().float()")
    validation = draft.validate()
    assert validation.findings == ()
    assert faults(validation) == set()


def test_half_sums_are_still_a_fault_under_an_allowance_once_sums_are_long(draft):
    draft.edit("A @ x", "A.half().float() @ x.half().float()")
    draft.edit('"ragged", 3, 5', '"long", 2, 8192, A=uniform(1, 2), x=uniform(1, 2)')
    validation = draft.validate()
    assert faults(validation) == {"half_sums"}
    assert "toothless" not in {finding.kind for finding in validation.findings}


def test_without_products_the_inputs_are_rounded(draft):
    draft.edit("A @ x", "A[:, 0] * x[0]")
    validation = draft.validate()
    assert validation.findings == ()
    assert faults(validation) == {"tf32_operands"}
