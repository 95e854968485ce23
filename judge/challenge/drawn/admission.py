"""Whether a drawn call is one that the challenge could have asked."""

import torch

from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.model import Challenge


def within_limits(challenge: Challenge, call: Call) -> bool:
    def bounded(name: str) -> torch.Tensor:
        if name in call.contents:
            return call.contents[name]
        return torch.as_tensor(challenge.measures[name](*call.arguments().values()))

    limits = challenge.manifest.limits
    with authors_code(challenge.manifest.location):
        return limits.admit(call.scalars) and all(
            bool(((values >= limit.low) & (values <= limit.high)).all())
            for limit in limits.values
            for values in [bounded(limit.name).double()]
        )
