"""A plan worked out for one case: sizes evaluated, arguments converted, the card's limits kept."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from judge.challenge.expressions import Expression, ExpressionError, Scalars
from judge.challenge.manifest import MIB, Manifest
from judge.challenge.signature import ElementType, Signature
from judge.forms.form import CudaProgram, Target, Work
from judge.forms.messages import Dim3, Entry, Launch, ScalarArgument
from judge.forms.plan.syntax import Plan, PlannedLaunch, plan_error
from judge.records.errors import Stop
from judge.records.text import describe_scalars
from judge.records.verdict import Verdict

# The same on every card that CUDA 13 supports.
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024


class Kind(IntEnum):
    """The values are those of the hundreds in cuda/include/plan/judge_parameters.h."""

    OTHER = 0
    FLOAT = 1
    SIGNED = 2
    UNSIGNED = 3
    BOOL = 4
    BFLOAT16 = 5
    E4M3 = 6
    E5M2 = 7


_BY_POINTER_ONLY = {
    Kind.BFLOAT16: ElementType.BFLOAT16,
    Kind.E4M3: ElementType.FLOAT8_E4M3FN,
    Kind.E5M2: ElementType.FLOAT8_E5M2,
}


@dataclass(frozen=True)
class KernelParameter:
    """The kind and size are those of the value, or of what a pointer points to."""

    pointer: bool
    kind: Kind
    size: int

    @property
    def type(self) -> ElementType:
        family = {Kind.FLOAT: "float", Kind.SIGNED: "int"}.get(self.kind, "uint")
        return _BY_POINTER_ONLY.get(self.kind) or ElementType(f"{family}{8 * self.size}")

    def misreads(self, held: ElementType) -> bool:
        """Any buffer may be read as integers, and integers may carry the bits of bf16 or fp8."""
        checked = self.kind is Kind.FLOAT or (self.kind in _BY_POINTER_ONLY and held.floating)
        return checked and self.type is not held


@dataclass(frozen=True)
class Kernel:
    symbol: str
    parameters: tuple[KernelParameter, ...]
    static_shared_bytes: int


@dataclass(frozen=True, kw_only=True)
class PlanProgram(CudaProgram):
    plan: Plan
    kernels: Mapping[str, Kernel]
    """By their C++ names with template arguments, such as `attend<64>`."""

    @functools.cached_property
    def resolved(self) -> dict[object, Work]:
        """A grading asks for each case's work several times."""
        return {}


def resolve(program: PlanProgram, manifest: Manifest, scalars: Scalars) -> Work:
    """Raises Stop where the plan is wrong for these scalars, or the card would refuse it."""
    if (key := (manifest.device_memory_limit, *scalars.items())) not in program.resolved:
        program.resolved[key] = _resolve(program, manifest, scalars)
    return program.resolved[key]


def _resolve(program: PlanProgram, manifest: Manifest, scalars: Scalars) -> Work:
    plan = program.plan
    scope = {**scalars, "sm_count": program.target.sm_count}
    line, launches = plan.line, []
    try:
        scratch = {name: _byte_count(size, scope) for name, size in plan.scratch.items()}
        for planned in plan.launches:
            line = planned.line
            if planned.when.value(scope):
                launches.append((planned, _entry(planned, program, manifest.signature, scope)))
    except ExpressionError as error:
        cause = f"{error} (with {describe_scalars(scalars)})"
        raise plan_error(program.submission, line, cause) from None

    if (total := sum(scratch.values()) + program.static_bytes) > manifest.device_memory_limit:
        raise Stop(
            Verdict.MEMORY_LIMIT,
            f"the plan asks for {total / MIB:,.0f} MiB of scratch with {describe_scalars(scalars)}"
            f"; the limit is {manifest.device_memory_limit // MIB:,} MiB",
        )
    for planned, entry in launches:
        name = planned.instance(scope)
        if entry.launch and (
            refusal := _refusal(entry.launch, program.kernels[name], program.target)
        ):
            raise Stop(
                Verdict.RUNTIME_ERROR,
                f"{program.submission.name}:{planned.line}: {name} cannot be launched "
                f"with {describe_scalars(scalars)}: {refusal}",
            )
    return Work(scratch, tuple(entry for _, entry in launches))


