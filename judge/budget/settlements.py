"""Holds outputs against a reference whose near-ties an honest program may settle either way."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import torch
from torch import Tensor

from judge.budget.boxes import Box, slices
from judge.budget.compare import Comparison, compare, errors, shares, squared_error
from judge.budget.derive import AnyBudget, Budget, LazyBudget, boxes_of
from judge.budget.errors import NearTie
from judge.budget.ties import CONTRARY, EXACTLY, MOST_WAYS, PAIRED_WAYS, Choice, Ties
from judge.records.errors import Skip

Outputs = Mapping[str, Tensor]
Derive = Callable[[Ties], Mapping[str, LazyBudget]]
Keep = Callable[[str, LazyBudget], AnyBudget]

_ROUNDS = (3, PAIRED_WAYS, MOST_WAYS)
"""How many ways are tried before the judge asks whether more can help. The first three flip all
the ties, and each half of them."""

_MISSED_IN_CROWDS = 1 / 8
"""Where ties have many sides, the ways may fail to move a few of the elements that those touch."""

_NEAR = 0.7
"""Of a tolerance. An honest element that uses more has most likely taken another side of a tie."""

GROSS = 64
"""An error is beyond what ties explain if its Σ error² is this many times that of the furthest
settlement, which flips at least half of them."""


@dataclass(frozen=True)
class Fit:
    """Outputs, each element against the honest answer that is nearest to it."""

    budgets: Mapping[str, AnyBudget]
    comparisons: Mapping[str, Comparison]
    decided: bool = True
    """False if they fail where so many near-ties meet that they may be honest all the same."""

    @staticmethod
    def of(got: Outputs, budgets: Mapping[str, AnyBudget]) -> "Fit":
        compared = {name: compare(values, budgets[name]) for name, values in got.items()}
        return Fit(budgets, compared)

    @property
    def used(self) -> float:
        return max((each.budget_used for each in self.comparisons.values()), default=0.0)

    @property
    def passed(self) -> bool:
        return self.used <= 1


class Expectation:
    """All that an honest program may answer to one call."""

    def __init__(self, derive: Derive, keep: Keep = lambda name, budget: budget) -> None:
        """`keep` says how `budgets` are stored. Raises NoRule, Undecidable or TooMuchWork."""
        self._derive = derive
        self._doubt: Ties | None = Ties()
        try:
            self._keep(derive(self._doubt), keep)
        except NearTie:
            self._doubt = None
            self._keep(self._exactly[1], keep)

    def _keep(self, lazy: Mapping[str, LazyBudget], keep: Keep) -> None:
        self.budgets = {name: keep(name, each) for name, each in lazy.items()}
        self.operation_names = {name for each in lazy.values() for name in each.operation_names}

    @property
    def covers_ties(self) -> bool:
        """Whether `budgets` hold every honest answer, so that one outside them is wrong."""
        return self._doubt is not None

    @property
    def is_plain(self) -> bool:
        """Whether no near-tie that was met in deriving `budgets` needs settling."""
        return self._doubt is not None and not self._doubt.vague

    def contrary(self) -> Mapping[str, LazyBudget]:
        """With every near-tie settled against the exact values."""
        return self._derive(Ties(CONTRARY))

    @cached_property
    def _exactly(self) -> tuple[Ties, Mapping[str, LazyBudget]]:
        ties = Ties(EXACTLY)
        return ties, self._derive(ties)

    def fit(self, got: Outputs) -> Fit:
        in_doubt = None
        if self._doubt:
            with suppress(NearTie):  # A lazy budget meets it only when it is read.
                in_doubt = Fit.of(got, self.budgets)
            if in_doubt and not (in_doubt.passed and self._doubt.vague):
                return in_doubt
        settlements = _Settlements(self._derive, got, *self._exactly)
        for ways in _ROUNDS:
            settled = Fit.of(got, settlements.nearest(ways))
            if settled.passed:
                return in_doubt if in_doubt and in_doubt.used < settled.used else settled
            scatter = settlements.scatter(settled, ways)
            if scatter.spreads and in_doubt:
                return in_doubt
            if ways >= PAIRED_WAYS and not scatter.spreads:
                return settled
            ties = settlements.ties
            if scatter.spreads and scatter.missed and (ties.chained or ways >= PAIRED_WAYS):
                break
        untouched = not ties.chained and scatter.missed > (_MISSED_IN_CROWDS if ties.crowded else 0)
        return replace(settled, decided=untouched or scatter.rules_out(got, settled))


@dataclass
class _Scatter:
    """How far the settlements lie from each other."""

    spreads: bool = False
    """Whether several ties meet in an element, so that the ways may have missed its value."""
    missed: float = 0.0
    """The largest share of an output's elements that fail, though none of them moves them."""
    furthest: dict[str, float] = field(default_factory=dict)
    """By output: the largest Σ difference² from the exact answer."""

    def rules_out(self, got: Outputs, fit: Fit) -> bool:
        for name, values in got.items():
            if not fit.comparisons[name].passed:
                error = squared_error(values, fit.budgets[name])
                # An output that no settlement moved may still lose a few integers to another.
                least = 0 if values.is_floating_point() else 1
                if error > GROSS * max(self.furthest[name], least):
                    return True
        return False


