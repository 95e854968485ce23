"""Whether a drawn call is one that the challenge could have asked."""

from collections.abc import Iterable, Mapping

import torch

from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.manifest import ValueLimit
from judge.challenge.model import Challenge
from judge.challenge.signature import ElementType, Signature

_INDEX_TYPES = (ElementType.INT32, ElementType.INT64)


def inputs_within_limits(challenge: Challenge, call: Call) -> bool:
    limits = challenge.manifest.limits
    return limits.admit(call.scalars) and all(
        _holds(limit, call.contents[limit.name])
        for limit in limits.values
        if limit.name in call.contents
    )


def measures_within_limits(challenge: Challenge, call: Call) -> bool:
    """A measure may cost as much as the reference."""
    with authors_code(challenge.manifest.location):
        return all(
            _holds(limit, challenge.measures[limit.name](*call.arguments().values()))
            for limit in challenge.manifest.limits.values
            if limit.name not in call.contents
        )


def _holds(limit: ValueLimit, quantity: object) -> bool:
    if not (values := torch.as_tensor(quantity)).numel():
        return True
    if values.dtype not in (torch.float32, torch.float16):  # Some types have no extremes.
        values = values.double()
    least, most = torch.stack(values.aminmax()).tolist()
    return limit.low <= least and most <= limit.high


def index_bounds(signature: Signature, calls: Iterable[Call]) -> dict[str, str]:
    """For each input that looks like indices, the size that it stays within in all these calls.

    Limits cannot say that, and a draw may only be valid by its author's choice of sizes. An index
    out of range in the reference would end the judge's use of a card.
    """
    indices = [tensor for tensor in signature.inputs if tensor.type in _INDEX_TYPES]
    if not (indices and (written := list(calls))):
        return {}
    bounds = {}
    sizes = {t.name: {n for d in t.dimensions or () for n in d.names} for t in signature.tensors}
    for tensor in indices:
        tops = [(_top(call, tensor.name), call.scalars) for call in written]
        filled = {
            size: sum(top / max(scalars[size], 1) for top, scalars in tops)
            for size in sorted(set().union(*sizes.values()) - sizes[tensor.name])
            if all(top < scalars[size] for top, scalars in tops)
        }
        if filled:
            bounds[tensor.name] = max(filled, key=filled.__getitem__)
    return bounds


def indices_within(bounds: Mapping[str, str], call: Call) -> bool:
    return all(_top(call, name) < call.scalars[size] for name, size in bounds.items())


def _top(call: Call, name: str) -> int:
    return int(values.max()) if (values := call.contents[name]).numel() else -1
