"""A slice of `make operations`: torch's own samples of the operations that have been wrong."""

import pytest

from benchmarks.operations import examine

NAMES = """
    arange linspace cumsum addmv sort topk equal cov tensor_split log_softmax logit acos fft.irfft
    linalg.cholesky nn.functional.hardtanh nn.functional.group_norm nn.functional.batch_norm
    nn.functional.embedding nn.functional.interpolate.linear nn.functional.pad.constant
"""


@pytest.mark.long
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES.split())
def test_torchs_samples(name):
    findings = examine(name, "cpu", most=5)
    assert findings.checked
    assert findings.faults == []
