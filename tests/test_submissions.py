"""Every challenge is valid, and every file in submissions/ gets its verdict.

Without a GPU this is the part that the CPU can do; with one, all of it.
"""

import os

import pytest

from judge.challenge.catalogue import challenge_names, locate
from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session
from judge.records.report import Status
from judge.records.verdict import Verdict
from judge.validation import pipeline
from judge.validation.checks.submissions import submission_files
from judge.validation.expectations import expected_verdicts

SAMPLED = {
    "causal_attention": (["triton_1_plain.py", "triton_2_tuned.py"], "over_256"),
    "attention_with_sinks": (["triton_1_plain.py", "triton_2_tuned.py"], "over_256"),
    "grouped_query_attention": (["triton_1_plain.py", "triton_2_tuned.py"], "groups_of_three"),
    "distance_bias_attention": (["triton_fused.py"], "over_256"),
    "paged_attention": (["triton_plain.py"], "ragged"),
    "top_k": (["triton_plain.py"], "one_lane"),
}
"""Accepted files that each take Triton's interpreter up to half a minute. Without a GPU they are
compiled and run on this one case, unless ALL_TESTS is set."""


def spare_drawn_cases(session, paths, monkeypatch):
    """They are most of an emulated pass. Of the files that may pass, only the first gets them."""
    passing = [path for path in paths if Verdict.PROVISIONAL in expected_verdicts(path, False)]
    spared, grade = {Submission.read(path) for path in passing[1:]}, session.grade

    def grade_sparingly(challenge, submission, options):
        with monkeypatch.context() as patch:
            if submission in spared:
                patch.setattr("judge.grading.pipeline.check_drawn_cases", lambda grading: None)
            return grade(challenge, submission, options)

    monkeypatch.setattr(session, "grade", grade_sparingly)


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("name", challenge_names())
def test_the_challenge_and_its_submissions(name, monkeypatch):
    paths = submission_files(locate(name))
    with Session(warm=True) as session:
        if session.device.emulated and not os.environ.get("ALL_TESTS"):
            slow, case = SAMPLED.get(name, ([], None))
            for path in [path for path in paths if path.name in slow]:
                report = session.grade(name, Submission.read(path), Options(0, case))
                assert report.verdict.passed, f"{path.name}: {report.message}"
                assert [result.status for result in report.cases] == [Status.PASSED]
                paths.remove(path)
            monkeypatch.setattr(pipeline, "submission_files", lambda directory: paths)
            spare_drawn_cases(session, paths, monkeypatch)
        validation = pipeline.validate(locate(name), session)
    assert [finding.message for finding in validation.findings] == []
    files = {f"{path.parent.name}/{path.name}" for path in paths}
    unfit = {skipped.check for skipped in validation.skipped if "it needs" in skipped.reason}
    assert files <= unfit | {graded.file for graded in validation.submissions}
    assert len({file.partition("/")[0] for file in files} | {"accepted"}) > 1
    assert any(file.startswith("accepted/") for file in files)
