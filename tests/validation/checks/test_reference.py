import pytest


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("y.copy_(A @ x / 0)", "inf at y[0]"),
        ("y.copy_(A @ x * torch.nan)", "gives nan at y[0]"),
        ("y = A @ x", "leaves 3 of the 3 elements of y unwritten"),
        ("y[1:] = (A @ x)[1:]", "leaves 1 of the 3 elements of y unwritten"),
        ("y.copy_(A @ x.mul_(2))", "changes its input x"),
    ],
)
def test_a_faulty_reference_is_found(draft, body, fault):
    draft.edit("y.copy_(A @ x)", body)
    ragged = [line for line in draft.findings("bad_reference").splitlines() if "ragged" in line]
    assert fault in ragged[0]


def test_minus_one_is_an_answer_and_not_the_poison(draft):
    draft.edit("out float32", "out int", "challenge.yaml")
    draft.edit("A @ x", "torch.where(A[:, 0] > 0, 1, -1)")
    assert draft.validate().findings == ()
