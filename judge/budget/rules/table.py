"""The tables in which rules are entered under the names of torch's operations."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor
from torch.utils._python_dispatch import _pop_mode_temporarily

Rule = Callable[..., Any]
F = TypeVar("F", bound=Rule)

RULES: dict[str, Rule] = {}
"""Each takes a Step and the operation's arguments, with an Operand for every tensor."""

COMPOSITES: dict[str, Rule] = {}
"""Each spells an operation in simpler ones, on traced tensors. NotImplemented passes to RULES."""

COMPLEX: dict[str, Rule] = {}
"""Composites that come first where an operand is complex."""

FUNCTIONS: dict[Callable[..., Any], Rule] = {}
"""Each replaces a function of torch's before torch picks a library's kernel for it. Autograd sees
the replacement, so the backward pass needs no rule."""


def by_rule(name: str, *args: Any) -> Tensor:
    """While a trace runs: applies a rule that has no operation of torch's to reach it by."""
    with _pop_mode_temporarily() as trace:
        return trace.by_rule(name, args)


def rule(*names: str) -> Callable[[F], F]:
    return _entering(RULES, names)


def composite(*names: str) -> Callable[[F], F]:
    return _entering(COMPOSITES, names)


def on_complex(*names: str) -> Callable[[F], F]:
    return _entering(COMPLEX, names)


def instead_of(*functions: Callable[..., Any]) -> Callable[[F], F]:
    return _entering(FUNCTIONS, functions)


def _entering(table: dict[Any, Rule], names: tuple[Any, ...]) -> Callable[[F], F]:
    def enter(function: F) -> F:
        assert table.keys().isdisjoint(names), f"one of {names} is entered twice"
        table.update(dict.fromkeys(names, function))
        return function

    return enter
