from pathlib import Path

import pytest

from judge.records.precision import Precision
from judge.records.report import Report
from judge.records.verdict import Verdict
from judge.validation.checks.submissions import check_verdict
from judge.validation.records import Finding, Skipped

RIGHT = """\
/* judge
launches:
  - {kernel: multiply, grid: [M], block: [1], args: [A, x, y, N]}
*/
__global__ void multiply(const float* A, const float* x, float* y, int N) {
    float sum = 0;
    for (int j = 0; j < N; ++j) sum += A[blockIdx.x * N + j] * x[j];
    y[blockIdx.x] = sum;
}
"""


def test_each_file_must_get_its_folders_verdict(draft):
    draft.add(RIGHT, "submissions/accepted/right.cu")
    draft.add(RIGHT, "submissions/wrong_answer/misfiled.cu")
    draft.add(f"// cpu: accepted (only a card shows it)\n{RIGHT}", "submissions/race/excused.cu")
    draft.add(RIGHT, "submissions/acepted/misspelt.cu")
    validation = draft.validate(with_submissions=True)
    misspelt, misfiled = validation.findings
    assert "did you mean 'accepted'" in misspelt.message
    assert "wrong_answer/misfiled.cu must get wrong_answer, but got provisional" in misfiled.message
    assert [entry.check for entry in validation.skipped] == ["race/excused.cu"]
    assert len(validation.submissions) == 3 + 4  # With the starters.


@pytest.mark.parametrize(
    ("needed", "kind"), [(Precision.TF32, Skipped), (Precision.FLOAT32, Finding)]
)
def test_a_precision_excuses_only_a_wrong_file_that_needs_it(needed, kind):
    facts = {"challenge": "c", "verdict": Verdict.ACCEPTED, "message": "", "device": "", "seed": 0}
    report = Report(**facts, precision=Precision.TF32, precision_needed=needed)
    _, record = check_verdict(Path("wrong_answer/a.cu"), {Verdict.WRONG_ANSWER}, report)
    assert isinstance(record, kind)


def test_a_file_that_needs_another_card_is_listed_as_skipped(draft):
    draft.add("// needs: sm_100\nnot for this compiler", "submissions/accepted/later.cu")
    validation = draft.validate(with_submissions=True)
    (skipped,) = (entry for entry in validation.skipped if entry.check == "accepted/later.cu")
    assert validation.valid and "needs sm_100 or later" in skipped.reason
