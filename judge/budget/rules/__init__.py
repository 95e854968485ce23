"""How each operation changes the error. Importing a family enters its rules in the tables."""

from judge.budget.rules import (  # noqa: F401
    activations,
    arithmetic,
    casts,
    complexes,
    convolutions,
    decomposed,
    extremes,
    factories,
    factorisations,
    fourier,
    functions,
    fused,
    indexing,
    inheritance,
    norms,
    orders,
    pooling,
    products,
    recurrent,
    resampling,
    scans,
    scatters,
    segments,
    selection,
    softmax,
    special,
    spelled,
    sums,
)
from judge.budget.rules.integers import on_integers
from judge.budget.rules.table import COMPLEX, COMPOSITES, FUNCTIONS, RULES, Rule

__all__ = ["COMPLEX", "COMPOSITES", "FUNCTIONS", "RULES", "find_rule"]


def find_rule(name: str) -> Rule:
    """An operation without a rule of its own still has one for integers, which do not round."""
    return RULES.get(name, on_integers)
