"""Times PyTorch's ways of doing a call."""

from collections.abc import Callable, Mapping
from functools import partial

import torch

from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.model import Baseline, Challenge
from judge.runner.interface import CardRunner
from judge.runner.samples import Median

_WARM_UPS = 2
_CALLS = 15
_ENOUGH_MS = 100


def baselines(challenge: Challenge) -> Mapping[str, Baseline]:
    """A challenge that names none is measured against its own reference."""

    def reference(*arguments: object) -> Callable[[], object]:
        return partial(challenge.reference_impl, *arguments)

    return challenge.baselines or {"reference_impl": reference}


def time_baseline(
    challenge: Challenge, baseline: Baseline, call: Call, runner: CardRunner
) -> Median:
    """Raises torch.OutOfMemoryError where it does not fit."""
    times: list[float] = []
    with authors_code(challenge.manifest.directory), torch.no_grad():
        function = baseline(*call.arguments().values())
        for _ in range(_WARM_UPS):
            function()
        while len(times) < _CALLS and (len(times) < 3 or sum(times) < _ENOUGH_MS):
            times.append(runner.time_torch(function))
    return Median.of(times)