class _Settlements:
    """The reference's answers with its ties settled in several ways, each derived on need."""

    def __init__(
        self, derive: Derive, got: Outputs, ties: Ties, budgets: Mapping[str, LazyBudget]
    ) -> None:
        self._derive, self._got = derive, got
        self.ties, self._first = ties, budgets
        self._choices: dict[int, Choice] = {}
        self._others: dict[int, Mapping[str, LazyBudget]] = {}
        if self._read_choices():
            self.ties = Ties(EXACTLY, self._choices)
            self._first = self._alike(self.ties) or budgets

    def _read_choices(self) -> bool:
        """Finds the ranking that each integer output holds. Says if any output departs from it."""
        departs = False
        rankings = [(number, read) for number, read in enumerate(self.ties.rankings) if read]
        for name, values in sorted(self._got.items(), key=lambda entry: -entry[1].numel()):
            budget = self._first[name]
            if not rankings or budget.dtype.is_floating_point or not values.numel():
                continue
            exact, given = budget.whole().exact.long(), values.to(budget.device).long()
            # The last: earlier rounds of a loop may have given the same positions.
            for number, read in reversed(rankings):
                if number not in self._choices and (choice := read(exact, given)):
                    self._choices[number] = choice
                    departs |= not torch.equal(exact, given)
                    break
        return departs

    def _alike(self, ties: Ties) -> Mapping[str, LazyBudget]:
        """Empty if the reference fails that way, or gives other shapes."""
        with _possibly_failing():
            budgets = self._derive(ties)
            if all(budgets[name].shape == first.shape for name, first in self._first.items()):
                return budgets
        return {}

    def _other_parts(self, name: str, box: Box, ways: int) -> Iterator[Budget]:
        for way in self.ties.other_ways(ways):
            if way not in self._others:
                self._others[way] = self._alike(Ties(way, self._choices))
            part = None
            with _possibly_failing():
                part = self._others[way][name].part(box) if self._others[way] else None
            if part:
                yield part

    def nearest(self, ways: int) -> dict[str, LazyBudget]:
        def part(name: str, box: Box) -> Budget:
            best = self._first[name].part(box)
            values, others = self._got[name][slices(box)], self._other_parts(name, box, ways)
            while (used := shares(values, best)).amax() > _NEAR and (other := next(others, None)):
                best = best.unless(shares(values, other) < used.clamp_(max=1), other)
            return best

        return {name: replace(self._first[name], part=partial(part, name)) for name in self._got}

    def scatter(self, fit: Fit, ways: int) -> _Scatter:
        scatter = _Scatter()
        for name, budget in self._first.items():
            distances: dict[int, float] = defaultdict(float)
            missed = 0
            for box in boxes_of(budget):
                first = second = budget.part(box)
                for number, other in enumerate(self._other_parts(name, box, ways)):
                    moved, known = _apart(other, first), _apart(second, first)
                    several = moved if self.ties.crowded else moved & known & _apart(other, second)
                    scatter.spreads |= bool(several.any())
                    second = second.unless(moved & ~known, other)
                    distances[number] += (
                        errors(other.exact, first.exact)[moved].square_().sum().item()
                    )
                if name in self._got:
                    failed = shares(self._got[name][slices(box)], fit.budgets[name].part(box)) > 1
                    missed += int((failed & ~_apart(second, first)).count_nonzero())
            scatter.missed = max(scatter.missed, missed / max(math.prod(budget.shape), 1))
            scatter.furthest[name] = max(distances.values(), default=0)
        return scatter


def _apart(one: Budget, other: Budget) -> Tensor:
    distance = errors(one.exact, other.exact)
    return (2 * distance > torch.maximum(one.tolerance, other.tolerance)) & (distance < math.inf)


@contextmanager
def _possibly_failing() -> Iterator[None]:
    """Ties that are settled one by one can contradict each other, as a mask and its opposite do.
    The reference may then fail in any way, which shows only that no program settles them so."""
    try:
        yield
    except (Skip, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception:
        return
