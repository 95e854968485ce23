"""The audit of a problem in KernelBench's format."""

import json

import pytest
from click.testing import CliRunner

from judge.cli import cli
from tests.problems import write_problem

DEVICES = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]
TWO = {"parameters": "x, y", "inputs": "torch.rand(5, 9), torch.rand(5, 9)"}
PROBLEMS = {
    "sound": ("return x * y", TWO, []),
    "constant": (
        "return (z := x.amax(1, keepdim=True)) - z.mean(1, keepdim=True)",
        {},
        [("constant_answer", "the same whatever its inputs")],
    ),
    "unused": ("return 2 * x", TWO, [("unused_input", "'y'")]),
    "rectifier": (
        "return x.relu()",
        {},
        [("trivial_answer", "a copy of 'x'; the judge does not, in case 'drawn_signed'")],
    ),
    "tiny": (
        "return x * 1e-5",
        {},
        [
            ("trivial_answer", "passes zeros; the judge does not, in case 'performance'"),
            ("trivial_answer", "passes the answer for other inputs; the judge does not"),
        ],
    ),
    "nan": ("return (-x).sqrt()", {}, [("bad_reference", "NaN")]),
    "stateful": (
        "self.calls += 1\nreturn x + self.calls",
        {"weights": "self.calls = 0"},
        [("not_repeatable", "called again")],
    ),
}


def validate(*arguments):
    result = CliRunner().invoke(cli, ["validate", *map(str, arguments), "--json"])
    return result.exit_code, json.loads(result.stdout)["challenges"]


@pytest.mark.parametrize("device", DEVICES)
def test_each_fault_of_a_problem_is_found(tmp_path, device):
    for name, (forward, parts, _) in PROBLEMS.items():
        write_problem(tmp_path / "level1" / f"{name}.py", forward, **parts)
    code, audits = validate("--challenges", tmp_path, "--no-submissions", "--device", device)
    assert (code, len(audits)) == (1, len(PROBLEMS))
    for audit in audits:
        wanted, found = PROBLEMS[audit["name"]][2], audit["findings"]
        assert [f["kind"] for f in found] == [kind for kind, _ in wanted], audit
        assert all(said in f["message"] for f, (_, said) in zip(found, wanted, strict=True)), found


def test_a_sound_problem_passes_its_own_model_and_not_its_starters(tmp_path):
    code, (audit,) = validate(write_problem(tmp_path / "p.py", "return 2 * x"), "--device", "cpu")
    assert (code, len(audit["submissions"])) == (0, 3), audit
