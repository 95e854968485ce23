"""Turns what the child reports into verdicts."""

import torch

from judge.challenge.manifest import MIB
from judge.forms.cuda.driver import ADDRESS_FAULTS
from judge.forms.messages import Fault, Reply
from judge.records.errors import JudgeError, Stop
from judge.records.verdict import Verdict
from judge.runner.gpu.usage import MemoryAccount
from judge.runner.replies import raise_python_fault


class KernelFault(Stop):
    """A kernel trapped, failed an assertion or used a bad address."""


def raise_fault(reply: Reply, memory: MemoryAccount) -> None:
    if reply.fault is not Fault.NEEDS_GPU:  # Here it is forged, to get no verdict at all.
        raise_python_fault(reply)
    detail = reply.detail[:1000]
    match reply.fault:
        case Fault.NONE:
            return
        case Fault.OVER_LIMIT:
            raise memory.over_limit(reply.peak_bytes + memory.static_bytes)
        case Fault.CARD_FULL:
            # Not taken on the child's word: is the rest of its allowance really not there?
            free, _ = torch.cuda.mem_get_info()
            if free + max(memory.held(), 0) < memory.limit:
                raise JudgeError(f"the card is too full: {free // MIB:,} MiB are free")
            raise memory.over_limit(None)
        case Fault.GUARD:
            raise Stop(Verdict.MEMORY_ERROR, detail)
        case Fault.DEVICE:
            is_address = reply.status in ADDRESS_FAULTS
            verdict = Verdict.MEMORY_ERROR if is_address else Verdict.RUNTIME_ERROR
            hint = "; --sanitize or --device cpu can give the line" if is_address else ""
            raise KernelFault(verdict, f"a kernel faulted: {detail}{hint}")
    raise Stop(Verdict.RUNTIME_ERROR, detail)
