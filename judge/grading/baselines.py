"""Times PyTorch's ways of doing a call."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import torch

from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.model import Baseline, Challenge
from judge.grading.case_bank import CaseBank
from judge.grading.torch_settings import AUTOCAST, torch_at
from judge.records.errors import BrokenChallenge, Skip
from judge.records.precision import Precision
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


def compiled(baseline: Baseline) -> Baseline:
    """Under `torch.compile`. That happens at the first call, which is a warm-up."""

    def prepare(*arguments: object) -> Callable[[], object]:
        function = baseline(*arguments)
        torch.compiler.reset()  # After eight functions in one process, it would compile no more.
        return torch.compile(lambda: function(), dynamic=False)

    return prepare


def time_baseline(bank: CaseBank, baseline: Baseline, call: Call, runner: CardRunner) -> Median:
    """At the bank's precision. Raises torch.OutOfMemoryError where it does not fit, and Skip where
    it does not apply."""
    if bank.precision in AUTOCAST:
        with suppress(BrokenChallenge):  # Its author never promised that it bears autocast.
            return _time(bank.challenge, baseline, call, runner, bank.precision)
        return _time(bank.challenge, baseline, call, runner, Precision.TF32)
    return _time(bank.challenge, baseline, call, runner, bank.precision)


def _time(
    challenge: Challenge, baseline: Baseline, call: Call, runner: CardRunner, precision: Precision
) -> Median:
    times: list[float] = []
    directory = challenge.manifest.location
    with authors_code(directory), torch.no_grad(), torch_at(precision, call.device):
        function = baseline(*call.arguments(copy_inputs=not challenge.manifest.problem).values())
        if function is NotImplemented:
            raise Skip("it does not apply to this case or this card")
        for _ in range(_WARM_UPS):
            function()
        while len(times) < _CALLS and (len(times) < 3 or sum(times) < _ENOUGH_MS):
            times.append(runner.time_torch(function))
    return Median.of(times)
