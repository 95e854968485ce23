"""Makes the Python of a @triton.jit function mean in the interpreter what it means to the compiler.

Left alone, the interpreter runs it nearly as it stands. Then `a and b` of two masks is just `b`,
and a loop's variable is a Python integer, which has no `.to` and divides otherwise when negative.
"""

import ast
import builtins
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any

import triton.language as tl
from triton.language.extra.cuda import libdevice
from triton.language.semantic import TritonSemantic
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from judge.runner.cpu.python.child import reductions
from judge.runner.cpu.python.child.builder import Builder, numbers
from judge.runner.cpu.python.child.meter import OPERATION, Meter

_SELF = "_judge"
_STUBS = "triton.language.extra.libdevice"
_BUILTINS = {
    builtins.min: tl.core.builtin_min,
    builtins.max: tl.core.builtin_max,
    builtins.print: tl.core.device_print,
}
_FREE_FUNCTIONS = {"reduce", "associative_scan"} | {
    name for name, function in vars(tl.math).items() if tl.core.is_builtin(function)
}
"""The interpreter patches these as functions, but not as a tensor's methods."""


def plain(value: Any) -> Any:
    return value.value if isinstance(value, tl.constexpr) else value


def _hook(name: str, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(_SELF, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), []), arguments[0])


def _later(expression: ast.expr) -> ast.expr:
    nothing = ast.arguments([], [], None, [], [], None, [])
    return ast.copy_location(ast.Lambda(nothing, expression), expression)


