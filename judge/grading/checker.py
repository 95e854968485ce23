"""Asks a challenge's own `check_outputs` about an answer that is not unique."""

import inspect
import math
import traceback
from typing import Any

import torch

from judge.budget.generators import seeded
from judge.budget.settlements import Outputs
from judge.challenge.call import Call, torch_type
from judge.challenge.model import Challenge, StatedTolerance
from judge.grading.stated import Watch, around, running
from judge.records.errors import BrokenChallenge


class Checker:
    """For one call."""

    def __init__(self, challenge: Challenge, call: Call, max_operations: int | None) -> None:
        """Raises BrokenChallenge unless the reference's own answer passes."""
        self._challenge, self._call = challenge, call
        arguments: dict[str, Any] = call.arguments()
        watch = Watch(math.inf if max_operations is None else max_operations, allow_random=True)
        with running(challenge), seeded(0), watch:
            challenge.reference_impl(*arguments.values())
        self._own = {output.name: arguments[output.name] for output in call.signature.outputs}
        self.budgets = {name: around(own, StatedTolerance(0, 0)) for name, own in self._own.items()}
        """The reference's answer, which is one right answer."""
        if objection := self._ask({}):
            path = challenge.manifest.directory / "challenge.py"
            raise BrokenChallenge(f"{path}: check_outputs rejects reference_impl: {objection}")

    def objection(self, outputs: Outputs) -> str:
        """Empty if they pass. An output that is not given is the reference's."""
        try:
            return self._ask(outputs)
        except BrokenChallenge as failure:
            # It bore the reference's answer, so this one is to blame: an index out of range, say.
            cause = failure.__cause__ or failure
            return f"it cannot read them ({type(cause).__name__}: {cause})"

    def _ask(self, outputs: Outputs) -> str:
        """On the CPU, since on a GPU a wild index would end this process's use of the card."""
        call, check = self._call, self._challenge.check_outputs
        assert check
        values = {**call.contents, **self._own, **outputs}
        arguments: dict[str, Any] = dict(call.scalars)
        for tensor in call.signature.tensors:
            held = values[tensor.name].to("cpu", copy=True).contiguous()
            arguments[tensor.name] = held.view(torch_type(tensor.type))
            if arguments[tensor.name].dtype == torch.bool and (held.view(torch.uint8) > 1).any():
                return f"'{tensor.name}' holds a byte that is neither 0 nor 1"
        options = {}
        if "before" in inspect.signature(check).parameters and "before" not in arguments:
            held_before = (name for name in self._own if name in call.contents)
            options["before"] = {n: call.contents[n].to("cpu", copy=True) for n in held_before}
        with running(self._challenge):
            try:
                said = check(*(arguments[p.name] for p in call.signature.parameters), **options)
            except AssertionError as failure:
                return str(failure).partition("\n")[0] or _failed_line(failure)
            if isinstance(said, str) or said is None:
                return said or ""
            holds = said.all() if hasattr(said, "all") else said
            return "" if holds else "it returned False"


def _failed_line(failure: AssertionError) -> str:
    return f"`{traceback.extract_tb(failure.__traceback__)[-1].line}` failed"
