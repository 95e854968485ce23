"""challenge.yaml: all that is known of a challenge without running its Python."""

import keyword
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from judge.challenge.document import DocumentError, Node, read_document
from judge.challenge.expressions import Expression, Scalars
from judge.challenge.signature import (
    ElementType,
    Parameter,
    Role,
    ScalarParameter,
    Shape,
    Signature,
    TensorParameter,
)
from judge.records.errors import BrokenChallenge, did_you_mean

FORMAT = 1
MIB = 2**20
DEFAULT_DEVICE_MEMORY = 4096 * MIB
DEFAULT_HOST_MEMORY = 4096 * MIB
DIFFICULTIES = ("easy", "medium", "hard")
PLACING = ("topic", "order")
"""The keys that say only where a challenge is listed."""
STOCK_SETTINGS = "stock_settings"
"""Among a call's scalars, it has a problem's solution run with torch's default use of TF32."""

_TYPES = {name: kind for kind in ElementType for name in (kind.value, kind.c_name)} | {
    "__half": ElementType.FLOAT16,
    "nv_bfloat16": ElementType.BFLOAT16,
}
_TENSOR = re.compile(r"(\w+)\s+(\w+)\s*(\[.*\])")


@dataclass(frozen=True)
class SizeLimit:
    """low ≤ quantity ≤ high. The quantity is a scalar, or several bounded together (M * N)."""

    quantity: Expression
    low: Expression
    high: Expression

    def holds(self, scalars: Scalars) -> bool:
        return self.low.value(scalars) <= self.quantity.value(scalars) <= self.high.value(scalars)


@dataclass(frozen=True)
class ValueLimit:
    """Bounds each element of an input, or of a quantity that challenge.py has in MEASURES."""

    name: str
    low: float
    high: float


@dataclass(frozen=True)
class Limits:
    sizes: tuple[SizeLimit, ...] = ()
    rules: tuple[Expression, ...] = ()
    values: tuple[ValueLimit, ...] = ()

    def admit(self, scalars: Scalars) -> bool:
        return all(size.holds(scalars) for size in self.sizes) and all(
            rule.value(scalars) for rule in self.rules
        )


class Metric(StrEnum):
    NMSE = "nmse"
    RELATIVE_ERROR = "relative_error"


@dataclass(frozen=True)
class Gate:
    """A bound on a whole output, on top of the budget of each element."""

    output: str
    metric: Metric
    limit: float


@dataclass(frozen=True)
class Problem:
    """A challenge that is one file with a model. A solution's process may know all of this."""

    file: Path
    source: str
    seed: int
    """For the weights, and for whatever the model draws as it runs."""
    arguments: str
    result: str
    """How the signature's tensors are passed and returned, for `filled_in`."""
    shapes: Mapping[str, Shape]
    weight_bytes: int
    all_float32: bool
    """Then a solution's weights are cast to float32, as KernelBench casts them."""

    @property
    def build_seconds(self) -> int:
        """Allowed for making the weights, which one core of the host draws."""
        return self.weight_bytes // (128 * MIB)


def filled_in(expression: str, tensors: Mapping[str, object]) -> Any:
    """Only for the judge's own spelling of a nest of tensors and constants, such as `[A, 3.14]`."""
    return eval(expression, {"__builtins__": {}, "inf": math.inf, "nan": math.nan}, dict(tensors))


@dataclass(frozen=True)
class Manifest:
    name: str
    directory: Path
    title: str
    difficulty: str
    signature: Signature
    limits: Limits
    time_limit: float
    """Seconds for one call."""
    device_memory_limit: int = DEFAULT_DEVICE_MEMORY
    """Bytes that a submission may take beyond its arguments."""
    host_memory_limit: int = DEFAULT_HOST_MEMORY
    gates: tuple[Gate, ...] = ()
    topic: str = ""
    order: float | None = None
    """Its place in a list of challenges, lowest first."""
    problem: Problem | None = None

    @property
    def location(self) -> Path:
        """What names the challenge: its directory, or its one file."""
        return self.problem.file if self.problem else self.directory


