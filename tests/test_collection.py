"""No test is left out in silence, whatever its file or its folder is called."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
DEFINES_A_TEST = re.compile(r"^(def test|class Test)", re.MULTILINE)


def uncollected(root):
    listing = subprocess.run(
        [sys.executable, "-m", "pytest", "--collect-only", "-qq", "-p", "no:cacheprovider"],
        cwd=root,
        capture_output=True,
        text=True,
    )
    assert listing.returncode == 0, listing.stdout + listing.stderr
    collected = {root / line.rpartition(":")[0] for line in listing.stdout.splitlines()}
    files = (root / "tests").rglob("*.py")
    written = {
        path for path in files if path.match("test_*") or DEFINES_A_TEST.search(path.read_text())
    }
    return sorted(str(path.relative_to(root)) for path in written - collected)


def test_every_file_of_tests_is_collected():
    assert uncollected(ROOT) == []


def test_a_skipped_folder_and_a_misnamed_file_are_noticed(tmp_path):
    (tmp_path / "tests/build").mkdir(parents=True)
    for name in ("test_seen.py", "build/test_hidden.py", "misnamed.py"):
        (tmp_path / "tests" / name).write_text("def test_it():\n    assert 1\n")
    assert uncollected(tmp_path) == ["tests/build/test_hidden.py", "tests/misnamed.py"]
