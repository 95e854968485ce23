from concurrent.futures import ThreadPoolExecutor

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
