"""Runs a file with stand-ins for torch and all other libraries, to hear what it will build.

`rehearsal.py FILE DESCRIPTOR` runs in the sandbox. What it hears is only a guess: the real call
looks its build up by its own arguments.
"""

import ast
import inspect
import os
import re
import sys
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import msgspec

from judge.forms.python.extensions.request import ARCHITECTURES, BUILDERS, request_of

_BUILDS = re.compile(rf"\b(?:{'|'.join(BUILDERS)})\b")


class Rehearsal:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        os.environ[ARCHITECTURES] = "native"  # It is set for the real run too.
        self.environment = dict(os.environ)
        self.heard = False
        self.faithful = True
        """So far, the real run can have gone no other way."""
        self.unguarded = False
        """The statement is a plain call at the top level, whose exception nothing can catch."""

    def build(self, builder: str, /, *args: Any, **kwargs: Any) -> "StandIn":
        if request := request_of(builder, args, kwargs, self.environment):
            self.heard = True
            line = msgspec.json.encode((request, self.faithful and self.unguarded))
            os.write(self.descriptor, line + b"\n")
        return StandIn()

    def run(self, statements: list[ast.stmt]) -> None:
        names: dict[str, Any] = {"__name__": "submission", "__file__": "submission.py"}
        names |= {"torch": StandIn(), "nn": StandIn()}  # A solution may use its problem's.
        for statement in statements:
            call = getattr(statement, "value", None)
            callee = names.get(getattr(getattr(call, "func", None), "id", ""))
            self.unguarded = isinstance(callee, partial) and callee.func == self.build
            try:
                exec(compile(ast.Module([statement], []), "", "exec"), names)
            except BaseException:
                self.faithful = False
        self.faithful = False
        for statement in () if self.heard else statements:
            self._call_builders(statement, names)

    def _call_builders(self, statement: ast.stmt, names: dict[str, Any]) -> None:
        """Some files build only when a function or a constructor is first called."""
        if isinstance(statement, ast.FunctionDef | ast.ClassDef) and _builds(statement):
            made = _call(names.get(statement.name))
            for method in statement.body if isinstance(statement, ast.ClassDef) else ():
                if not self.heard and _builds(method):
                    _call(getattr(made, getattr(method, "name", ""), None))


def _builds(statement: ast.stmt) -> bool:
    return bool(_BUILDS.search(ast.dump(statement)))


def _call(function: Any) -> object:
    with suppress(BaseException):
        parameters = inspect.signature(function).parameters.values()
        return function(*(StandIn() for each in parameters if each.default is each.empty))
    return None


class StandIn:
    """Any module, class, function or value. What depends on the real one fails, or is noted."""

    rehearsal: Rehearsal
    __path__: tuple[()] = ()
    __all__ = BUILDERS

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return partial(self.rehearsal.build, name) if name in BUILDERS else StandIn()

    def __call__(self, *_: object, **__: object) -> "StandIn":
        return StandIn()

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (StandIn,)

    def __bool__(self) -> bool:
        self.rehearsal.faithful = False
        return True

    def __eq__(self, other: object) -> bool:
        return not self

    def __repr__(self) -> str:
        raise TypeError

    __hash__ = object.__hash__

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        """As a finder and loader, it stands in for all but the standard library."""
        library = name.partition(".")[0]
        if library in sys.stdlib_module_names:
            return None
        if library not in ("torch", "triton", "numpy"):  # It may be missing, and that be caught.
            self.rehearsal.faithful = False
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> "StandIn":
        return StandIn()


if __name__ == "__main__":
    StandIn.rehearsal = Rehearsal(int(sys.argv[2]))
    tree = ast.parse(Path(sys.argv[1]).read_text("utf-8"))
    sys.meta_path.insert(0, StandIn())
    StandIn.rehearsal.run(tree.body)
    os._exit(0)
