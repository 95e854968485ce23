"""Arithmetic over named scalars, in Python's syntax, for launch plans, shapes and limits.

The text is untrusted: it is walked as a tree, never run, and every value is bounded.
"""

import ast
import math
import operator
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from judge.records.errors import did_you_mean

Number = int | float
Scalars = Mapping[str, Number]

MAX_LENGTH = 500
MAX_NODES = 300
MAX_BITS = 64


class ExpressionError(ValueError):
    pass


def _bounded(function: Callable[[Any, Any], Number]) -> Callable[[Number, Number], Number]:
    def apply(base: Number, exponent: Number) -> Number:
        if abs(exponent) > MAX_BITS:
            raise OverflowError
        return function(base, exponent)

    return apply


_FUNCTIONS: dict[str, Callable[..., Number]] = {
    "min": min,
    "max": max,
    "cdiv": lambda a, b: -(-a // b),
    "sqrt": math.sqrt,
}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _bounded(operator.pow),
    ast.LShift: _bounded(operator.lshift),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.And, ast.Or, ast.Load)
_TRUTH = {"true": True, "false": False}


@dataclass(frozen=True)
class Expression:
    text: str
    tree: ast.expr = field(compare=False, repr=False)

    @classmethod
    def parse(cls, text: str, names: Collection[str]) -> "Expression":
        text = " ".join(text.split())
        if len(text) > MAX_LENGTH:
            raise ExpressionError(f"an expression may have at most {MAX_LENGTH} characters")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ExpressionError(f"'{text}' is not an expression in Python's syntax") from None
        nodes = list(ast.walk(tree))
        if len(nodes) > MAX_NODES:
            raise ExpressionError(f"'{text}' has more than {MAX_NODES} parts")
        callees = [node.func for node in nodes if isinstance(node, ast.Call)]
        for node in nodes:
            _check(node, _FUNCTIONS if node in callees else [*names, *_TRUTH], text)
        return cls(text, tree)

    def __str__(self) -> str:
        return self.text

    @property
    def names(self) -> frozenset[str]:
        found = {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}
        return frozenset(found - _FUNCTIONS.keys() - _TRUTH.keys())

    def value(self, scalars: Scalars) -> Number:
        try:
            return _evaluate(self.tree, {**_TRUTH, **scalars})
        except ZeroDivisionError:
            raise ExpressionError(f"'{self}' divides by zero") from None
        except OverflowError:
            raise ExpressionError(f"'{self}' does not fit in {MAX_BITS} bits") from None
        except (TypeError, ValueError):
            raise ExpressionError(f"'{self}' gives an operation values it cannot take") from None

    def integer(self, scalars: Scalars) -> int:
        value = self.value(scalars)
        if value != int(value):
            raise ExpressionError(f"'{self}' is {value:g}, not a whole number; use // or cdiv")
        return int(value)


def _check(node: ast.AST, names: Collection[str], text: str) -> None:
    match node:
        case ast.Name(id=name):
            if name not in names:
                raise ExpressionError(f"unknown name '{name}'; {did_you_mean(name, names)}")
        case ast.Constant(value=int() | float()) | ast.Call(func=ast.Name(), keywords=[]):
            pass
        case _ if not isinstance(node, _STRUCTURE) and type(node) not in _OPERATORS:
            raise ExpressionError(
                f"'{text}' may use only numbers, names, arithmetic, comparisons, "
                f"'a if c else b' and {', '.join(_FUNCTIONS)}"
            )


def _evaluate(node: ast.expr, scalars: Scalars) -> Number:
    result: Any
    match node:
        case ast.Constant(value=constant):
            result = constant
        case ast.Name(id=name):
            result = scalars[name]
        case ast.BinOp(left=left, op=op, right=right):
            result = _OPERATORS[type(op)](_evaluate(left, scalars), _evaluate(right, scalars))
        case ast.UnaryOp(op=unary, operand=operand):
            result = _OPERATORS[type(unary)](_evaluate(operand, scalars))
        case ast.BoolOp(op=connective, values=values):
            for value in values:
                result = _evaluate(value, scalars)
                if bool(result) == isinstance(connective, ast.Or):
                    break
        case ast.Compare(left=left, ops=ops, comparators=rest):
            pairs = pairwise(_evaluate(side, scalars) for side in (left, *rest))
            result = all(_OPERATORS[type(op)](*pair) for op, pair in zip(ops, pairs, strict=True))
        case ast.IfExp(test=test, body=body, orelse=orelse):
            result = _evaluate(body if _evaluate(test, scalars) else orelse, scalars)
        case ast.Call(func=ast.Name(id=name), args=args):
            result = _FUNCTIONS[name](*(_evaluate(argument, scalars) for argument in args))
    if isinstance(result, complex):
        raise ValueError
    if not math.isfinite(result) or (isinstance(result, int) and result.bit_length() > MAX_BITS):
        raise OverflowError
    return result
