import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from judge.challenge.catalogue import challenge_names
from judge.cli import cli


def judge(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("arguments", [["list"], ["start", "causal_attention"]])
def test_quick_commands_import_neither_torch_nor_numpy(arguments, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "judge", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported and not imported & {"torch", "numpy"}
    assert "causal_attention" in done.stdout


def test_list_as_json():
    assert [entry["name"] for entry in json.loads(judge("list", "--json").stdout)] == (
        challenge_names()
    )


def test_list_puts_each_challenge_under_its_topic_in_order():
    entries = sorted(json.loads(judge("list", "--json").stdout), key=lambda entry: entry["order"])
    groups = [group.splitlines() for group in judge("list").stdout.split("\n\n")]
    listed = [(topic, row.split()[0]) for topic, *rows in groups for row in rows]
    assert listed == [(entry["topic"], entry["name"]) for entry in entries]


@pytest.mark.parametrize(
    ("name", "form"), [("a.py", "triton"), ("A.PY", "triton"), ("a.cu", "plan"), ("a", "plan")]
)
def test_a_starter_is_in_the_language_of_its_files_name(tmp_path, name, form):
    assert judge("start", "vector_add", tmp_path / name).exit_code == 0
    assert (tmp_path / name).read_text() == judge("start", "vector_add", "-", "--form", form).stdout


def test_start_never_overwrites(tmp_path):
    file = tmp_path / "causal_attention.cu"
    assert judge("start", "Causal-Attention", tmp_path, "--form", "SOLVE").exit_code == 0
    assert file.read_text() == judge("start", "causal_attention", "-", "--form", "solve").stdout
    (tmp_path / "link.cu").symlink_to(tmp_path / "elsewhere")
    for taken in (file, tmp_path / "link.cu"):
        again = judge("start", "causal_attention", taken)
        assert again.exit_code == 2 and "exists already" in again.stderr
    assert 'extern "C" void solve' in file.read_text() and not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "casual_attention"], "did you mean 'causal_attention'"),
        (["start", "causal_attention", "no/such/folder.cu"], "cannot write"),
        (["start", "causal_attention", "x" * 300], "cannot write"),
        (["site", "file/site", "causal_attention"], "cannot write"),
    ],
)
def test_bad_input_is_one_message(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    result = judge(*arguments)
    assert result.exit_code == 2 and cause in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("name", challenge_names())
def test_show_has_a_formula_and_a_picture_and_no_markup(name):
    text = judge("show", name).stdout
    assert "median tolerance" in text
    assert "attention" not in name or ("∑" in text and "↓" in text)
    assert "\\" not in text and "</" not in text and "&amp;" not in text
    assert max(map(len, text.splitlines())) <= 80


def test_the_site_is_whole_and_needs_no_network(tmp_path, tags):
    assert judge("site", tmp_path).exit_code == 0
    pages = {path.stem: tags(path.read_text("utf-8")) for path in tmp_path.glob("*.html")}
    assert sorted(pages) == sorted(["index", *challenge_names()])
    for name, page in pages.items():
        assert name == "index" or "math" in dict(page)
        assert "attention" not in name or "svg" in dict(page)
        for tag, attributes in page:
            assert tag not in ("script", "style") and not {"style", "src"} & set(attributes)
            link = attributes.get("href", "#")
            assert link.startswith(("#", "data:")) or (tmp_path / link).is_file()


def test_a_broken_statement_writes_no_site(prefix_sums, tmp_path):
    result = judge("site", tmp_path / "site", prefix_sums("{% if %}").manifest.directory)
    assert result.exit_code == 2 and "challenge.html:1: " in result.stderr
    assert not (tmp_path / "site").exists()
