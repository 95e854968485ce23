import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from judge.batch.jobs import find_jobs
from judge.batch.results import open_results
from judge.cli import cli
from judge.errors import BadInput

NAIVE = Path(__file__).parents[2] / "submissions/causal_attention/accepted/1_naive.cu"


def test_a_batch_goes_on_after_a_kill(tmp_path):
    folder, out = tmp_path / "course", tmp_path / "results.jsonl"
    sources = {"ada": NAIVE.read_text(), "bo": "/* judge\n*/", "cy": "", "di": "/* judge\n\n*/"}
    for name, source in sources.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "causal_attention.cu").write_text(source)

    def batch():
        result = CliRunner().invoke(cli, ["batch", str(folder), "--out", str(out), "--json"])
        lines = [json.loads(line) for line in out.read_text().splitlines()]
        assert len(lines) == len(sources)
        return result.exit_code, json.loads(result.stdout), {l["path"][:2]: l for l in lines}

    code, summary, first = batch()
    assert (code, summary["graded"], summary["verdicts"]["compile_error"]) == (3, 4, 2)
    assert first["ad"]["verdict"] in ("accepted", "provisional") and "empty" in first["cy"]["error"]

    kept = [json.dumps(first[name]) + "\n" for name in ("ad", "bo", "cy", "di")]
    out.write_text("".join(kept)[:-40])
    (folder / "cy/causal_attention.cu").write_text("/* judge\n*/ // late")
    (folder / "bo/causal_attention.cu").write_text("/* judge\n*/ // edited")
    code, summary, second = batch()
    assert (code, summary["graded"], second["ad"]) == (0, 3, first["ad"])
    assert second["bo"]["source_hash"] != first["bo"]["source_hash"]
    assert batch()[1]["graded"] == 0


@pytest.mark.parametrize(
    "text",
    [
        "file,challenge\na b.cu,causal_attention\n",
        '\ufeff\r\nStudent, Challenge , FILE\r\nAda, Causal-Attention, "a b.cu"\r\n,,\r\n',
    ],
)
def test_a_manifest_as_people_save_it(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    (job,) = find_jobs(tmp_path / "list.csv", None)
    assert (job.challenge.name, job.path) == ("causal_attention", tmp_path / "a b.cu")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file;challenge\na.cu;causal_attention\n", "comma-separated"),
        ("file\na.cu\n", ":2: it needs a file, and a challenge"),
        ("file,challenge\na.cu,causal\n", ":2: unknown challenge"),
        ("file\n", "names no .cu file"),
    ],
)
def test_a_bad_manifest(tmp_path, text, expected):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(BadInput, match=expected):
        find_jobs(tmp_path / "list.csv", None)


def test_another_file_is_never_overwritten(tmp_path):
    out = tmp_path / "notes.txt"
    out.write_text("my notes")
    with pytest.raises(BadInput, match="not a batch's result"), open_results(out, []):
        pass
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my notes"]


def test_two_batches_cannot_share_a_file(tmp_path):
    out = tmp_path / "results.jsonl"
    with open_results(out, []), pytest.raises(BadInput, match="another batch"):
        open_results(out, []).__enter__()
