"""Consistent: the reference is finite, writes all of its outputs and leaves its inputs alone."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any

import torch

from judge.challenge.call import Call, holds
from judge.challenge.cases import Case
from judge.challenge.model import Challenge
from judge.challenge.signature import Role, TensorParameter
from judge.validation.checks.repeatable import same_bits
from judge.validation.prepared_case import run
from judge.validation.records import Finding, Kind, Record


def check_reference(
    challenge: Challenge, case: Case, call: Call, after: Mapping[str, Any]
) -> Iterator[Record]:
    """`after` holds the arguments as the reference left them."""
    for tensor in call.signature.tensors:
        values = after[tensor.name]
        if tensor.role is Role.IN:
            intact = values.shape == call.shapes[tensor.name]
            changed = not (intact and same_bits(values, call.contents[tensor.name]))
            fault = f"changes its input {tensor.name}" if changed else ""
        else:
            fault = _output_fault(challenge, call, tensor, values)
        if fault:
            yield Finding(Kind.BAD_REFERENCE, case.name, f"reference_impl {fault}")


def _output_fault(
    challenge: Challenge, call: Call, output: TensorParameter, values: torch.Tensor
) -> str:
    name = output.name
    if values.shape != call.shapes[name]:
        return f"resizes {name} from {call.shapes[name]} to {tuple(values.shape)}"
    if name not in call.contents and (count := _unwritten(challenge, call, name, values)):
        advice = f"write it in place, as in {name}.copy_(...)"
        return f"leaves {count} of the {values.numel()} elements of {name} unwritten; {advice}"
    if output.type.floating:
        values = values.float() if output.type.narrow else values  # fp8 has few operations.
        # Other suites use infinity as a value: the distance to what cannot be reached.
        bad = values.isnan() if challenge.foreign else ~values.isfinite()
        if bad.any():
            return f"gives {values[bad][0].item()} at {name}{bad.nonzero()[0].tolist()}"
    return ""


def _unwritten(challenge: Challenge, call: Call, name: str, values: torch.Tensor) -> int:
    """As an integer the poison is -1, which may be right: a run from zeros tells them apart."""
    if not (suspect := holds(values)).any():
        return 0
    arguments: dict[str, Any] = call.arguments()
    arguments[name].zero_()
    run(challenge, challenge.reference_impl, arguments, nullcontext())
    untouched = (arguments[name].reshape(-1, 1).view(torch.uint8) == 0).all(1)
    return int((suspect & untouched).sum())
