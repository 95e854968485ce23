def test_a_case_outside_a_limit_is_found(draft):
    draft.edit("3, 5", "41, 5")
    assert draft.findings("outside_limits") == "ragged: M is 41, outside [1, 40]"


def test_a_case_that_breaks_a_rule_is_found(draft):
    draft.edit("limits:", "limits:\n  rules: [N % M == 0]", "challenge.yaml")
    assert draft.findings("outside_limits") == "ragged: it breaks the rule N % M == 0"


def test_the_sweep_obeys_the_limits_too(draft):
    draft.add('def generate_sweep(): return [case("far", 1, 99)]')
    assert draft.findings("outside_limits") == "far: N is 99, outside [1, 40]"


def test_both_ends_of_a_limit_must_be_reached(draft):
    draft.edit("N: [1, 40]", "N: [1, max(M, 5)]\n    M * N: [0, 2000]", "challenge.yaml")
    lines = draft.findings("limit_not_reached").splitlines()
    assert [line.split(";")[0] for line in lines] == [
        "None: no case has M * N = 0",
        "None: no case has M * N = 2000",
    ]
