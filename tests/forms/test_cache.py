import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from judge.forms import cache
from judge.forms.cache import cached
from judge.records.errors import JudgeError


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_CACHE", str(tmp_path))
    return tmp_path


def test_one_build_serves_all_who_ask():
    made = []

    def make(directory):
        made.append(directory)
        (directory / "file").write_text("built")

    with ThreadPoolExecutor(8) as pool:
        entries = set(pool.map(lambda _: cached(["a", "b"], make), range(64)))
    assert len(made) == len(entries) == 1
    assert (entries.pop() / "file").read_text() == "built"
    cached(["ab", ""], make)
    assert len(made) == 2


def test_a_failure_leaves_nothing(root):
    def make(directory):
        (directory / "half").touch()
        raise OSError(28, "No space left on device")

    with pytest.raises(JudgeError, match="No space left"):
        cached(["a"], make)
    assert list(root.iterdir()) == []


def test_abandoned_and_old_builds_are_dropped(root, monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 10)
    monkeypatch.setattr(cache, "_IN_USE_SECONDS", 0)
    (root / "killed.partial").mkdir()
    (root / "killed.partial" / "half").touch()
    (root / "someone else's").touch()
    entries = [cached([str(n)], lambda _: None) for n in range(30)]
    assert entries[-1].is_dir() and not entries[0].exists()
    assert len(list(root.iterdir())) <= 11
    assert (root / "someone else's").exists() and not (root / "killed.partial").exists()


def test_builders_of_many_keys_never_trip_over_each_other():
    with ThreadPoolExecutor(8) as pool:
        entries = pool.map(lambda n: cached([str(n // 8)], lambda _: None), range(2400))
        assert len(set(entries)) == 300


def overwrite(path):
    """Keeps the size and the time of change, as a failing disk would."""
    before = path.stat()
    path.write_bytes(b"\0" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGE = {
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "overwritten": overwrite,
    "missing": Path.unlink,
}


@pytest.mark.parametrize("name", ["small", "folder/large", ".seal"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_built_again_once(name, damage):
    contents, made = {"small": b"built", "folder/large": b"built" * 2**18}, []

    def make(directory):
        made.append(directory)
        (directory / "folder").mkdir()
        for file, data in contents.items():
            (directory / file).write_bytes(data)

    def read(_):
        return {file: (cached(["a"], make) / file).read_bytes() for file in contents}

    assert read(0) == contents
    time.sleep(0.02)  # A tick of the file system's clock.
    DAMAGE[damage](cached(["a"], make) / name)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(4))) == [contents] * 4
    assert len(made) == 2


def test_an_entry_that_is_no_folder_or_no_longer_runs_is_built_again():
    def make(directory):
        (directory / "program").touch(0o700)

    entry = cached(["a"], make)
    (entry / "program").chmod(0o600)
    assert os.access(cached(["a"], make) / "program", os.X_OK)
    shutil.rmtree(entry)
    entry.touch()
    assert (cached(["a"], make) / "program").exists()
