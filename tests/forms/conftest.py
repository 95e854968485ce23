import pytest

from judge.challenge.catalogue import load_manifest
from judge.forms.form import Build
from judge.forms.submission import Submission
from judge.forms.table import compile_submission


@pytest.fixture
def manifest():
    return load_manifest("causal_attention")


@pytest.fixture
def build(manifest):
    def build(source, scalar_sets=({"M": 100, "d": 50},), name="mine.cu"):
        data = source if isinstance(source, bytes) else source.encode()
        return compile_submission(Build(Submission.from_bytes(data, name), manifest, scalar_sets))

    return build
