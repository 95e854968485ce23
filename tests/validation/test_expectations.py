import pytest

from judge.forms.form import Target
from judge.records.errors import BrokenChallenge
from judge.validation.expectations import expected_verdicts, unmet_need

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
        ("race", "import torch\n# cpu: provisional (one program)", PASSES, {"race"}),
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


@pytest.mark.parametrize(
    ("text", "fit"),
    [
        ("// needs: a barrier after 2 loads", [75, 89, 90, 120]),
        ("// needs: sm_80 (cp.async, and TF32)", [89, 90, 120]),
        ("\ufeff//Needs :  SM_90a \r\n", [90]),
        ("// needs: 97.5 KiB of shared memory", [89, 90, 120]),
        ("// needs: sm_80, 101KiB shared", [90]),
        ("// needs: sm_100\n// needs: 1 KiB of shared memory", [120]),
    ],
)
def test_a_file_can_say_what_it_needs_of_a_card(saved, text, fit):
    cards = {75: ("sm_75", 64), 89: ("sm_89", 99), 90: ("sm_90a", 227), 120: ("sm_120a", 99)}
    path = saved("accepted", text)
    lacks = {n: unmet_need(path, Target(name, 1, kib * 1024)) for n, (name, kib) in cards.items()}
    assert [number for number, lack in lacks.items() if not lack] == fit


@pytest.mark.parametrize("need", ["sm90", "sm_80, tensor cores", "100 KB"])
def test_a_misspelt_need_is_named(saved, need):
    with pytest.raises(BrokenChallenge, match=r"a\.cu:1: '.*' is no need"):
        unmet_need(saved("accepted", f"// needs: {need}"), Target())