def read_manifest(directory: Path) -> Manifest:
    path = directory / "challenge.yaml"
    try:
        return _manifest(read_document(path.read_text("utf-8-sig")), directory)
    except DocumentError as error:
        raise BrokenChallenge(f"{path}:{error.line}: {error}") from None
    except UnicodeDecodeError:
        raise BrokenChallenge(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise BrokenChallenge(f"{path}: {error.strerror}") from None


def _manifest(root: Node, directory: Path) -> Manifest:
    version = {key.lower(): node for key, node in root.entries().items()}.get("format")
    if version and version.text() != str(FORMAT):
        version.fail(f"this judge reads format {FORMAT}, not '{version.text()}'")
    fields = root.fields(
        ["format", "title", "signature", "time_limit"],
        ["difficulty", "limits", "device_memory_mib", "host_memory_mib", "gates", *PLACING],
    )
    absent = Node("", root.line)
    signature = _signature(fields["signature"])
    difficulty = fields.get("difficulty", absent).text().lower() or "medium"
    if difficulty not in DIFFICULTIES:
        fields["difficulty"].fail(f"unknown difficulty; {did_you_mean(difficulty, DIFFICULTIES)}")

    def memory(key: str, default: int) -> int:
        return int(_positive(fields[key]) * MIB) if key in fields else default

    return Manifest(
        name=directory.name,
        directory=directory,
        title=fields["title"].text(),
        difficulty=difficulty,
        signature=signature,
        limits=_limits(fields.get("limits", absent), signature),
        time_limit=_positive(fields["time_limit"]),
        device_memory_limit=memory("device_memory_mib", DEFAULT_DEVICE_MEMORY),
        host_memory_limit=memory("host_memory_mib", DEFAULT_HOST_MEMORY),
        gates=_gates(fields.get("gates", absent), signature),
        topic=" ".join(fields.get("topic", absent).text().split()),
        order=fields["order"].number() if "order" in fields else None,
    )


def _positive(node: Node) -> float:
    if (number := node.number()) <= 0:
        node.fail("must be greater than zero")
    return number


def _signature(node: Node) -> Signature:
    entries = node.entries()
    scalars = [name for name, entry in entries.items() if "[" not in entry.text()]
    signature = Signature(tuple(_parameter(*entry, scalars) for entry in entries.items()))
    if not signature.outputs:
        node.fail("the signature has no output; add one such as 'output: out float32[N]'")
    return signature


def _parameter(name: str, node: Node, scalars: list[str]) -> Parameter:
    def element_type(word: str) -> ElementType:
        if word.lower() not in _TYPES:
            node.fail(f"unknown type '{word}'; {did_you_mean(word, _TYPES)}")
        return _TYPES[word.lower()]

    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
        node.fail(f"'{name}' cannot name an argument in both C and Python")
    if name in scalars:
        if element_type(node.text()).narrow:
            node.fail(f"a scalar cannot be {node.text()}; use float")
        return ScalarParameter(name, element_type(node.text()))
    match = _TENSOR.fullmatch(node.text())
    if not match or match[1].lower() not in list(Role):
        node.fail("a tensor reads 'in float32[M, d]', with the role in, out or inout")
    dimensions = read_document(match[3], node.line).items()
    shape = tuple(dimension.expression(scalars) for dimension in dimensions)
    return TensorParameter(name, element_type(match[2]), Role(match[1].lower()), shape)


def _limits(node: Node, signature: Signature) -> Limits:
    def bounds(entry: Node) -> list[Node]:
        if len(entry.items()) != 2:
            entry.fail("a limit reads [lowest, highest]")
        return entry.items()

    names = [scalar.name for scalar in signature.scalars]
    fields = node.fields([], ["sizes", "rules", "values"])
    absent = Node("", node.line)
    return Limits(
        sizes=tuple(
            SizeLimit(*(part.expression(names) for part in (Node(key, entry.line), *bounds(entry))))
            for key, entry in fields.get("sizes", absent).entries().items()
        ),
        rules=tuple(rule.expression(names) for rule in fields.get("rules", absent).items()),
        values=tuple(
            ValueLimit(name, *(bound.number() for bound in bounds(entry)))
            for name, entry in fields.get("values", absent).entries().items()
        ),
    )


def _gates(node: Node, signature: Signature) -> tuple[Gate, ...]:
    outputs = [output.name for output in signature.outputs]
    gates = []
    for output, entry in node.entries().items():
        if output not in outputs:
            entry.fail(f"'{output}' is not an output; {did_you_mean(output, outputs)}")
        for metric, limit in entry.fields([], list(Metric)).items():
            gates.append(Gate(output, Metric(metric), _positive(limit)))
    return tuple(gates)
