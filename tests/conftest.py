import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

# Tests run in parallel processes, so each keeps torch to one thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell's background job ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a server or a browser."""
    return len(os.sched_getaffinity(0)) + 1


def pytest_collection_modifyitems(items):
    # The longest go first, so that no core is idle at the end.
    items.sort(key=lambda item: item.path.name != "test_submissions.py")
    marked = [item for item in items if item.get_closest_marker("gpu")]
    if marked:
        from judge.runner.cards import card_count

        if card_count() == 0:
            for item in marked:
                item.add_marker(pytest.mark.skip(reason="needs a GPU"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not os.environ.get("ALL_TESTS"):
        pytest.skip("long: `make test-all` runs it")
    for need in (need for marker in item.iter_markers("gpu") for need in marker.args):
        from judge.runner.cards import find_card
        from judge.validation.expectations import lack

        if reason := lack(need, find_card(0).target, item.name):
            pytest.skip(reason)
    for marker in item.iter_markers("needs"):
        if not shutil.which(program := marker.args[0]):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}")