def _byte_count(size: Expression, scope: Scalars) -> int:
    if (count := size.integer(scope)) < 0:
        raise ExpressionError(f"'{size}' is {count}, and a size cannot be negative")
    return count


def _entry(
    planned: PlannedLaunch, program: PlanProgram, signature: Signature, scope: Scalars
) -> Entry:
    def dim3(dimensions: tuple[Expression, ...]) -> Dim3:
        x, y, z, *_ = *(dimension.integer(scope) for dimension in dimensions), 1, 1
        return x, y, z

    name = planned.instance(scope)
    parameters = program.kernels[name].parameters
    if len(parameters) != len(planned.args):
        raise ExpressionError(
            f"{name} takes {len(parameters)} arguments, but 'args' lists {len(planned.args)}"
        )
    args = tuple(
        _argument(argument, parameter, f"parameter {position} of {name}", signature, scope)
        for position, (argument, parameter) in enumerate(
            zip(planned.args, parameters, strict=True), start=1
        )
    )
    launch = Launch(
        f"the launch of {name} on line {planned.line}",
        dim3(planned.grid),
        dim3(planned.block),
        _byte_count(planned.shared, scope),
        bool(planned.cooperative.value(scope)),
    )
    return Entry(program.kernels[name].symbol, args, launch)


def _argument(
    argument: Expression | str,
    parameter: KernelParameter,
    place: str,
    signature: Signature,
    scope: Scalars,
) -> ScalarArgument | str:
    if isinstance(argument, str):
        if not parameter.pointer:
            raise ExpressionError(f"'{argument}' is a buffer, but {place} is not a pointer")
        held = next((t.type for t in signature.tensors if t.name == argument), None)
        if held and parameter.misreads(held):
            raise ExpressionError(
                f"'{argument}' holds {held.c_name}, but {place} points to {parameter.type.c_name}"
            )
        return argument
    if parameter.pointer:
        raise ExpressionError(f"'{argument}' is a number, but {place} is a pointer")
    if parameter.kind in (Kind.OTHER, *_BY_POINTER_ONLY) or parameter.size > 8:
        raise ExpressionError(f"{place} is not a pointer or a plain number, so no plan can pass it")
    if parameter.kind is Kind.FLOAT:
        return ScalarArgument(parameter.type, float(argument.value(scope)))
    if parameter.kind is Kind.BOOL:
        return ScalarArgument(parameter.type, int(bool(argument.value(scope))))
    value, span = argument.integer(scope), 256**parameter.size
    lowest = -span // 2 if parameter.kind is Kind.SIGNED else 0
    if not lowest <= value < lowest + span:
        raise ExpressionError(
            f"'{argument}' is {value}, which does not fit {place} ({parameter.type.c_name})"
        )
    return ScalarArgument(parameter.type, value)


def _refusal(launch: Launch, kernel: Kernel, target: Target) -> str | None:
    if (threads := math.prod(launch.block)) > MAX_THREADS:
        return f"its block has {threads} threads, and the most is {MAX_THREADS}"
    for what, sizes, limits in (
        ("grid", launch.grid, MAX_GRID),
        ("block", launch.block, MAX_BLOCK),
    ):
        for axis, size, limit in zip("xyz", sizes, limits, strict=True):
            if not 1 <= size <= limit:
                return f"{what}.{axis} is {size}, and must be from 1 to {limit}"
    if (shared := launch.shared + kernel.static_shared_bytes) > target.max_shared_bytes:
        return (
            f"it needs {shared} bytes of shared memory, and the most is {target.max_shared_bytes}"
        )
    return None
