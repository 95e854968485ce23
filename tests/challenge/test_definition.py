import shutil
import sys

import pytest

from judge.challenge.catalogue import CATALOGUE, load_challenge

DEFINITION = """\
from SIBLING import way as reference_impl
generate_example_test = generate_functional_test = generate_performance_test = list
"""


def write_challenge(directory, sibling, answer):
    directory.mkdir(exist_ok=True)
    shutil.copy(CATALOGUE / "causal_attention/challenge.yaml", directory)
    (directory / "challenge.py").write_text(DEFINITION.replace("SIBLING", sibling))
    (directory / f"{sibling}.py").write_text(f"def way():\n    return {answer}\n")
    return directory


@pytest.mark.parametrize("sibling", ["ways", "reference"])
def test_each_load_has_its_own_sibling_modules(tmp_path, sibling):
    load_challenge("causal_attention")
    shared = sys.modules["reference"]
    for name, answer in [("one", 1), ("other", 2), ("one", 1000)]:
        directory = write_challenge(tmp_path / name, sibling, answer)
        assert load_challenge(directory).reference_impl() == answer
    assert sys.modules["reference"] is shared
