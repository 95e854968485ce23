"""Every challenge is valid, and every file in submissions/ gets its verdict.

Without a GPU this is the part that the CPU can do; with one, all of it.
"""

import pytest

from judge.challenge.catalogue import challenge_names, locate
from judge.grading.session import Session
from judge.validation.checks.submissions import submission_files
from judge.validation.pipeline import validate


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("name", challenge_names())
def test_the_challenge_and_its_submissions(name):
    with Session(warm=True) as session:
        validation = validate(locate(name), session)
    assert [finding.message for finding in validation.findings] == []
    files = {f"{path.parent.name}/{path.name}" for path in submission_files(locate(name))}
    unfit = {skipped.check for skipped in validation.skipped if "it needs" in skipped.reason}
    assert files <= unfit | {graded.file for graded in validation.submissions}
    assert len({file.partition("/")[0] for file in files} | {"accepted"}) > 1
    assert any(file.startswith("accepted/") for file in files)
