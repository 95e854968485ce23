"""Reads what the process of a Python submission replies, alike on both devices."""

from collections.abc import Sequence
from typing import TypedDict

from judge.challenge.call import Call
from judge.forms.messages import Fault, Layout, Reply
from judge.records.errors import Stop
from judge.records.report import KernelResources
from judge.records.verdict import Verdict

_VERDICTS = {
    Fault.COMPILE: Verdict.COMPILE_ERROR,
    Fault.EXCEPTION: Verdict.RUNTIME_ERROR,
    Fault.WRONG_RESULT: Verdict.WRONG_ANSWER,
    Fault.NEEDS_GPU: Verdict.NEEDS_GPU,
}
_MOST_DETAIL, _MOST_NOTES, _MOST_KERNELS = 1000, 4, 64


class Observed(TypedDict):
    """The fields of a Run that only the submission's process can know."""

    kernels: Sequence[KernelResources]
    tf32_lines: Sequence[int]
    notes: Sequence[str]


def layouts_of(call: Call) -> dict[str, Layout]:
    return {t.name: Layout(t.type, call.shapes[t.name]) for t in call.signature.tensors}


def raise_python_fault(reply: Reply) -> None:
    """Leaves the faults of memory and of the card to the runner."""
    if verdict := _VERDICTS.get(reply.fault):
        raise Stop(verdict, reply.detail[:_MOST_DETAIL], reply.log)


def observed(reply: Reply) -> Observed:
    return Observed(
        kernels=reply.kernels[:_MOST_KERNELS],
        tf32_lines=reply.tf32_lines,
        notes=[note[:_MOST_DETAIL] for note in reply.notes[:_MOST_NOTES]],
    )
