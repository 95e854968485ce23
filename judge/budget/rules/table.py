"""The tables in which rules are entered under the names of torch's operations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Rule = Callable[..., Any]
F = TypeVar("F", bound=Rule)

RULES: dict[str, Rule] = {}
"""Each takes a Step and the operation's arguments, with an Operand for every tensor."""

COMPOSITES: dict[str, Rule] = {}
"""Each spells an operation in simpler ones, on traced tensors. NotImplemented passes to RULES."""

FUNCTIONS: dict[Callable[..., Any], Rule] = {}
"""Each replaces a function of torch's before torch picks a library's kernel for it. Autograd sees
the replacement, so the backward pass needs no rule."""


@dataclass(frozen=True)
class Redirect:
    """Ends a composite with a rule that has no operation of torch's to reach it by."""

    name: str
    args: tuple[Any, ...]


def rule(*names: str) -> Callable[[F], F]:
    return _entering(RULES, names)


def composite(*names: str) -> Callable[[F], F]:
    return _entering(COMPOSITES, names)


def instead_of(*functions: Callable[..., Any]) -> Callable[[F], F]:
    return _entering(FUNCTIONS, functions)


def _entering(table: dict[Any, Rule], names: tuple[Any, ...]) -> Callable[[F], F]:
    def enter(function: F) -> F:
        table.update(dict.fromkeys(names, function))
        return function

    return enter
