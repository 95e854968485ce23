"""Holds every rule of the error budget against torch's own samples of its operations (OpInfo).

python -m benchmarks.operations [--device cuda] [--samples N] [--jobs N] [OPERATION...]

On each sample that gets a budget, the exact value must be torch's float64 result, and torch's own
result must be within the budget. Gradients are held to the same. Exits with 1 on any fault.
"""

import functools
import random
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import click
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from benchmarks.processes import float32_pool
from judge.budget.compare import compare
from judge.budget.derive import Budget, derive_returned
from judge.budget.errors import NoRule, Undecidable

LEFT_OUT = ("empty", "new_empty", "resize", "jiterator", "to_sparse")
"""These leave memory unwritten, compile kernels of their own, or give no dense tensor."""

NARROW_SUMS = "addbmm|.*(adaptive_avg_pool3d|conv_transpose.d|interpolate.area)"

EXCUSES = {
    f"({NARROW_SUMS}), b?float16": "torch adds in the narrow type, which is rejected on purpose",
    ".*grid_sample.*, b?float16": "on the CPU torch computes the coordinates in the narrow type",
    ".*hardsigmoid, gradient": "torch's float64 kernel has 1/6 in float32",
    "signal.windows.*exact value": "its coefficients are float32 tensors, and so exact inputs",
    "diff, rounded": "differences of differences share errors, here taken as independent",
}
"""By a pattern for the fault's line. These are run and listed, and do not fail the run."""


@dataclass
class Findings:
    name: str
    checked: int = 0
    largest_share: float = 0
    refused: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)


@functools.cache
def operations() -> dict[str, Any]:
    from torch.testing._internal.common_methods_invocations import op_db

    return {op.full_name: op for op in op_db if not op.name.startswith(LEFT_OUT)}


def outputs_of(op: Any, first: Any, args: Any, kwargs: Any) -> list[Tensor]:
    returned = tree_leaves(op(first, *args, **kwargs))
    results = [torch.as_tensor(each) for each in returned if isinstance(each, Tensor | int)]
    # What follows is saved for the backward pass, in types and shapes that differ by device.
    results = results[:1] if "native_" in op.name or "_batch_norm" in op.name else results
    return [torch.view_as_real(r.resolve_conj()) if r.is_complex() else r for r in results]


def gradients_of(op: Any, *inputs: Any) -> list[Tensor]:
    leaves = [x for x in tree_leaves(inputs) if torch.is_tensor(x) and x.requires_grad]
    outputs = [output for output in outputs_of(op, *inputs) if output.requires_grad]
    # Eighths, which every type holds exactly.
    weights = [(torch.arange(o.numel()) * 7 % 17 - 8).to(o).view(o.shape) / 8 for o in outputs]
    gradients = torch.autograd.grad(outputs, leaves, weights, allow_unused=True)
    return [gradient for gradient in gradients if gradient is not None]


def on_rounded(op: Any, *inputs: Any) -> list[Tensor]:
    """Operands with an error of their own show whether a rule passes it on."""

    def rounded(x: Tensor) -> Tensor:
        return x.half().float() if x.dtype == torch.float32 else x.clone()

    return outputs_of(op, *tree_map_only(Tensor, rounded, inputs))


def on_transposed(op: Any, *inputs: Any) -> list[Tensor]:
    """With each operand's second dimension innermost. An elementwise result's strides count too."""

    def transposed(x: Tensor) -> Tensor:
        return (
            x.movedim(1, -1).contiguous().movedim(-1, 1) if x.ndim > 2 else x.t().contiguous().t()
        )

    outputs = outputs_of(op, *tree_map_only(Tensor, transposed, inputs))
    if "Ufunc" not in type(op).__name__ and not op.name.endswith("_like"):
        return outputs
    strides = [[o.stride(d) for d in range(o.ndim) if o.shape[d] > 1] for o in outputs if o.numel()]
    return [*outputs, *(torch.tensor(each, dtype=torch.int64) for each in strides)]


KINDS: dict[str, tuple[torch.dtype, Callable[..., list[Tensor]]]] = {
    "float32": (torch.float32, outputs_of),
    "float16": (torch.float16, outputs_of),
    "bfloat16": (torch.bfloat16, outputs_of),
    "int32": (torch.int32, outputs_of),
    "gradient": (torch.float32, gradients_of),
    "rounded": (torch.float32, on_rounded),
    "transposed": (torch.float32, on_transposed),
}


