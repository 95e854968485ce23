"""The families of inputs that a challenge's written cases use, and where else each may be drawn.

A draw that was written for one size may count on it: indices below N, or offsets that end at nnz.
It can only know a scalar by holding a number, so a scalar that such a number follows from case to
case stays as written. A draw that takes `scalars` as an argument need hold none.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral, Real
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from judge.challenge.cases import Case, constant, normal, uniform
from judge.challenge.expressions import Scalars

_MOST_PARTS = 2000
_UNKNOWN = object()


@dataclass
class Family:
    uses: list[tuple[Case, Scalars]] = field(default_factory=list)
    """Each written case, with the scalars that must stay as they are in it."""


def find_families(cases: Sequence[Case]) -> list[Family]:
    """In the order of their first use. Values that are written out are no family."""
    cases = [c for c in cases if callable(c.inputs) or any(map(callable, c.inputs.values()))]
    parts = [[((), _UNKNOWN)] if c.shapes else list(_parts(c.inputs, (), set())) for c in cases]
    numbers: dict[Hashable, list[tuple[Any, Scalars]]] = defaultdict(list)
    for case, held in zip(cases, parts, strict=True):
        for place, part in held:
            if isinstance(part, Real):
                numbers[place].append((part, case.scalars))
    followed = {place: _followed(uses) for place, uses in numbers.items()}

    families: dict[Hashable, Family] = {}
    for case, held in zip(cases, parts, strict=True):
        names = {name for place, _ in held for name in followed.get(place, ())}
        opaque = any(part is _UNKNOWN for _, part in held)
        kept = {name: value for name, value in case.scalars.items() if opaque or name in names}
        key = tuple(part for place, part in held if not followed.get(place))
        families.setdefault(key, Family()).uses.append((case, kept))
    return list(families.values())


def _followed(uses: Sequence[tuple[float, Scalars]]) -> list[str]:
    """The scalars that a held number equals; or all, if it may be worked out from them."""
    names = list(uses[0][1])
    if equal := [n for n in names if all(_same(v, s[n]) for v, s in uses)]:
        return equal
    by_scalars = {tuple(scalars.values()) for _, scalars in uses}
    determined = len({(value, *scalars.values()) for value, scalars in uses}) == len(by_scalars)
    # Numbers that an author picks for a few cases are few. Those from a formula are many.
    return names if determined and len({value for value, _ in uses}) >= 3 else []


def _same(held: float, scalar: float) -> bool:
    """A float may have been rounded on its way."""
    if isinstance(held, Integral):
        return held == scalar
    return not isinstance(scalar, Integral) and math.isclose(held, scalar, rel_tol=1e-2)


def _parts(thing: object, place: Hashable, seen: set[int]) -> Iterator[tuple[Hashable, Any]]:
    """The code and the constants that a draw can reach, each with the place that holds it."""
    if isinstance(thing, Real | str | CodeType | None | uniform | normal | constant):
        yield place, thing
    elif len(seen) > _MOST_PARTS or (inner := _inside(thing)) is None:
        yield place, _UNKNOWN
    elif id(thing) not in seen:
        seen.add(id(thing))
        for index, part in enumerate(inner):
            yield from _parts(part, (getattr(thing, "__code__", place), index), seen)


def _inside(thing: object) -> Sequence[object] | None:
    module = str(getattr(thing, "__module__", "")).partition(".")[0]
    match thing:
        case ModuleType() | type():
            return []
        case _ if callable(thing) and module in ("builtins", "math", "numpy", "torch"):
            return []
        case FunctionType(__code__=code):
            held = [cell.cell_contents for cell in thing.__closure__ or ()]
            named = [thing.__globals__.get(name) for name in _names(code)]
            return [code, thing.__defaults__, thing.__kwdefaults__, *held, *named]
        case MethodType():
            return [thing.__func__, thing.__self__]
        case partial():
            return [thing.func, thing.args, thing.keywords]
        case Mapping():
            return [part for entry in thing.items() for part in entry]
        case list() | tuple():
            return thing
        case Sized():  # Such as an array, which may have been made for one size.
            return None
    return [getattr(thing, "__dict__", None)]


def _names(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for part in inner for name in _names(part))]
