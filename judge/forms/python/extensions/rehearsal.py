"""Runs a file with stand-ins for torch and all other libraries, to hear what it will build.

`rehearsal.py FILE DESCRIPTOR` runs in the sandbox. What it hears is only a guess: the real call
looks its build up by its own arguments.
"""

import ast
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

_BUILDER = re.compile(r"(^|cpp_extension\.)load$|load_inline$")
_STRAIGHT = (
    *(ast.Import, ast.ImportFrom, ast.alias, ast.Assign, ast.AugAssign, ast.Expr, ast.keyword),
    *(ast.Name, ast.expr_context, ast.Constant, ast.JoinedStr, ast.FormattedValue),
    *(ast.List, ast.Tuple, ast.Dict, ast.BinOp, ast.operator),
)
"""What neither branches nor asks anything of a stand-in or of the machine."""


class Rehearsal:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        os.environ[ARCHITECTURES] = "native"  # It is set for the real run too.
        self.environment = dict(os.environ)
        self.heard = False
        self.certain = False
        """The real run can have gone no other way, and nothing can catch this call's exception."""

    def build(self, builder: str, /, *args: Any, **kwargs: Any) -> "StandIn":
        if request := request_of(builder, args, kwargs, self.environment):
            self.heard = True
            line = msgspec.json.encode((request, self.certain))
            os.write(self.descriptor, line + b"\n")
        return StandIn()

    def run(self, statements: list[ast.stmt]) -> None:
        names: dict[str, Any] = {"__name__": "submission", "__file__": "submission.py"}
        names |= {"torch": StandIn(), "nn": StandIn()}  # A solution may use its problem's.
        straight = True
        for statement in statements:
            call = getattr(statement, "value", None)
            callee = names.get(getattr(getattr(call, "func", None), "id", ""))
            builds = isinstance(callee, partial) and callee.func == self.build
            if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
                nodes = (node for node in ast.walk(statement) if not (builds and node is call))
                straight &= all(isinstance(node, _STRAIGHT) for node in nodes)
            self.certain = straight and builds
            try:
                _execute(statement, names)
            except BaseException:
                straight = False
        self.certain = False
        if not self.heard:
            _force([*filter(_builds, statements)], names)


def _force(statements: list[ast.stmt], names: dict[str, Any], instance: object = None) -> None:
    """Many files build only in some function, under some condition. This runs it regardless."""
    for statement in statements:
        with suppress(BaseException):
            match statement:
                case ast.ClassDef(name=name, body=body) if _builds(statement):
                    methods = [
                        s for s in body if _builds(s) or getattr(s, "name", "") == "__init__"
                    ]
                    _force(methods, dict(names), object.__new__(names[name]))
                case ast.FunctionDef() if _builds(statement) or instance is not None:
                    _force(statement.body, names | _arguments(statement.args, names, instance))
                case ast.If() | ast.Try():
                    _force(statement.body + statement.orelse, names)
                case ast.With() if _builds(statement):
                    _force(statement.body, names)
                case ast.Return(value=ast.expr() as value):
                    _evaluate(value, names)
                case _:
                    _execute(statement, names)


def _arguments(given: ast.arguments, names: dict[str, Any], instance: object) -> dict[str, Any]:
    arguments: dict[str, Any] = {each.arg: StandIn() for each in given.args}
    for each, default in zip(reversed(given.args), reversed(given.defaults), strict=False):
        arguments[each.arg] = _evaluate(default, names)
    return arguments if instance is None else arguments | {"self": instance, "cls": instance}


def _execute(statement: ast.stmt, names: dict[str, Any]) -> None:
    exec(compile(ast.Module([statement], []), "", "exec"), names)


def _evaluate(expression: ast.expr, names: dict[str, Any]) -> object:
    return eval(compile(ast.Expression(expression), "", "eval"), names)


def _builds(statement: ast.stmt) -> bool:
    calls = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(_BUILDER.search(ast.unparse(callee)) for callee in calls)


class StandIn:
    """Any module, class, function or value. It cannot be written into a source."""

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

    def __repr__(self) -> str:
        raise TypeError

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        """As a finder and loader, it stands in for all but the standard library."""
        if name.partition(".")[0] in sys.stdlib_module_names:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> "StandIn":
        return StandIn()


if __name__ == "__main__":
    StandIn.rehearsal = Rehearsal(int(sys.argv[2]))
    tree = ast.parse(Path(sys.argv[1]).read_text("utf-8"))
    sys.meta_path.insert(0, StandIn())
    StandIn.rehearsal.run(tree.body)
    os._exit(0)
