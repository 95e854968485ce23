"""A challenge's version follows what its results depend on, and nothing else."""

import shutil

import pytest

from judge.challenge import DATA_ROOT, catalogue, formats
from judge.challenge.catalogue import CATALOGUE, challenge_hash, load_challenge

GENERATORS = "\ngenerate_example_test = generate_functional_test = generate_performance_test = list"
HERE = "import sys, runpy, importlib\nfrom pathlib import Path\nhere = Path(__file__).parent\n"
WAY = "def way():\n    return 1\n"

# How challenge.py gets its reference_impl, and the files that it takes. The first holds the 1.
LAYOUTS = {
    "sibling": ("from ways import way", {"task/ways.py": WAY}),
    "package": ("from lib import way", {"task/lib/__init__.py": WAY}),
    "namespace": ("from lib import deep\nway = deep.way", {"task/lib/deep.py": WAY}),
    "relative": (
        "from lib.a.b import way",
        {"task/lib/c.py": WAY, "task/lib/a/b.py": "from ..c import *"},
    ),
    "in a function": (
        "def get():\n  import ways\n  return ways.way\nway = get()",
        {"task/ways.py": WAY},
    ),
    "by name": (f"{HERE}way = importlib.import_module('wa' + 'ys').way", {"task/ways.py": WAY}),
    "above": (f"{HERE}sys.path.append(str(here.parent))\nfrom ways import way", {"ways.py": WAY}),
    "beside": (
        f"{HERE}sys.path.insert(0, str(here.parent / 'common'))\nfrom ways import way",
        {"common/ways.py": WAY},
    ),
    "by path": (f"{HERE}way = runpy.run_path(here / '../w.py')['way']", {"w.py": WAY}),
    "data": (f"{HERE}way = lambda: int((here / 'table.txt').read_text())", {"task/table.txt": "1"}),
}


def write(root, definition, files):
    files = {**files, "task/challenge.py": f"{definition}\nreference_impl = way{GENERATORS}"}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    shutil.copy(CATALOGUE / "causal_attention/challenge.yaml", root / "task")
    return root / "task"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edit_to_what_it_imports_changes_the_version_and_the_next_load(tmp_path, layout):
    definition, files = LAYOUTS[layout]
    directory = write(tmp_path / "one", definition, files)
    before = challenge_hash(directory)
    assert load_challenge(directory).reference_impl() == 1
    assert challenge_hash(write(tmp_path / "moved", definition, files)) == before

    edited = tmp_path / "one" / next(iter(files))
    edited.write_text(edited.read_text().replace("1", "2"))
    assert challenge_hash(directory) != before
    assert load_challenge(directory).reference_impl() == 2


def test_a_module_on_pythonpath_counts(tmp_path, monkeypatch):
    directory = write(tmp_path, "from course import way", {"elsewhere/course.py": WAY})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "elsewhere"))
    before = challenge_hash(directory)
    (tmp_path / "elsewhere/course.py").write_text(WAY.replace("1", "2"))
    assert challenge_hash(directory) != before


def test_files_that_it_does_not_use_do_not_count(tmp_path):
    directory = write(tmp_path, *LAYOUTS["sibling"])
    before = challenge_hash(directory)
    (directory / ".#challenge.py").symlink_to("nowhere")
    (directory / "plot.py").write_text("import matplotlib")
    (directory / "ways.py").write_text(WAY, newline="\r\n")
    assert challenge_hash(directory) == before


def test_an_edit_in_the_shared_code_reaches_only_those_that_import_it(tmp_path, monkeypatch):
    shutil.copytree(DATA_ROOT / "reference", tmp_path / "reference")
    monkeypatch.setattr(formats, "DATA_ROOT", tmp_path)
    names = ("causal_attention", "decaying_causal_attention")
    before = [challenge_hash(CATALOGUE / name) for name in names]
    with (tmp_path / "reference/decay.py").open("a") as file:
        file.write("EDITED = True\n")
    after = [challenge_hash(CATALOGUE / name) for name in names]
    assert after[0] == before[0] and after[1] != before[1]


def test_the_budgets_version_counts(monkeypatch):
    before = challenge_hash(CATALOGUE / "causal_attention")
    monkeypatch.setattr(catalogue, "BUDGET_VERSION", catalogue.BUDGET_VERSION + 1)
    assert challenge_hash(CATALOGUE / "causal_attention") != before
