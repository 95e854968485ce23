import re


def test_the_judge_tries_honest_ways_of_its_own(draft):
    validation = draft.validate()
    assert validation.findings == ()
    honest = [trial for trial in validation.trials if trial.family == "honest"]
    assert {trial.way for trial in honest} == {"float32", "forward_sums", "backward_sums"}
    assert 0 < max(trial.share for trial in honest) <= 0.75


def test_an_honest_way_outside_the_budget_makes_a_case_unpassable(draft):
    draft.add("""
        def biased(A, x, y, M, N):
            y.copy_((A + 1000) @ x - 1000 * x.sum())
        HONEST_WAYS = {"biased": biased}
    """)
    assert re.search(r"performance: .* biased uses \d", draft.findings("unpassable"))


def test_passing_without_a_margin_is_not_enough(draft):
    draft.add("""
        from judge.budget.derive import derive
        def grazing(A, x, y, M, N):
            if M < 40:
                return NotImplemented
            from torch.utils._python_dispatch import _disable_current_modes
            with _disable_current_modes():
                budget = derive(reference_impl, dict(A=A, x=x, y=y, M=M, N=N), ["y"])["y"]
            y.copy_(budget.exact + 0.85 * budget.tolerance)
        HONEST_WAYS = {"grazing": grazing}
    """)
    assert re.fullmatch(r"performance: .* grazing uses 0\.[89]\d*", draft.findings("unpassable"))


def test_a_gate_that_float32_cannot_meet_is_unpassable(draft):
    draft.add("gates: {y: {relative_error: 1e-9}}", "challenge.yaml")
    assert "float32 uses" in draft.findings("unpassable")
