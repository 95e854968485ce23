import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from judge.batch.challenges import Challenges
from judge.batch.jobs import find_jobs
from judge.batch.results import open_results, result_line
from judge.challenge.catalogue import challenge_hash
from judge.cli import cli
from judge.records.errors import BadInput
from judge.runner.cpu.device import CpuDevice

NAIVE = Path(__file__).parents[2] / "submissions/causal_attention/accepted/1_naive.cu"
CAUSAL = Challenges(["causal_attention"])


@pytest.mark.long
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


def test_another_file_is_never_overwritten(tmp_path):
    out = tmp_path / "notes.txt"
    out.write_text("my notes")
    with pytest.raises(BadInput, match="not a batch's result"), open_results(out, tmp_path, []):
        pass
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my notes"]


def test_two_batches_cannot_share_a_file(tmp_path):
    out = tmp_path / "results.jsonl"
    with open_results(out, tmp_path, []), pytest.raises(BadInput, match="another batch"):
        open_results(out, tmp_path, []).__enter__()


@pytest.mark.parametrize(
    ("conditions", "kept"),
    [
        ({}, True),
        ({"seed": 7}, True),
        ({"seed": 8}, False),
        ({"on_gpu": True}, False),
        ({"precision": "tf32"}, False),
    ],
)
def test_a_result_holds_only_for_its_device_seed_and_precision(tmp_path, conditions, kept):
    (tmp_path / "a.cu").write_text("int x;")
    (job,) = find_jobs(tmp_path, CAUSAL)
    hashes = {
        "source_hash": job.read().hash,
        "challenge_hash": challenge_hash(job.challenge),
    }
    line = result_line(job, {"verdict": "provisional", "device": CpuDevice.name, "seed": 7})
    out = tmp_path / "results.jsonl"
    out.write_text(json.dumps(line | hashes | {"folder": "."}) + "\n")
    out.chmod(0o600)
    with open_results(out, tmp_path, [job], **conditions) as results:
        assert (job in results.verdicts) == kept
    assert (bool(out.read_text()), out.stat().st_mode & 0o777) == (kept, 0o600)


def test_results_do_not_go_to_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (
        pytest.raises(BadInput, match="not a regular file"),
        open_results(tmp_path / "pipe", tmp_path, []),
    ):
        pass


def test_hidden_files_are_not_graded(tmp_path):
    (tmp_path / ".ipynb_checkpoints").mkdir()
    for name in ("a.cu", "._a.cu", ".ipynb_checkpoints/a.cu"):
        (tmp_path / name).touch()
    assert [job.label for job in find_jobs(tmp_path, CAUSAL)] == ["a.cu"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_busy_worker_ends_with_its_batch(tmp_path, number):
    shutil.copy(NAIVE, tmp_path)
    stuck = tmp_path / "stuck"
    (tmp_path / "torch.py").write_text(
        f"import signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        f"open({str(stuck)!r}, 'w').close()\ntime.sleep(300)\n"
    )
    words = [tmp_path, "--challenge=causal_attention", "--device=cpu", "--out", tmp_path / "out"]
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-m", "judge", "batch", *words]
    with subprocess.Popen(command, env=env, cwd=NAIVE.parents[3]) as batch:
        while not stuck.exists():
            assert batch.poll() is None
            time.sleep(0.05)
        children = psutil.Process(batch.pid).children()
        batch.send_signal(number)
        batch.wait(60)
    left = psutil.wait_procs(children, timeout=3)[1]
    assert children and [child for child in left if child.status() != "zombie"] == []


def test_another_folders_file_of_the_same_name_keeps_its_line(tmp_path):
    def batch(root, week):
        words = [root / week, "--challenge=causal_attention", "--device=cpu", "--json"]
        result = CliRunner().invoke(cli, ["batch", *map(str, words), f"--out={root / 'out'}"])
        return json.loads(result.stdout)["graded"]

    course = tmp_path / "course"
    for week in ("week3", "week4"):
        (course / week).mkdir(parents=True)
        (course / week / "ada.cu").write_text(f"/* judge\n*/ // {week}")
        assert batch(course, week) == 1
    moved = course.rename(tmp_path / "moved")
    assert batch(moved, "week3") == 0
    lines = map(json.loads, (moved / "out").read_text().splitlines())
    assert [(l["folder"], l["path"]) for l in lines] == [("week3", "ada.cu"), ("week4", "ada.cu")]


def test_linked_folders_are_searched_but_not_in_circles(tmp_path):
    for name in ("course", "elsewhere"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.cu").touch()
    (tmp_path / "course/bo").symlink_to("../elsewhere")
    (tmp_path / "elsewhere/back").symlink_to("../course")
    (tmp_path / "elsewhere/up").symlink_to("..")
    jobs = find_jobs(tmp_path / "course", CAUSAL)
    assert [job.label for job in jobs] == ["a.cu", "bo/a.cu"]


def test_an_unreadable_folder_is_not_passed_over(tmp_path, monkeypatch):
    (tmp_path / "bo").mkdir()
    (tmp_path / "a.cu").touch()

    def iterdir(folder, real=Path.iterdir):  # Root can read any folder.
        if folder.name == "bo":
            raise PermissionError(13, "Permission denied")
        return real(folder)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    with pytest.raises(BadInput, match="bo: Permission denied"):
        find_jobs(tmp_path, CAUSAL)


def test_from_an_export_to_a_gradebook_and_reports(tmp_path, monkeypatch, pack):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(cli, ["new", "layer_norm"]).exit_code == 0
    right = Path("layer_norm/submissions/accepted/warp_per_row.cu").read_text()
    plan = right[right.index("/* judge") : right.index("*/") + 2]
    own = {"hw/main.cu": f'{plan}\n#include "rows.cuh"', "hw/rows.cuh": right.replace(plan, "")}
    export = {
        "Zoë Ødegård_11_assignsubmission_file_/hw1.zip": pack(own),
        "Bo Li_12_assignsubmission_file_/norm.cu.txt": f'{plan}\n#include "rows.cuh"',
        "Cy Ng_13_assignsubmission_file_/hw1.zip": b"Rar!",
    }
    Path("export.zip").write_bytes(pack(export))
    words = "batch export.zip --challenge ./layer_norm --out out --gradebook g.csv --reports back"
    for graded in (3, 1):
        result = CliRunner().invoke(cli, [*words.split(), "--device=cpu", "--json"])
        assert (result.exit_code, json.loads(result.stdout)["graded"]) == (3, graded)
        with Path("g.csv").open(encoding="utf-8-sig", newline="") as file:
            _, bo, cy, zoe = csv.reader(file)
        assert (bo[:3], cy[:2]) == (["Bo Li", "compile_error", "0"], ["Cy Ng", "error"])
        assert zoe[:2] == ["Zoë Ødegård", "provisional"] and 0 < int(zoe[2]) < int(zoe[3])
    assert "rows.cuh" in Path("back/Bo Li/layer_norm.html").read_text("utf-8")
    assert "RAR" in Path("back/Cy Ng/not_graded.txt").read_text("utf-8")
