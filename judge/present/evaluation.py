"""What a statement learns by running the reference: its example, and what depends on what."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from judge.budget.generators import seeded
from judge.challenge.authors_code import authors_code
from judge.challenge.call import bytes_of, case_elements, draw, rounded_to
from judge.challenge.cases import Case, constant, normal
from judge.challenge.expressions import Number
from judge.challenge.model import Challenge
from judge.challenge.signature import ElementType, TensorParameter
from judge.present.picture import MAX_SIDE
from judge.present.tolerances import MAX_OPERATIONS, SEED, budgets_of
from judge.records.errors import Skip, did_you_mean
from judge.records.text import describe_scalars

MAX_ELEMENTS = 1_000_000
"""In all of a call's tensors. A statement runs nothing larger."""

_SLICE = re.compile(r"\s*(\w+)\s*\[((?:\s*(?:i|j|\d+)\s*,)*\s*(?:i|j|\d+)\s*)\]\s*")


@dataclass(frozen=True)
class Example:
    inputs: str
    outputs: str
    random: bool
    """Whether a grading draws other values for it."""


def worked_example(challenge: Challenge, case: Case) -> Example | None:
    manifest = challenge.manifest
    if case_elements(manifest, case) > MAX_ELEMENTS:
        return None
    call, other = (draw(manifest, case, seed) for seed in (SEED, SEED + 1))
    try:
        budgets = budgets_of(challenge, call, MAX_OPERATIONS)
        results = {name: budget.exact for name, budget in budgets.items()}
    except Skip:
        results = _run(challenge, call.arguments())
    inputs = [_listing(t, call.contents[t.name]) for t in manifest.signature.inputs]
    return Example(
        "\n".join(filter(None, [describe_scalars(call.scalars), *inputs])),
        "\n".join(_listing(t, results[t.name]) for t in manifest.signature.outputs),
        not all(
            torch.equal(bytes_of(other.contents[name]), bytes_of(held))
            for name, held in call.contents.items()
        ),
    )


def influence(
    challenge: Challenge,
    effect: str,
    cause: str,
    inputs: Mapping[str, Any] | None = None,
    /,
    **scalars: Number,
) -> NDArray[np.float64]:
    """Entry (i, j) is how far `effect` moves when `cause` goes up by one, by the reference.

    Both are elements such as "Y[i, 0]" and "X[j, 0]": one runs over i, and the other over j.
    Unless `inputs` gives its values or "random", the cause starts at 0 and other inputs hold 1.
    """
    manifest = challenge.manifest
    output, watched, letter = _slice(effect, manifest.signature.outputs)
    source, moved, other_letter = _slice(cause, manifest.signature.inputs)
    if letter == other_letter:
        raise ValueError(f"one of '{effect}' and '{cause}' must run over i, and the other over j")
    names = [scalar.name for scalar in manifest.signature.scalars]
    if set(scalars) != set(names):
        raise ValueError(f"influence needs the scalars {', '.join(names)}")
    if not manifest.limits.admit(scalars):
        raise ValueError(f"{describe_scalars(scalars)} is outside the challenge's limits")

    values: dict[str, Any] = {t.name: constant(t.name != source) for t in manifest.signature.inputs}
    for name, given in (inputs or {}).items():
        if isinstance(given, str) and given != "random":
            raise ValueError(f"the input {name} must be a list of numbers or 'random'")
        values[name] = normal() if isinstance(given, str) else given
    case = Case("influence", "a picture in the statement", scalars, values)
    if case_elements(manifest, case) > MAX_ELEMENTS:
        raise ValueError(f"influence runs on at most {MAX_ELEMENTS:,} elements")
    call = draw(manifest, case, SEED)
    if (count := len(call.contents[source][moved])) > MAX_SIDE:
        raise ValueError(f"'{cause}' runs over {count} elements, and the most is {MAX_SIDE}")

    before = _run(challenge, call.arguments())[output][watched].double()
    changes = []
    for position in range(count):
        arguments: dict[str, Any] = call.arguments()
        vector = arguments[source][moved]
        vector[position] = rounded_to(vector[position].double() + 1, vector.dtype)
        changes.append(_run(challenge, arguments)[output][watched].double() - before)
    return torch.stack(changes, dim=1 if letter == "i" else 0).numpy()


def _slice(
    text: str, tensors: tuple[TensorParameter, ...]
) -> tuple[str, tuple[int | slice, ...], str]:
    """The tensor's name, the index of the vector that `text` runs over, and its letter."""
    match = _SLICE.fullmatch(text)
    if not match or len(letters := re.findall("[ij]", match[2])) != 1:
        raise ValueError(f"'{text}' must read like X[i, 0]: one i or j, and otherwise numbers")
    ranks = {tensor.name: len(tensor.dimensions or ()) for tensor in tensors}
    if match[1] not in ranks:
        raise ValueError(f"'{match[1]}' cannot stand here; {did_you_mean(match[1], ranks)}")
    index = tuple(slice(None) if letters[0] in p else int(p) for p in match[2].split(","))
    if len(index) != ranks[match[1]]:
        raise ValueError(f"'{text}' does not fit: {match[1]} is {ranks[match[1]]}-dimensional")
    return match[1], index, letters[0]


def _run(challenge: Challenge, arguments: dict[str, Any]) -> dict[str, torch.Tensor]:
    with authors_code(challenge.manifest.location), seeded(SEED):
        challenge.reference_impl(*arguments.values())
    return {t.name: arguments[t.name].detach() for t in challenge.manifest.signature.outputs}


def _listing(parameter: TensorParameter, tensor: torch.Tensor) -> str:
    name, digits = parameter.name, 4 if parameter.type.narrow else 5

    def number(value: Any) -> str:
        if parameter.type is ElementType.BOOL:
            return "true" if value else "false"
        return f"{value + 0.0:.{digits}g}" if parameter.type.floating else str(int(value))

    values = (tensor.double() if tensor.is_floating_point() else tensor).numpy()
    width = max((len(number(value)) for value in values.flat[:1000]), default=0)

    def aligned(value: Any) -> str:
        return number(value).rjust(width)

    text = np.array2string(
        values,
        max_line_width=78,
        threshold=200,
        separator=", ",
        prefix=f"{name} = ",
        formatter={"all": aligned},
    )
    return f"{name} = " + re.sub(r"\n+", "\n", text)
