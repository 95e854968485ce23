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

from judge.cli import cli
from judge.forms.cuda import toolchain

ROOT = Path(__file__).parents[2]
CAUSAL = ROOT / "submissions/causal_attention"
SCRIPT = [sys.executable, str(ROOT / "scripts/run_challenge.py"), "causal_attention"]


def judge(*words):
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "No such file"),
        (b" \r\n", "is empty"),
        (b"\x7fELF\0\0", "binary file"),
        ("int x;".encode("utf-16"), "UTF-16"),
        (b"/" * (2**20 + 1), "limit of 1 MiB"),
    ],
    ids=["missing", "empty", "binary", "utf-16", "oversized"],
)
def test_a_bad_file_is_one_message(tmp_path, content, expected):
    file = tmp_path / "mine\x1b[31m.cu"
    if content:
        file.write_bytes(content)
    result = judge("run", "causal_attention", file, "--json")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert expected in result.stderr and "\x1b" not in result.stderr


def test_an_unknown_challenge_gets_the_nearest():
    result = judge("run", "causal_atention", CAUSAL / "accepted/1_naive.cu")
    assert result.exit_code == 2 and "did you mean 'causal_attention'?" in result.stderr


def test_no_gpu_is_no_decision(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    file = CAUSAL / "accepted/1_naive.cu"
    result = judge("run", "causal_attention", file, "--device", "gpu", "--json")
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (3, "judge_error")
    result = judge("bench", "causal_attention", file)
    assert result.exit_code == 3 and "no GPU was found" in result.stderr


def test_the_doctor_misses_triton(monkeypatch):
    monkeypatch.setattr("judge.cli.doctor.STARTERS", {})
    monkeypatch.setitem(sys.modules, "triton", None)
    result = judge("doctor")
    assert result.exit_code == 1 and "pip install triton" in result.output


def test_no_compiler_is_no_decision_and_the_doctor_has_the_fix(monkeypatch):
    assert judge("doctor").exit_code == 0
    monkeypatch.setattr(toolchain, "_toolkit_roots", list)
    toolchain.find_toolkit.cache_clear()
    result = judge("run", "causal_attention", CAUSAL / "accepted/1_naive.cu", "--device", "cpu")
    assert result.exit_code == 3 and "no CUDA 13 compiler" in result.stdout
    result = judge("doctor")
    assert result.exit_code == 1 and "pip install 'cuda-toolkit[" in result.stdout


def test_the_script_prints_one_document_and_writes_a_page(tmp_path):
    page, file = tmp_path / "report.html", CAUSAL / "wrong_answer/dropped_tail.cu"
    words = [file, "--json", "--seed", "7", "--html", page, "--case", "over_32"]
    done = subprocess.run([*SCRIPT, *words], capture_output=True)
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"], report["seed"]) == (1, "wrong_answer", 7)
    assert report["mismatch"]["where"] in page.read_text("utf-8")


def test_a_compile_error_does_not_wait_for_torch(tmp_path):
    (tmp_path / "torch.py").write_text("import time\ntime.sleep(3600)\n")
    done = subprocess.run(
        [*SCRIPT, CAUSAL / "compile_error/malformed_plan.cu"],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        timeout=120,
    )
    assert done.returncode == 1 and b"malformed_plan.cu:" in done.stdout


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "judge", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported and not imported & {"torch", "numpy", "flask", "sqlalchemy", "huey"}


@pytest.mark.long
def test_watch_regrades_on_save_and_ctrl_c_leaves_nothing(tmp_path):
    file, temporary = tmp_path / "mine.cu", tmp_path / "tmp"
    temporary.mkdir()
    file.write_text((CAUSAL / "accepted/1_naive.cu").read_text())
    with subprocess.Popen(
        [*SCRIPT, file, "--watch", "--json", "--case", "example"],
        env={**os.environ, "TMPDIR": str(temporary)},
        stdout=subprocess.PIPE,
    ) as watch:
        try:
            assert json.loads(watch.stdout.readline())["verdict"] == "provisional"
            file.write_text(file.read_text().replace("/ total", "* total"))
            assert json.loads(watch.stdout.readline())["verdict"] == "wrong_answer"
            file.write_text((CAUSAL / "time_limit/endless_kernel.cu").read_text())
            while not (children := psutil.Process(watch.pid).children(recursive=True)):
                time.sleep(0.01)
        finally:
            watch.send_signal(signal.SIGINT)
    assert watch.returncode == 130
    assert psutil.wait_procs(children, timeout=20)[1] == []
    assert list(temporary.iterdir()) == []


def test_a_pipe_without_a_writer_is_an_empty_file(tmp_path):
    os.mkfifo(tmp_path / "mine.cu")
    result = judge("run", "causal_attention", tmp_path / "mine.cu")
    assert result.exit_code == 2 and "is empty" in result.stderr


def test_what_a_challenge_prints_stays_out_of_the_document(tmp_path):
    shutil.copytree(ROOT / "challenges/causal_attention", tmp_path, dirs_exist_ok=True)
    with (tmp_path / "challenge.py").open("a") as definition:
        definition.write("print('loaded')\n")
    result = judge("run", tmp_path, CAUSAL / "accepted/1_naive.cu", "--json", "--case", "example")
    assert json.loads(result.stdout)["verdict"] == "provisional" and "loaded" in result.stderr


def test_a_broken_torch_is_no_decision(tmp_path):
    (tmp_path / "torch.py").write_text("raise OSError('libtorch.so is missing')\n")
    done = subprocess.run(
        [*SCRIPT, CAUSAL / "accepted/1_naive.cu", "--json", "--device", "cpu"],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
    )
    assert done.returncode == 3 and b"Traceback" not in done.stderr
    assert "libtorch.so is missing" in json.loads(done.stdout)["message"]


def test_output_that_cannot_be_written_is_never_a_rejection():
    def listing(output):
        command = [sys.executable, "-m", "judge", "list", "--json"]
        done = subprocess.run(command, cwd=ROOT, stdout=output, stderr=subprocess.PIPE, text=True)
        os.close(output)
        return done.returncode, done.stderr

    reader, writer = os.pipe()
    os.close(reader)
    assert listing(writer) == (141, "")
    full = os.open("/dev/full", os.O_WRONLY)
    assert listing(full) == (3, "judge: [Errno 28] No space left on device\n")


@pytest.mark.parametrize(
    ("words", "stream", "code"),
    [
        (["list"], "stdout", 141),
        (["run", "causal_attention", CAUSAL / "accepted/1_naive.cu"], "stderr", 141),
        (["run", "causal_attention", "missing.cu"], "stderr", 2),
    ],
)
def test_a_reader_that_has_left_is_never_a_rejection(words, stream, code):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "judge", *words], cwd=ROOT, **{stream: writer})
    os.close(writer)
    assert done.returncode == code


def test_a_full_disk_costs_the_page_and_the_dump_but_not_the_verdict(tmp_path):
    (tmp_path / "K.npy").symlink_to("/dev/full")
    words = ["run", "causal_attention", CAUSAL / "wrong_answer/zeros.cu", "--case=example"]
    result = judge(*words, "--json", "--html=/dev/full", "--dump", tmp_path)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["verdict"]) == (1, "wrong_answer")
    assert "cannot write /dev/full: No space left" in result.stderr
    assert "could not be written" in report["notes"][-1] and list(tmp_path.iterdir()) == []
    refused = judge(*words, "--dump=/dev/full/dump")
    assert refused.exit_code == 2 and "is not a folder" in refused.stderr
