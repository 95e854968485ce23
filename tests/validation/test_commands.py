"""`judge new` and `judge validate`."""

import json

import pytest
from click.testing import CliRunner

from judge.cli import cli


def judge(*words):
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


def validate(*words):
    return judge("validate", "--device", "cpu", "--no-submissions", *words)


def test_a_new_challenge_passes_validation_with_its_submissions(tmp_path):
    directory = tmp_path / "my norm" / "层"
    assert judge("new", directory).exit_code == 0
    result = judge("validate", "--device", "cpu", "--json", directory)
    (challenge,) = json.loads(result.stdout)["challenges"]
    assert (challenge["name"], challenge["valid"], challenge["findings"]) == ("层", True, [])
    assert result.exit_code == 0
    assert {entry["file"]: entry["verdict"] for entry in challenge["submissions"]} == {
        "starter_plan.cu": "wrong_answer",
        "starter_solve.cu": "wrong_answer",
        "starter_triton.py": "wrong_answer",
        "starter_torch.py": "wrong_answer",
        "accepted/warp_per_row.cu": "provisional",
        "wrong_answer/one_pass_variance.cu": "wrong_answer",
    }
    assert {case["basis"] for case in challenge["cases"]} == {"budget"}
    assert "teeth" not in {entry["check"] for entry in challenge["skipped"]}


@pytest.mark.parametrize("target", [".", "challenge.py", "challenge.py/below"])
def test_new_overwrites_nothing(draft, target):
    before = (draft.directory / "challenge.py").read_text()
    assert judge("new", draft.directory / target).exit_code == 2
    assert (draft.directory / "challenge.py").read_text() == before


def test_json_is_one_strict_document_whatever_the_challenge_prints(draft, tmp_path):
    draft.add('print("hello")\nWRONG_WAYS = {"nan": lambda *arguments: None}')
    broken = tmp_path / "broken"
    broken.mkdir()
    (broken / "challenge.yaml").write_text("format: 2")
    result = validate("--json", broken, draft.directory)
    first, second = json.loads(result.stdout, parse_constant=pytest.fail)["challenges"]
    assert result.exit_code == 1
    assert (first["valid"], second["valid"]) == (False, True)
    assert set(first["findings"][0]) == {"kind", "case", "message"}
    assert [entry["check"] for entry in second["skipped"]] == ["starters and submissions"]


def test_a_skipped_performance_test_is_not_called_valid_in_silence(draft):
    assert "teeth" not in validate(draft.directory).stdout.lower()
    draft.edit("[1, 40]", "[1, 4096]", "challenge.yaml")
    draft.edit('"performance", 40, 40', '"performance", 4096, 4096')
    result = validate(draft.directory)
    first, *_, last = lines = result.stdout.splitlines()
    assert result.exit_code == 0 and "teeth were not all checked" in first
    assert last.startswith("Teeth not all checked: matvec")
    assert any("skipped teeth: the performance test did not run" in line for line in lines)
    (challenge,) = json.loads(validate("--json", draft.directory).stdout)["challenges"]
    assert challenge["valid"] and challenge["teeth_open"]


def test_the_matrix_shows_faults_against_cases(draft):
    draft.add("""
        def third_row(A, x, y, M, N):
            if M == 1:
                return NotImplemented
            y.copy_(A @ x)
            y[3:] = 0
        WRONG_WAYS = {"[red]\\x1b[2J": third_row}
    """)
    result = validate(draft.directory)
    (row,) = [line.split() for line in result.stdout.splitlines() if "[red]" in line]
    assert row[:2] == [r"[red]\x1b[2J", "-.#"]
    assert "1:example, 2:ragged, 3:performance" in result.stdout
    assert result.exit_code == 0


def test_an_unknown_challenge_is_a_bad_call():
    result = validate("causal_atention")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "did you mean 'causal_attention'" in result.stderr
