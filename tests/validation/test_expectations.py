import pytest

from judge.records.errors import BrokenChallenge
from judge.validation.expectations import expected_verdicts

PASSES = {"accepted", "provisional"}


@pytest.fixture
def saved(tmp_path):
    def save(folder, text):
        path = tmp_path / folder / "a.cu"
        path.parent.mkdir()
        path.write_bytes(text.encode())
        return path

    return save


@pytest.mark.parametrize(
    ("folder", "text", "on_cpu", "on_gpu"),
    [
        ("race", "int x;", {"race"}, {"race"}),
        ("accepted", "// gpu: one warp a row", PASSES, PASSES),
        ("accepted", "// cpu: needs_gpu (uses wgmma)", {"needs_gpu"}, PASSES),
        ("race", "\ufeff//GPU : Accepted|race (rare\r\n// on a card)", {"race"}, {*PASSES, "race"}),
    ],
)
def test_the_folder_is_the_verdict_unless_a_line_says_otherwise(
    saved, folder, text, on_cpu, on_gpu
):
    path = saved(folder, text)
    assert expected_verdicts(path, on_gpu=False) == on_cpu
    assert expected_verdicts(path, on_gpu=True) == on_gpu


@pytest.mark.parametrize(
    ("folder", "text", "message"),
    [
        ("wrong-answer", "int x;", "did you mean 'wrong_answer'"),
        ("race", "\n// cpu: acepted (why)", r"a\.cu:2: .* did you mean 'accepted'"),
        ("race", "// cpu: accepted", r"a\.cu:1: give the reason"),
    ],
)
def test_a_misspelt_expectation_is_named(saved, folder, text, message):
    with pytest.raises(BrokenChallenge, match=message):
        expected_verdicts(saved(folder, text), on_gpu=True)
