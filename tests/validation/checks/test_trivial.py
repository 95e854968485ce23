import pytest

TIMED = '"performance", 40, 40'


@pytest.mark.parametrize(
    ("inputs", "guess"),
    [
        ("x=constant(0)", "zeros"),
        ("A=constant(0.5), x=constant(3)", "the constant 60"),
        ("A=np.eye(40)", "a copy of x"),
        ("x=constant(1 / 40)", "the mean of A along dimension 1"),
    ],
)
def test_a_trivial_answer_that_passes_the_performance_test_is_found(draft, inputs, guess):
    draft.edit(TIMED, f"{TIMED}, {inputs}")
    findings = draft.findings("trivial_answer")
    assert findings.startswith("performance: the budget of 'y' lets through")
    assert guess in findings


def test_a_challenge_may_ask_for_a_mean(draft):
    draft.edit("A @ x", "A.mean(1)")
    assert draft.findings("trivial_answer") == ""


def test_a_copy_challenge_is_a_copy_but_a_relu_of_positive_values_is_not(draft):
    draft.edit("float32[M]", "float32[N]", "challenge.yaml")
    draft.edit("x=normal()", "x=uniform(0, 1)")
    draft.edit("A @ x", "x.clone()")
    assert draft.validate().findings == ()
    draft.edit("x.clone()", "x.relu()")
    assert "a copy of x" in draft.findings("trivial_answer")


def test_a_lone_number_is_trivial_only_if_it_survives_a_new_draw(draft):
    draft.edit("float32[M]", "float32[1]", "challenge.yaml")
    draft.edit("A @ x", "(A @ x).sum()")
    assert draft.validate().findings == ()
    draft.edit(TIMED, f"{TIMED}, A=constant(1), x=constant(2)")
    assert "the constant 3200" in draft.findings("trivial_answer")
