"""A loaded challenge, whatever its format: the reference, the cases and the optional extras."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from judge.budget.derive import Budget
from judge.budget.generators import seeded
from judge.challenge.authors_code import authors_code
from judge.challenge.cases import Case, DrawnCase
from judge.challenge.manifest import Manifest
from judge.records.errors import BrokenChallenge

Way = Callable[..., Any]
"""Takes the signature's arguments in order and writes the outputs in place, as `reference_impl`
does. A way that does not apply to a case returns NotImplemented."""
Baseline = Callable[..., Callable[[], object]]
"""Takes the same arguments, prepares outside the clock, and returns the call to time. One that
cannot run on this card returns NotImplemented."""


@dataclass(frozen=True)
class Suite:
    example: Case | None
    functional: tuple[Case, ...]
    performance: Case
    families: tuple[Case, ...] = ()
    """Where cases hold finished tensors: the same cases, generating theirs anew at each draw."""
    drawn: tuple[DrawnCase, ...] = ()
    """Where the format has a way of its own to draw further cases."""

    @property
    def cases(self) -> tuple[Case, ...]:
        return tuple(filter(None, (self.example, *self.functional, self.performance)))


@dataclass(frozen=True)
class StatedTolerance:
    """The fixed tolerance by which another suite grades its problem."""

    atol: float
    rtol: float

    def __str__(self) -> str:
        return f"atol = {self.atol:g}, rtol = {self.rtol:g}"

    def around(self, exact: torch.Tensor) -> Budget:
        """`torch.allclose`'s rule, under which only an equal infinity matches an infinity."""
        return Budget(exact, self.atol + self.rtol * exact.abs().nan_to_num(posinf=0))


@dataclass(frozen=True)
class Challenge:
    manifest: Manifest
    reference_impl: Way
    generate: Callable[[], Suite]
    honest_ways: Mapping[str, Way] = field(default_factory=dict)
    wrong_ways: Mapping[str, Way] = field(default_factory=dict)
    baselines: Mapping[str, Baseline] = field(default_factory=dict)
    yardsticks: Mapping[str, Baseline] = field(default_factory=dict)
    """Timed by `judge bench` beside the baselines, though they compute something else."""
    flops: Callable[..., float] | None = None
    """Takes the scalars by name."""
    sweep: Callable[[], Sequence[Case]] | None = None
    sweep_facts: Callable[..., Mapping[str, float]] | None = None
    """Takes the scalars by name; returns more columns for `judge bench`."""
    measures: Mapping[str, Callable[..., torch.Tensor]] = field(default_factory=dict)
    """Takes the arguments; returns a quantity that `limits.values` bounds (or its extremes)."""
    check_outputs: Callable[..., Any] | None = None
    """Takes the arguments as a submission left them, and judges an answer that is not unique."""
    stated_tolerance: StatedTolerance | None = None
    foreign: bool = False
    """Another suite's problem, taken as it is: it may use torch's global generator at any time,
    have infinite or undecidable answers, and come with a page that is no template of ours."""
    warm_up: Callable[[], object] | None = None
    """Slow work on the host that the reference would otherwise do at its first call."""
    draws_noise: bool = False
    """The reference's answer is for one seed's random numbers, and others may be right too."""

    def suite(self, seed: int) -> Suite:
        """Runs the generators. Global generators are seeded too, for authors who use them."""
        with authors_code(self.manifest.location), seeded(seed):
            suite = self.generate()
        name, count = Counter(case.name for case in suite.cases).most_common(1)[0]
        if count > 1:
            path = self.manifest.directory / "challenge.py"
            raise BrokenChallenge(f"{path}: {count} cases are named '{name}'")
        return suite
