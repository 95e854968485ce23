"""Audits a problem in one file: whether its answer depends on its inputs, and what passes for it.

torch's own result and the stated tolerance find the suspects. Only those cost a budget.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import torch

from judge.budget.compare import within
from judge.budget.errors import TooMuchWork, Undecidable
from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call, case_elements, draw
from judge.challenge.cases import Case
from judge.challenge.signature import Role
from judge.grading.answers import expect, passes
from judge.grading.case_bank import CaseBank
from judge.grading.stated import around
from judge.grading.torch_settings import torch_at
from judge.records.errors import BrokenChallenge, JudgeError
from judge.records.precision import Precision
from judge.validation.meter import OUT_OF_MEMORY, OVER_THE_LIMIT
from judge.validation.prepared_case import Outputs, outputs_of
from judge.validation.records import TEETH, Finding, Kind, Record, Skipped
from judge.validation.work import Work

Guess = Callable[[Call], Outputs]
_STALE = "the answer for other inputs"


def audit(bank: CaseBank, work: Work) -> list[Record]:
    case, problem = bank.suite.performance, bank.manifest.problem
    assert problem
    if case_elements(bank.manifest, case) + problem.weight_bytes // 4 > work.performance.elements:
        return [Skipped(TEETH, case.name, OVER_THE_LIMIT)]
    records: list[Record] = []
    operations = int(work.performance.steps) if math.isfinite(work.performance.steps) else None
    with bank.device.turn():
        try:
            for record in _Audit(bank, work.device, operations).findings():
                records.append(record)
        except torch.OutOfMemoryError:
            records.append(Skipped(TEETH, case.name, OUT_OF_MEMORY))
        except TooMuchWork:
            records.append(Skipped(TEETH, case.name, OVER_THE_LIMIT))
        torch.cuda.empty_cache()
    return records


@dataclass(frozen=True)
class _Audit:
    bank: CaseBank
    device: str
    max_operations: int | None

    def findings(self) -> Iterator[Record]:
        case, stated = self.bank.suite.performance, self.bank.challenge.stated_tolerance
        answer = self._answer(call := self._call(case))
        if any(values.isnan().any() for values in answer.values()):
            yield Finding(Kind.BAD_REFERENCE, case.name, "Model yields NaN on its own inputs")
            return
        if not self._close(self._answer(call), answer):
            message = "Model gives another answer when it is called again on the same inputs"
            yield Finding(Kind.NOT_REPEATABLE, case.name, message)
            return
        passing = {d: g for d, g in self._guesses(call, answer) if self._close(g(call), answer)}
        idle = list(self._idle_inputs(call, answer))
        del call, answer
        try:
            rejected_in = self._rejections(passing)
        except TooMuchWork:
            for description in passing:
                message = f"the stated tolerance ({stated}) passes {description}"
                yield Finding(Kind.TRIVIAL_ANSWER, case.name, message)
            raise
        if _STALE in passing and _STALE not in rejected_in:
            message = (
                "Model's answer is the same whatever its inputs, so no check can tell a kernel"
            )
            yield Finding(Kind.CONSTANT_ANSWER, None, f"{message} from a constant")
            return
        for name in idle:
            yield Finding(Kind.UNUSED_INPUT, None, f"the input '{name}' does not change the answer")
        for description in passing:
            by = rejected_in.get(description)
            ours = f"the judge does not, in case '{by}'" if by else "so does the judge"
            message = f"the stated tolerance ({stated}) passes {description}; {ours}"
            yield Finding(Kind.TRIVIAL_ANSWER, case.name, message)

    def _call(self, case: Case, index: int = 0) -> Call:
        return draw(self.bank.manifest, case, self.bank.seed, self.device, index)

    def _answer(self, call: Call) -> Outputs:
        arguments = call.arguments(copy_inputs=False)
        with authors_code(self.bank.manifest.location), torch_at(Precision.FLOAT32, self.device):
            self.bank.challenge.reference_impl(*arguments.values())
        return {n: t for n, t in outputs_of(call, arguments).items() if n not in call.contents}

    def _close(self, got: Outputs, answer: Outputs) -> bool:
        stated = self.bank.challenge.stated_tolerance
        assert stated
        return all(within(got[name], around(answer[name], stated)) for name in answer)

    def _guesses(self, call: Call, answer: Outputs) -> Iterator[tuple[str, Guess]]:
        def filled(values: Mapping[str, float]) -> Guess:
            full = {n: t.new_full((), values[n]).expand(t.shape) for n, t in answer.items()}
            return lambda _: full

        def copy(name: str, output: str) -> Guess:
            return lambda call: {output: call.contents[name].reshape(call.shapes[output])}

        yield "zeros", (zeros := filled(dict.fromkeys(answer, 0)))
        # A lone number is always a constant. What matters is whether one learnt earlier passes.
        if not self._close(zeros(call), answer) and all(t.numel() > 1 for t in answer.values()):
            yield "a constant", filled({name: self._middle(t) for name, t in answer.items()})
        for output, values in answer.items() if len(answer) == 1 else ():
            for name, given in call.contents.items():
                if (given.numel(), given.dtype) == (values.numel(), values.dtype):
                    yield f"a copy of '{name}'", copy(name, output)
        if call.contents:
            other = self._answer(self._call(self.bank.suite.performance, index=1))
            yield _STALE, lambda _: other

    @staticmethod
    def _middle(values: torch.Tensor) -> float:
        return (values.max().item() + values.min().item()) / 2

    def _idle_inputs(self, call: Call, answer: Outputs) -> Iterator[str]:
        """Those that can be swapped for each drawn case's, and leave the answer in its budget."""
        tensors = self.bank.manifest.signature.inputs
        idle = [t.name for t in tensors if t.role is Role.IN and len(tensors) > 1]
        for case in self.bank.drawn:
            other = self._call(case).contents if idle else {}
            for name in list(idle):
                swapped = replace(call, contents={**call.contents, name: other[name]})
                try:
                    changed = self._answer(swapped)
                except BrokenChallenge:  # Model refuses such values, and so it looks at them.
                    idle.remove(name)
                    continue
                if not (self._close(changed, answer) and self._passes(call, [changed])[0]):
                    idle.remove(name)
        return iter(idle)

    def _rejections(self, guesses: Mapping[str, Guess]) -> dict[str, str]:
        """For each guess that the judge would not accept, the first case that it fails."""
        rejected: dict[str, str] = {}
        for case in (self.bank.suite.performance, *self.bank.drawn):
            if left := [description for description in guesses if description not in rejected]:
                call = self._call(case)
                with suppress(BrokenChallenge, JudgeError):  # A grading drops such a drawn case.
                    oks = self._passes(call, [guesses[each](call) for each in left])
                    rejected |= {d: case.name for d, ok in zip(left, oks, strict=True) if not ok}
        return rejected

    def _passes(self, call: Call, tries: list[Outputs]) -> list[bool]:
        oks = [False] * len(tries)
        with suppress(Undecidable):
            answer = expect(self.bank.challenge, call, self.max_operations, self.bank.precision)
            for number, outputs in enumerate(tries):
                with suppress(Undecidable):
                    oks[number] = passes(self.bank.challenge, answer, outputs)
        return oks
