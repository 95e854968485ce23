"""Installed away from the checkout, the judge grades and finds its challenges."""

import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from judge.challenge.catalogue import challenge_names

ROOT = Path(__file__).parents[1]
KERNEL = ROOT / "submissions/causal_attention/accepted/1_naive.cu"


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_judge_grades(source, tmp_path):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, cwd=ROOT)
        (package,) = tmp_path.glob("*.whl")
        tops = {name.partition("/")[0] for name in zipfile.ZipFile(package).namelist()}
        assert {top for top in tops if not top.endswith(".dist-info")} == {"judge"}
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")

    # A new environment that borrows this one's libraries, but not its link to the checkout.
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    (site,) = tmp_path.glob("env/lib/python*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    install = ("install", "--no-deps", "--no-build-isolation", "--ignore-installed", package)
    run(tmp_path / "env/bin/python", "-m", "pip", *install, cwd=tmp_path)
    assert (site / "judge/data/reference").is_dir()

    shutil.copy(KERNEL, tmp_path)
    judge = tmp_path / "env/bin/judge"
    listed = json.loads(run(judge, "list", "--json", cwd=tmp_path))
    assert [entry["name"] for entry in listed] == challenge_names()
    words = ("run", "causal_attention", KERNEL.name, "--case", "over_32", "--json")
    assert json.loads(run(judge, *words, cwd=tmp_path))["verdict"] == "provisional"