def copied(inputs: Any, widen: bool = False) -> Any:
    """With each tensor's strides, and its place in its memory."""

    def copy(x: Tensor) -> Tensor:
        memory = x.detach().as_strided([x.untyped_storage().nbytes() // x.itemsize], [1], 0)
        memory = memory.to(torch.float64 if widen and x.is_floating_point() else x.dtype, copy=True)
        view = memory.as_strided(x.shape, x.stride(), x.storage_offset())
        return view.detach().requires_grad_(x.requires_grad)

    if widen:
        inputs = tree_map_only(
            torch.dtype, lambda t: torch.float64 if t.is_floating_point else t, inputs
        )
    return tree_map_only(Tensor, copy, inputs)


def attempt(function: Callable[..., list[Tensor]], inputs: Any, device: str) -> list[Tensor]:
    """Nothing, if torch itself fails on the sample."""
    try:
        return [r.detach().to(device) for r in function(*inputs)]
    except Exception:
        return []


def disagreement(own: Tensor, wide: list[Tensor], budget: Budget) -> str | None:
    """Where torch's two types disagree on being finite, its formula has no one answer."""
    if own.shape != budget.exact.shape:
        return f"the shape is {tuple(budget.exact.shape)}, not {tuple(own.shape)}"
    if not wide or wide[0].dtype != torch.float64:
        return None
    slack = budget.tolerance.nan_to_num() * 1e-3 + 1e-9 * budget.exact.abs() + 1e-12
    wrong = (budget.exact != own) & own.isfinite()
    for each in wide:
        wrong &= ~((budget.exact - each).abs() <= slack) & each.isfinite()
    if wrong.any():
        return f"the exact value is {budget.exact[wrong][0]:.9g}, not {wide[0][wrong][0]:.9g}"
    return None


def share_of(own: Tensor, wide: list[Tensor], budget: Budget) -> float:
    settled = ~(own.isnan() & budget.exact.isnan())
    if wide:
        settled &= own.isfinite() == wide[0].isfinite()
    return compare(
        own[settled], Budget(budget.exact[settled], budget.tolerance[settled])
    ).budget_used


def faults_in(
    function: Callable[..., list[Tensor]], inputs: Any, dtype: Any, device: str, findings: Findings
) -> Iterator[str]:
    if any(x.layout != torch.strided for x in tree_leaves(inputs) if torch.is_tensor(x)):
        return
    if not (results := attempt(function, copied(inputs), device)):
        return
    types: list[torch.dtype] = []

    def reference(*given: Any) -> list[Tensor]:
        outputs = function(*given)
        types[:] = [output.dtype for output in outputs]
        return outputs

    try:
        budgets = derive_returned(reference, inputs, device=torch.device(device))
    except (NoRule, Undecidable) as refusal:
        findings.refused[getattr(refusal, "operation", "undecidable")] += 1
        return
    except Exception as error:
        yield f"{type(error).__name__}: {str(error)[:200]}"
        return
    findings.checked += 1
    if types != [result.dtype for result in results]:
        yield f"the types are {types}, not {[result.dtype for result in results]}"
        return
    # A constant that is copied is meant as its type holds it.
    held = tree_map_only(float, lambda number: torch.tensor(number).to(dtype).item(), inputs)
    runs = [attempt(function, copied(each, widen=True), device) for each in (inputs, held)]
    for place, (own, budget) in enumerate(zip(results, budgets, strict=True)):
        wide = [run[place] for run in runs if run[place:] and run[place].shape == own.shape]
        if fault := disagreement(own, wide, budget):
            yield fault
        elif not (share := share_of(own, wide, budget)) <= 1:
            yield f"torch's result uses {share:.3g} of the budget"
        else:
            findings.largest_share = max(findings.largest_share, share)


def examine(name: str, device: str, most: int, kinds: tuple[str, ...] = tuple(KINDS)) -> Findings:
    op, findings = operations()[name], Findings(name)
    for kind in kinds:
        (dtype, call), backward = KINDS[kind], kind == "gradient"
        if not op.supports_dtype(dtype, device) or (backward and not op.supports_autograd):
            continue
        torch.manual_seed(0)
        samples = list(enumerate(op.sample_inputs(device, dtype, requires_grad=backward)))
        function = functools.partial(call, op)
        for number, sample in random.Random(kind).sample(samples, min(most, len(samples))):
            inputs = (sample.input, sample.args, sample.kwargs)
            with warnings.catch_warnings(action="ignore"):
                faults = list(faults_in(function, inputs, dtype, device, findings))
            for fault in faults[:1]:
                line = f"{name}, {kind}, sample {number}: {fault}"
                if excuse := next((why for p, why in EXCUSES.items() if re.match(p, line)), None):
                    findings.excused.append(f"{line} (excused: {excuse})")
                else:
                    findings.faults.append(line)
    return findings


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--device", default="cpu")
@click.option("--samples", default=4, help="The most for each operation and kind.")
@click.option("--kind", "kinds", type=click.Choice(list(KINDS)), multiple=True, default=list(KINDS))
@click.option("--jobs", default=1, help="Processes to work in.")
def main(names: tuple[str, ...], device: str, samples: int, kinds: Any, jobs: int) -> None:
    if unknown := set(names) - set(operations()):
        raise click.BadParameter(f"torch has no samples of {', '.join(sorted(unknown))}")
    work = functools.partial(examine, device=device, most=samples, kinds=kinds)
    found = []
    with float32_pool(jobs) as pool:
        for findings in pool.map(work, names or operations()):
            found.append(findings)
            for fault in findings.faults + findings.excused[:1]:
                click.echo(fault)
    refused = sum((each.refused for each in found), Counter[str]())
    faults, worst = (
        sum(len(each.faults) for each in found),
        max(found, key=lambda f: f.largest_share),
    )
    click.echo(f"No budget: {', '.join(f'{why} ({n})' for why, n in sorted(refused.items()))}")
    click.echo(
        f"{sum(each.checked > 0 for each in found)} of {len(found)} operations get a budget, on "
        f"{sum(each.checked for each in found):,} samples, with {faults} faults. On the others "
        f"torch uses at most {worst.largest_share:.2f} of it ({worst.name})."
    )
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
