import pytest

TIMED = '"performance", 40, 40'


@pytest.fixture
def attention(draft):
    """Each row of A scores the rows of A; x holds the values."""
    draft.edit("x: in float32[N]", "x: in float32[M]", "challenge.yaml")
    draft.edit("A @ x", "torch.softmax(A[:, 64:] @ A[:, :64].T / 8, dim=1) @ x")
    draft.edit('"example", 1, 1', '"example", 1, 128')
    draft.edit("3, 5", "3, 128")
    return draft


def test_huge_scores_are_ill_conditioned_and_the_suggested_range_mends_it(attention):
    attention.edit(TIMED, '"performance", 1000, 128, A=uniform(-100, 100), x=uniform(-1, 1)')
    assert "with A in [-1, 1] it is" in attention.findings("ill_conditioned")
    attention.edit("uniform(-100, 100)", "uniform(-1, 1)")
    assert attention.findings("ill_conditioned") == ""


def test_a_large_mean_hides_the_spread(draft):
    draft.edit(TIMED, f"{TIMED}, A=normal(1000, 0.01), x=uniform(1, 2)")
    assert "the largest tolerance of 'y'" in draft.findings("ill_conditioned")


@pytest.mark.parametrize(
    ("answer", "sizes"),
    [
        ("A @ x", "16, 131072, A=uniform(0, 1), x=normal()"),
        ("A.half().float() @ x.half().float()", "40, 40"),
    ],
    ids=["long sums", "declared half"],
)
def test_the_limit_allows_for_what_no_inputs_can_avoid(draft, answer, sizes):
    draft.edit("A @ x", answer)
    draft.edit("40, 40", sizes)
    (measured,) = draft.validate().conditioning
    assert 2**-8 < measured.ratio <= measured.limit
