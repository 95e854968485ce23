"""The judge's side of the socket, against a child that is played on the host."""

import select
import socket
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.challenge.signature import ElementType
from judge.forms.messages import (
    MAX_PACKET,
    Entry,
    Invoke,
    Launch,
    Mode,
    Request,
    ScalarArgument,
    TakeBaton,
)
from judge.records.errors import Skip, Stop
from judge.runner.gpu.process import Process
from judge.runner.gpu.tools import read_tool_output

FIELDS = {"fault": '"guard"', "status": "700", "detail": '"text"', "milliseconds": "1.5"}
JUNK = ["NaN", "-1", "1e999", "null", "[]", '"\\ud800"', "9" * 5000, "[" * 50_000]


def exchange(request, **fields):
    """The request as the child reads it, and what the judge makes of a reply with these fields."""
    process, seen = Process.__new__(Process), []
    process._channel, child = socket.socketpair(type=socket.SOCK_SEQPACKET)
    process._poller = select.poll()
    process._poller.register(process._channel, select.POLLIN)

    def answer(_):
        ticket, read = msgspec.msgpack.decode(child.recv(MAX_PACKET), type=tuple[int, Request])
        seen.append(read)
        pairs = {"ticket": ticket, **FIELDS, **fields}.items()
        child.send(("{" + ",".join(f'"{key}":{value}' for key, value in pairs) + "}").encode())

    with process._channel, child:
        reply = process.ask(request, 10, meanwhile=answer)
    return seen[0], reply


@given(st.floats(allow_nan=False) | st.integers(-(2**63), 2**64 - 1))
def test_a_request_arrives_whole(value):
    args = ("x", ScalarArgument(ElementType.FLOAT64, value))
    entries = (Entry("kernel", args, Launch("it", (1, 2, 3), (4, 5, 6), 7, True)),)
    request = Invoke("plain", Mode.TIMED, {"x": (512, 4)}, entries)
    read, reply = exchange(request)
    assert read == request and (reply.fault, reply.milliseconds) == ("guard", 1.5)


@pytest.mark.parametrize("field", [*FIELDS, "peak_bytes", "unknown"])
def test_a_forged_reply_is_refused_or_harmless(field):
    for junk in JUNK:
        with suppress(Stop):
            _, reply = exchange(TakeBaton(), **{field: junk})
            assert 0 <= reply.milliseconds < float("inf") and 0 <= reply.peak_bytes < 2**63
            assert reply.detail.encode().decode() == reply.detail


def test_a_reply_without_the_requests_ticket_is_refused():
    with pytest.raises(Stop, match="a descriptor that belongs to the judge") as refusal:
        exchange(TakeBaton(), ticket=7)
    assert refusal.value.verdict == "runtime_error"


def test_a_tool_that_did_not_work_is_skipped():
    assert read_tool_output("memcheck", "========= ERROR SUMMARY: 3 errors").errors == 3
    with pytest.raises(Skip, match="ERR_NVGPUCTRPERM"):
        read_tool_output("profile", "==ERROR== ERR_NVGPUCTRPERM")
