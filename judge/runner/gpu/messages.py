"""What the judge and its child say to each other: JSON packets on a socket of their own.

A reply holds no verdict. Whatever a submission forges there, it can only accuse itself.
"""

import dataclasses
import json
import math
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

MAX_PACKET = 2**17
MAX_DESCRIPTORS = 4


class Mode(StrEnum):
    POISONED = "poisoned"
    ZEROED = "zeroed"
    TIMED = "timed"


class Fault(StrEnum):
    NONE = "none"
    LOAD = "load"
    LAUNCH = "launch"
    """Refused by the driver; the context is still good."""
    DEVICE = "device"
    """A kernel faulted, and the context is lost."""
    GUARD = "guard"
    OVER_LIMIT = "over_limit"
    CARD_FULL = "card_full"


@dataclass(frozen=True)
class Reply:
    ticket: int = 0
    fault: Fault = Fault.NONE
    status: int = 0
    """CUDA's error code."""
    detail: str = ""
    milliseconds: float = 0.0
    peak_bytes: int = 0

    def encode(self) -> bytes:
        return json.dumps(dataclasses.asdict(self)).encode()

    @classmethod
    def decode(cls, packet: bytes) -> "Reply":
        """Raises ValueError for anything but a well-formed reply."""
        try:
            fields = json.loads(packet)
            reply = cls(
                int(fields["ticket"]),
                Fault(fields["fault"]),
                int(fields["status"]),
                str(fields["detail"]).encode(errors="replace").decode()[:1000],
                float(fields["milliseconds"]),
                int(fields["peak_bytes"]),
            )
        except (KeyError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(error) from None
        if not (0 <= reply.milliseconds < math.inf and 0 <= reply.peak_bytes < 2**64):
            raise ValueError("a figure is out of range")
        return reply


class RequestFailed(Exception):
    """Ends a request in the child, with the fault to report."""

    def __init__(self, fault: Fault, detail: str, status: int = 0) -> None:
        super().__init__(detail)
        self.reply = Reply(fault=fault, status=status, detail=detail)


def send_request(channel: socket.socket, request: dict[str, Any], fds: Sequence[int]) -> None:
    socket.send_fds(channel, [json.dumps(request).encode()], fds, socket.MSG_NOSIGNAL)


def receive_request(channel: socket.socket) -> tuple[dict[str, Any], list[int]] | None:
    packet, fds, _, _ = socket.recv_fds(channel, MAX_PACKET, MAX_DESCRIPTORS)
    return (json.loads(packet), fds) if packet else None
