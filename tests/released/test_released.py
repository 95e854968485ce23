"""What commit decfad9 wrote, by `judge new`, `judge batch` and the measure command, still works.

The files beside this one are that output, unedited. tests/server has its data directory.
"""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner

from judge import Report
from judge.challenge.catalogue import challenge_hash
from judge.cli import cli
from judge.present.report_page import report_document

HERE = Path(__file__).parent
OLD_LINES = (HERE / "results.jsonl").read_text().splitlines()


@pytest.fixture
def judge(tmp_path, monkeypatch):
    shutil.copytree(HERE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def judge(*words):
        result = CliRunner().invoke(cli, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return judge


def test_its_challenge_is_valid_with_its_submissions_and_statement(judge):
    (validation,) = json.loads(judge("validate", "./layer_norm", "--json"))["challenges"]
    assert validation["valid"] and len(validation["submissions"]) >= 4
    assert "median tolerance" in judge("show", "./layer_norm")


@pytest.mark.parametrize("line", OLD_LINES, ids=lambda line: json.loads(line)["verdict"])
def test_its_reports_open_whole(line):
    def within(old, new):
        if isinstance(old, dict):
            return all(within(value, new[key]) for key, value in old.items())
        if isinstance(old, list):
            return all(within(*pair) for pair in zip(old, new, strict=True))
        return old == new

    old = {k: value for k, value in json.loads(line).items() if k not in ("path", "folder")}
    report = msgspec.json.decode(line, type=Report)
    assert within(old, json.loads(report.to_json()))
    assert report.file in report_document(report)


def test_its_batch_goes_on_and_only_the_out_of_date_line_is_replaced(judge, tmp_path):
    shutil.rmtree("layer_norm/submissions/accepted")
    judge(
        "batch", "layer_norm/submissions", "--challenge", "./layer_norm", "--out", "results.jsonl"
    )
    kept, renewed = (tmp_path / "results.jsonl").read_text().splitlines()
    assert kept in OLD_LINES and json.loads(kept)["verdict"] == "provisional"
    assert json.loads(renewed)["verdict"] == "wrong_answer"
    assert json.loads(renewed)["challenge_hash"] == challenge_hash(tmp_path / "layer_norm")
