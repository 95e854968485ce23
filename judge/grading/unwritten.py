"""Finds whether an answer is wrong because it counts on memory that nothing has written.

The call is made again with zeros in place of the poison: first in all memory, and if it then
passes, in as little as it needs.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

import torch

from judge.budget.compare import compare
from judge.challenge.call import Call, bytes_of, holds, torch_type
from judge.challenge.cases import Case
from judge.challenge.signature import TensorParameter
from judge.grading.answers import passes
from judge.grading.element_count import element_count
from judge.grading.grading import Grading
from judge.records.errors import Skip
from judge.records.verdict import Verdict
from judge.runner.interface import Memory, Run

CONFIRMATIONS = 5
"""A race can fail with poison and pass with zeros by chance. It does both so many more times in a
row with a chance of at most 4⁻⁵."""

_Suspect = TensorParameter | Memory
_ADVICE = {
    Memory.SCRATCH: "it reads scratch memory, or its own allocation, before anything has written "
    "it. Neither starts as zeros, so zero it first.",
    Memory.SHARED: "it reads shared memory before anything has written it, which does not start "
    "as zeros. Zero each sum and the padding of each ragged tile (a weight of 0 does not cancel a "
    "NaN), with a barrier before the first read.",
    Memory.LOCAL: "it reads a local variable or array before it has written it. Give it a first "
    "value.",
}


def name_unwritten(grading: Grading, case: Case, draw: int, run: Run) -> None:
    """If that is the cause of this failed run, it becomes the report's headline."""
    with suppress(Skip):
        if needed := _needed_zeros(grading, case, draw, run.repeatable):
            grading.reads_unwritten_shared |= Memory.SHARED in needed
            causes = (_cause(grading, case, draw, run, suspect) for suspect in needed)
            lead_with(grading, case, " Also, ".join(causes))


def shared_memory_explains(grading: Grading, case: Case, draw: int, run: Run) -> bool:
    """Whether runs differ only by what they found in shared memory, which is no race."""
    if run.repeatable:
        return False
    if not grading.reads_unwritten_shared:
        name_unwritten(grading, case, draw, run)
        return grading.reads_unwritten_shared
    return _passes(grading, case, draw, _suspects(grading.bank.call(case, draw)))


def lead_with(grading: Grading, case: Case, cause: str) -> None:
    """Puts the cause of a recorded failure ahead of what its symptoms suggest."""
    findings = grading.findings
    findings.fail(case.name, Verdict.WRONG_ANSWER, cause)
    findings.faults.insert(0, findings.faults.pop())
    if findings.mismatch and findings.mismatch.case == case.name:
        suggests = cause.partition(". ")[0].removesuffix(".")
        findings.mismatch = replace(findings.mismatch, suggests=suggests)


def poisoned_outputs(call: Call) -> list[TensorParameter]:
    return [output for output in call.signature.outputs if output.name not in call.contents]


def filled(call: Call, outputs: Iterable[TensorParameter], byte: int) -> Call:
    """The same call, with this byte in place of these outputs' poison."""
    contents = dict(call.contents)
    for output in outputs:
        raw = torch.full((call.byte_size(output),), byte, dtype=torch.uint8, device=call.device)
        contents[output.name] = raw.view(torch_type(output.type)).view(call.shapes[output.name])
    return replace(call, contents=contents)


def _suspects(call: Call) -> list[_Suspect]:
    return [*poisoned_outputs(call), *Memory]


def _needed_zeros(grading: Grading, case: Case, draw: int, repeatable: bool) -> list[_Suspect]:
    needed = _suspects(grading.bank.call(case, draw))
    if not _passes(grading, case, draw, needed):
        return []
    for suspect in reversed(needed):
        if _passes(grading, case, draw, rest := [other for other in needed if other != suspect]):
            needed = rest
    for _ in range(0 if repeatable or not needed else CONFIRMATIONS):
        if not _passes(grading, case, draw, needed) or _passes(grading, case, draw, []):
            return []
    return needed


def _passes(grading: Grading, case: Case, draw: int, zeroed: Collection[_Suspect]) -> bool:
    bank = grading.bank
    call = filled(bank.call(case, draw), (s for s in zeroed if isinstance(s, TensorParameter)), 0)
    kinds = Memory(sum(kind.value for kind in Memory if kind in zeroed))
    outputs = grading.runner.run(call, zeroed=kinds).outputs
    return passes(bank.challenge, bank.answer(case, draw), outputs)


def _cause(grading: Grading, case: Case, draw: int, run: Run, suspect: _Suspect) -> str:
    if isinstance(suspect, Memory):
        return _ADVICE[suspect]
    program, name = grading.findings.program, suspect.name
    assert program is not None
    elements = element_count(grading.bank, suspect)
    how = program.form.zeroing.format(name=name, type=suspect.type.c_name, elements=elements)
    got, budget = run.outputs[name], grading.bank.answer(case, draw).budgets[name]
    completed = bytes_of(got).clone()
    completed.view(-1, got.element_size())[holds(got)] = 0
    if compare(completed.view(got.dtype).view(got.shape), budget).passed:
        return f"never written: the elements of '{name}' that should be 0. {how}"
    return f"it counts on a zeroed output, and adds into '{name}' without zeroing it. {how}"