class _Rewriter(ast.NodeTransformer):
    """Sends each construct that the compiler treats specially to a method of Language."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        for parameter in node.args.args:
            parameter.annotation = None
        node.args.defaults = []
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        node.value = _hook("assigned", self.visit(node.value))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value:
            value = self.visit(node.value)
            constant = ast.unparse(node.annotation).strip("'").endswith("constexpr")
            node.value = value if constant else _hook("assigned", value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            return node
        return _hook("attribute", self.visit(node.value), ast.Constant(node.attr))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        return _hook("plain", node) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = _hook("callable", node.func)
        return _hook("plain", node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        name = "every" if isinstance(node.op, ast.And) else "some"
        return _hook(name, *(_later(self.visit(value)) for value in node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _hook("negated", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.copy_location(ast.Pass(), node)  # A card checks it only with TRITON_DEBUG.

    def visit_If(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        self.generic_visit(node)
        node.test = _hook("truth", node.test)
        return node

    visit_IfExp = visit_If

    def visit_While(self, node: ast.While) -> ast.AST:
        self.visit_If(node)
        node.body.insert(0, ast.copy_location(ast.Expr(_hook("turn", ast.Constant(None))), node))
        scope = ast.withitem(_hook("looping", ast.Constant(None)))
        return ast.copy_location(ast.With([scope], [node]), node)


class Language:
    plain = staticmethod(plain)

    def __init__(self, builder: Builder, meter: Meter) -> None:
        self._builder, self._meter = builder, meter
        self._semantic = TritonSemantic(builder)
        self._bodies: dict[int, tuple[JITFunction, Callable[..., Any]]] = {}
        self._whiles: list[int] = []
        interpreter.interpreter_builder, interpreter.interpreter_semantic = builder, self._semantic

    @contextmanager
    def interpreted(self) -> Iterator[None]:
        """Meanwhile triton.language computes, and cannot be compiled."""
        scope = interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
        for module in (tl, tl.core):
            scope.set_attr(module, "range", self._range)
            scope.set_attr(module, "static_range", _static_range)
            scope.set_attr(module, "reduce", functools.partial(reductions.reduce, self.callable))
            scope.set_attr(
                module, "associative_scan", functools.partial(reductions.scan, self.callable)
            )
            for hint in ("multiple_of", "max_contiguous", "max_constancy"):
                scope.set_attr(module, hint, lambda input, values: input)
            for settled in ("static_print", "static_assert", "assume"):
                scope.set_attr(module, settled, lambda *args, **options: None)
        scope.set_attr(tl.tensor, "__index__", lambda tensor: int(tensor.handle.data.item()))
        scope.set_attr(tl.tensor, "__bool__", lambda tensor: True)  # Triton's own `if mask:`.
        try:
            yield
        finally:
            scope.restore()

    def steps_in_while(self) -> int:
        """Since the outermost `while` that is still running began."""
        return self._meter.steps - self._whiles[0] if self._whiles else 0

    def callable(self, function: Any) -> Any:
        if isinstance(function, JITFunction):
            return self._body(function)
        if function is range:
            return self._range
        if getattr(function, "__module__", None) == _STUBS:
            function = getattr(libdevice, function.__name__)
        elif isinstance(function, type(min)):
            function = _BUILTINS.get(function, function)
        elif getattr(function, "__module__", None) == tl.core.__name__:  # Imported by its name.
            function = (
                function
                if hasattr(function, "__self__")
                else getattr(tl, function.__name__, function)
            )
        if tl.core.is_builtin(function):
            return functools.partial(function, _semantic=self._semantic)
        return function

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, ModuleType):
            return plain(getattr(owner, name))
        if name == "value" and not hasattr(owner, name):  # Of what the compiler has as a constexpr.
            return owner
        if isinstance(owner, tl.tensor) and name in _FREE_FUNCTIONS:
            return functools.partial(getattr(tl, name), owner)
        found = getattr(owner, name)
        if isinstance(found, JITFunction) and isinstance(owner, tl.core.base_value):
            return functools.partial(self._body(found), owner)
        return plain(found)

    def assigned(self, value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(self.assigned, value))
        value = plain(value)
        return self._semantic.to_tensor(value) if isinstance(value, int | float) else value

    def every(self, *operands: Callable[[], Any]) -> Any:
        return self._logical(operands, False, self._semantic.logical_and)

    def some(self, *operands: Callable[[], Any]) -> Any:
        return self._logical(operands, True, self._semantic.logical_or)

    def _logical(self, operands: Any, decisive: bool, combine: Callable[[Any, Any], Any]) -> Any:
        """Only a constant cuts the evaluation short."""
        tensors, value = [], None
        for operand in operands:
            if isinstance(value := operand(), tl.tensor):
                tensors.append(value)
            elif bool(value) is decisive:
                return value
        return functools.reduce(combine, tensors) if tensors else value

    def truth(self, value: Any) -> bool:
        if not isinstance(value, tl.tensor):
            return bool(value)
        if value.handle.data.size > 1:
            raise reductions.BranchOnBlock("it cannot branch on a block")
        return bool(numbers(value.handle).item())

    def negated(self, value: Any) -> Any:
        return self._semantic.not_(value) if isinstance(value, tl.tensor) else not value

    @contextmanager
    def looping(self, _: None) -> Iterator[None]:
        self._whiles.append(self._meter.steps)
        try:
            yield
        finally:
            self._whiles.pop()

    def turn(self, _: None) -> None:
        self._meter.spend(OPERATION)

    def _range(self, arg1: Any, arg2: Any = None, step: Any = None, *_: Any, **__: Any) -> Any:
        bounds = (*((0, arg1) if arg2 is None else (arg1, arg2)), 1 if step is None else step)
        kinds = (self._semantic.to_tensor(bound).dtype for bound in bounds)
        kind = functools.reduce(self._semantic.integer_promote_impl, kinds)
        for index in range(*bounds):
            self._meter.spend(OPERATION)
            yield self._builder.constant(index, kind)

    def _body(self, function: JITFunction) -> Callable[..., Any]:
        if id(function) not in self._bodies:
            original, tree = function.fn, function.parse()
            decorators = len(function.raw_src) - len(function.src.splitlines(keepends=True))
            tree = ast.fix_missing_locations(_Rewriter().visit(tree))
            ast.increment_lineno(tree, function.starting_line_number + decorators - 1)
            scope = {name: plain(value) for name, value in function.get_capture_scope().items()}
            scope[_SELF] = self
            made: dict[str, Any] = {}
            exec(compile(tree, original.__code__.co_filename, "exec"), scope, made)
            (body,) = made.values()
            body.__defaults__ = tuple(map(plain, original.__defaults__ or ()))
            self._bodies[id(function)] = function, body
        return self._bodies[id(function)][1]


def _static_range(arg1: int, arg2: int | None = None, step: int | None = None) -> range:
    return range(*((0, arg1) if arg2 is None else (arg1, arg2)), step or 1)
