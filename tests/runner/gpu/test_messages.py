from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.records.errors import Skip
from judge.runner.gpu.messages import Fault, Reply
from judge.runner.gpu.tools import read_tool_output

REPLY = Reply(7, Fault.GUARD, 700, "text", 1.5, 9)
JUNK = st.sampled_from([b"NaN", b"-1", b"1e999", b"null", b"[]", b'"\\ud800"', b"9" * 5000])


@given(st.sampled_from([b"7,", b'"guard"', b"700", b'"text"', b"1.5", b"9}"]), JUNK)
def test_a_forged_reply_is_refused_or_harmless(field, junk):
    assert Reply.decode(REPLY.encode()) == REPLY
    with suppress(ValueError):
        reply = Reply.decode(
            REPLY.encode().replace(field, junk + field.lstrip(b'"0123456789.adegrtux'))
        )
        assert 0 <= reply.milliseconds < float("inf") and reply.peak_bytes >= 0
        assert reply.detail.encode().decode() == reply.detail


def test_a_tool_that_did_not_work_is_skipped():
    assert read_tool_output("memcheck", "========= ERROR SUMMARY: 3 errors").errors == 3
    with pytest.raises(Skip, match="ERR_NVGPUCTRPERM"):
        read_tool_output("profile", "==ERROR== ERR_NVGPUCTRPERM")
