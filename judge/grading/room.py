"""Ends at once the grading of a problem that the device cannot hold. Its cases have one size."""

import math
from collections.abc import Sequence

from judge.challenge.cases import Case
from judge.challenge.signature import Role
from judge.grading.case_bank import CaseBank
from judge.grading.findings import Findings
from judge.records.errors import Stop
from judge.records.text import byte_size
from judge.records.verdict import SkipReason, Verdict

_COPIES = {Role.IN: 2, Role.INOUT: 3, Role.OUT: 3}
"""The judge's and the one that it lends. A result is also in the solution's own memory."""


def require_room(bank: CaseBank, cases: Sequence[Case], findings: Findings) -> None:
    if not (problem := bank.manifest.problem):
        return
    least = 2 * problem.weight_bytes + sum(
        _COPIES[tensor.role] * tensor.type.size * math.prod(problem.shapes[tensor.name])
        for tensor in bank.manifest.signature.tensors
    )
    if (limit := bank.device.work_limit) and not bank.fits(cases[0]):
        verdict, where = Verdict.NEEDS_GPU, "to run without a GPU"
        why = f"the CPU takes up to {limit.elements:,} numbers, weights included"
    elif least > (memory := bank.device.memory_bytes):
        verdict, where = Verdict.JUDGE_ERROR, "for this card"
        why = f"it takes at least {byte_size(least)}, and the card has {byte_size(int(memory))}"
    else:
        return
    for case in cases:
        findings.skip(case.name, why, SkipReason.TOO_LARGE)
    raise Stop(verdict, f"this problem is too large {where}: {why}")
