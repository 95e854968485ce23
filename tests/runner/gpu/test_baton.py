import os
import threading
from itertools import count

import pytest

from judge.runner.gpu.baton import Baton, Phase, baton_file


@pytest.fixture
def fd():
    fd = baton_file()
    yield fd
    os.close(fd)


def test_each_side_sees_the_others_step(fd):
    judge, child, seen = Baton(fd), Baton(fd), []

    def serve():
        child.wait(Phase.GO)
        seen.append("started")
        child.set(Phase.DONE)

    threading.Thread(target=serve, daemon=True).start()
    seen.append("inputs written")
    judge.set(Phase.GO)
    judge.wait(Phase.DONE)
    assert seen == ["inputs written", "started"]


def test_a_wait_ends_with_its_patience(fd):
    asked = count()
    Baton(fd).wait(Phase.DONE, lambda: next(asked) < 5)
    assert next(asked) == 6


@pytest.mark.parametrize("size", [0, 2**30])
def test_a_child_cannot_resize_it(fd, size):
    with pytest.raises(PermissionError):
        os.ftruncate(fd, size)
