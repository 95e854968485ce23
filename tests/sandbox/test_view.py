import os
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from judge.sandbox.warden.orders import Orders
from judge.sandbox.warden.view import HIDE, READ, View

DIRECTORIES = ["a", "a/a", "a/b", "a/a/a", "ab", "b", "b/a"]
LINKS = {"l": "a/a", "a/up": "..", "b/l": "../l/a", "loop": "loop"}
paths = st.lists(st.sampled_from(["a", "b", "ab", "l", "up", "loop", "."]), min_size=1, max_size=3)


@settings(max_examples=60)
@given(st.lists(paths, max_size=5), st.lists(paths, max_size=3))
def test_the_nearest_named_path_decides(readable, hidden):
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        for directory in (*DIRECTORIES, "work"):
            (root / directory).mkdir()
        for link, target in LINKS.items():
            (root / link).symlink_to(target)
        readable, hidden = ([str(root.joinpath(*p)) for p in group] for group in (readable, hidden))
        work = str(root / "work")
        view = View(
            Orders(
                readable=readable, hidden=hidden, devices=[], workdir=work, workdir_as_named=work
            )
        )
        named = {
            os.path.realpath(path): kind
            for kind, group in ((READ, readable), (HIDE, hidden))
            for path in group
            if Path(path).exists()
        }
        for directory in DIRECTORIES:
            upwards = [str(path) for path in (root / directory, *(root / directory).parents)]
            expected = next((named[path] for path in upwards if path in named), HIDE)
            assert next((view.rules[p] for p in upwards if p in view.rules), HIDE) == expected
