"""The launch plan as written: parsed, with every name in it checked."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from judge.challenge.document import DocumentError, Node, read_document
from judge.challenge.expressions import Expression, Scalars
from judge.challenge.signature import Signature
from judge.forms.cuda.text import COMMENT_OR_LITERAL, without_comments
from judge.forms.submission import Submission
from judge.records.errors import CompileError

MAX_LAUNCHES = 64
MAX_ARGUMENTS = 256
MAX_SCRATCH_BUFFERS = 32

_PLAN_OPENING = re.compile(r"/\*++\s*+judge\b:?[^\S\n]*+(?=[\n{#]|\w++:)", re.IGNORECASE)
_PLAN_KEY = re.compile(r"""\b(launches|kernel|grid|block|args)["']?\s*+:""", re.IGNORECASE)
_OPTION = re.compile(
    r"--?use_fast_math|--?extra-device-vectorization|--?restrict|--?expt-relaxed-constexpr|-O3"
    r"|--?(ftz|prec-div|prec-sqrt|fmad)=(true|false)|--?maxrregcount=\d{2,3}"
    r"|--?std=c\+\+(17|20)|-D[A-Za-z_]\w*(=[\w.+-]*)?",
    re.ASCII,
)
_KERNEL = re.compile(r"((?:[A-Za-z_]\w*::)*[A-Za-z_]\w*)\s*(?:<(.*)>)?", re.ASCII | re.DOTALL)
_CPP_NAME = re.compile(r"(?:unsigned |signed |long )*(?:[A-Za-z_]\w*::)*[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True)
class PlannedLaunch:
    line: int
    kernel: str
    template: tuple[Expression | str, ...] | None
    """A string is a C++ name, such as a type."""
    grid: tuple[Expression, ...]
    block: tuple[Expression, ...]
    shared: Expression
    args: tuple[Expression | str, ...]
    """A string names a buffer."""
    when: Expression
    cooperative: Expression

    def instance(self, scalars: Scalars) -> str:
        """The kernel's C++ name, with its template arguments."""

        def spell(argument: Expression | str) -> str:
            if isinstance(argument, str):
                return argument
            value = argument.value(scalars)
            return str(value).lower() if isinstance(value, bool) else str(argument.integer(scalars))

        if self.template is None:
            return self.kernel
        return f"{self.kernel}<{', '.join(map(spell, self.template))}>"


@dataclass(frozen=True)
class Plan:
    line: int
    scratch: Mapping[str, Expression]
    options: tuple[str, ...]
    launches: tuple[PlannedLaunch, ...]


def plan_error(submission: Submission, line: int, cause: str) -> CompileError:
    """Logged as the compiler would, so that editors and pages can point at the line."""
    return CompileError(
        f"{submission.name}:{line}: launch plan: {cause}",
        f"{submission.name}({line}): error: launch plan: {cause}\n",
    )


def plan_comments(text: str) -> list[tuple[str, int]]:
    """The first two: each one's text, and the line on which that begins.

    Other comments open with the word too. A plan has five keys, of which a typo may spoil one. A
    comment with fewer is a faulty plan only if the file offers nothing else to run.
    """
    whole, faulty = [], []
    for token in COMMENT_OR_LITERAL.finditer(text):
        if opening := _PLAN_OPENING.match(token[0]):
            body = token[0][opening.end() :].removesuffix("/").rstrip("*")
            keys = {key.lower() for key in _PLAN_KEY.findall(body)}
            if len(keys) >= 4:
                whole.append((body, token.start() + opening.end()))
            elif keys or not body.partition("\n")[0]:
                faulty.append((body, token.start() + opening.end()))
    if faulty and re.search(r"\bsolve\b", without_comments(text)):
        faulty = []
    return [(body, 1 + text.count("\n", 0, start)) for body, start in (whole or faulty)[:2]]


def parse_plan(submission: Submission, signature: Signature) -> Plan:
    (text, line), *others = plan_comments(submission.text)
    if others:
        raise plan_error(submission, others[0][1], "a file may hold only one plan")
    try:
        return _plan(read_document(_without_margin(text), line), signature)
    except DocumentError as error:
        raise plan_error(submission, error.line, str(error)) from None


def _without_margin(comment: str) -> str:
    """The line that opens the comment has no margin. The others may share one, stars included."""
    first, *lines = comment.expandtabs(4).replace("\N{NO-BREAK SPACE}", " ").split("\n")
    if all(line.lstrip().startswith("*") for line in lines if line.strip()):
        lines = [line.lstrip().removeprefix("*") for line in lines]
    return first + "\n" + textwrap.dedent("\n".join(lines))


def _plan(root: Node, signature: Signature) -> Plan:
    fields = root.fields(["launches"], ["scratch", "options"])
    absent = Node("", root.line)
    scalars = [*(scalar.name for scalar in signature.scalars), "sm_count"]
    tensors = [tensor.name for tensor in signature.tensors]

    scratch = fields.get("scratch", absent).entries()
    if len(scratch) > MAX_SCRATCH_BUFFERS:
        fields["scratch"].fail(f"at most {MAX_SCRATCH_BUFFERS} scratch buffers are allowed")
    for name, node in scratch.items():
        if not name.isidentifier() or name in (*scalars, *tensors):
            node.fail(f"scratch cannot be named '{name}': it needs a name of its own")

    options = []
    for node in fields.get("options", absent).items():
        for option in node.text().split():
            if not _OPTION.fullmatch(option):
                node.fail(
                    f"the option '{option}' is not allowed; these are: --use_fast_math, --ftz=, "
                    "--prec-div=, --prec-sqrt=, --fmad=, --maxrregcount=, --std=, --restrict, "
                    "--extra-device-vectorization, -DNAME=VALUE"
                )
            options.append(option)

    launches = fields["launches"].items()
    if not 1 <= len(launches) <= MAX_LAUNCHES:
        fields["launches"].fail(f"a plan has from 1 to {MAX_LAUNCHES} launches")
    return Plan(
        root.line,
        {name: node.expression(scalars) for name, node in scratch.items()},
        tuple(options),
        tuple(_launch(node, scalars, [*tensors, *scratch]) for node in launches),
    )


def _launch(node: Node, scalars: list[str], buffers: list[str]) -> PlannedLaunch:
    fields = node.fields(["kernel", "grid", "block", "args"], ["shared", "when", "cooperative"])

    def dimensions(key: str) -> tuple[Expression, ...]:
        if not 1 <= len(fields[key].items()) <= 3:
            fields[key].fail(f"'{key}' has one, two or three dimensions")
        return tuple(item.expression(scalars) for item in fields[key].items())

    def optional(key: str, default: str) -> Expression:
        return fields.get(key, Node(default, node.line)).expression(scalars)

    def argument(item: Node) -> Expression | str:
        if item.text() in buffers:
            return item.text()
        expression = item.expression([*scalars, *buffers])
        if pointers := expression.names.intersection(buffers):
            item.fail(f"'{min(pointers)}' is a buffer: pass it alone, and its offset as a scalar")
        return expression

    def template_argument(item: Node) -> Expression | str:
        text = item.text()
        is_name = _CPP_NAME.fullmatch(text) and text not in (*scalars, "True", "False")
        return text if is_name else item.expression(scalars)

    if len(fields["args"].items()) > MAX_ARGUMENTS:
        fields["args"].fail(f"a launch has at most {MAX_ARGUMENTS} arguments")
    kernel = fields["kernel"]
    if not (match := _KERNEL.fullmatch(kernel.text())):
        kernel.fail(f"'{kernel.text()}' is not a kernel's name, such as attend or attend<64>")
    parts = [Node(part.strip(), kernel.line) for part in (match[2] or "").split(",") if part]
    template = tuple(map(template_argument, Node(parts, kernel.line).items()))
    return PlannedLaunch(
        line=node.line,
        kernel=match[1],
        template=None if match[2] is None else template,
        grid=dimensions("grid"),
        block=dimensions("block"),
        shared=optional("shared", "0"),
        args=tuple(map(argument, fields["args"].items())),
        when=optional("when", "true"),
        cooperative=optional("cooperative", "false"),
    )
