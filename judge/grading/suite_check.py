"""Says whether KernelBench's own check would pass a solution. It has no say in the verdict.

That check holds ModelNew against Model with `allclose`, both under torch's default settings, in
which cuDNN convolves in TF32.
"""

from dataclasses import replace

import torch

from judge.budget.derive import block_on
from judge.challenge.authors_code import authors_code
from judge.challenge.manifest import STOCK_SETTINGS
from judge.challenge.signature import ElementType
from judge.grading.grading import Grading
from judge.grading.torch_settings import torch_at
from judge.records.errors import Skip, Stop
from judge.records.precision import Precision
from judge.records.report import SuiteCheck
from judge.records.text import figure


def try_suite_check(grading: Grading) -> None:
    bank, case = grading.bank, grading.bank.suite.performance
    if bank.manifest.problem and case.name in grading.first_runs:
        try:
            grading.findings.suite_check = _suite_check(grading)
        except (Skip, Stop) as cause:
            grading.findings.suite_check = SuiteCheck(None, str(cause))
        except torch.OutOfMemoryError:
            grading.findings.suite_check = SuiteCheck(None, "it does not fit the card's memory")


def _suite_check(grading: Grading) -> SuiteCheck:
    bank, case = grading.bank, grading.bank.suite.performance
    problem, stated = bank.manifest.problem, bank.challenge.stated_tolerance
    assert problem and stated
    if not problem.result.isidentifier():
        raise Skip("it takes only a Model that returns one tensor")
    for tensor in bank.manifest.signature.inputs:
        if tensor.type is not ElementType.FLOAT32:
            raise Skip(f"it would cast '{tensor.name}' from {tensor.type} to float32")
    if bank.precision is not Precision.FLOAT32:
        raise Skip("the judge repeats it only at float32")
    call, run = bank.call(case, grading.draws[case.name]), grading.first_runs[case.name]
    if not bank.device.emulated:
        run = grading.runner.run(replace(call, scalars={STOCK_SETTINGS: True}))
    (eager,) = bank.challenge.baselines.values()
    with authors_code(problem.file), torch.no_grad(), torch_at(Precision.FLOAT32, call.device):
        torch.backends.cudnn.allow_tf32 = True
        theirs = eager(*call.arguments(copy_inputs=False).values())()
    assert isinstance(theirs, torch.Tensor)
    pieces = (
        t.reshape(-1).split(block_on(t.device)) for t in (theirs, run.outputs[problem.result])
    )
    where = " on the CPU, which has no TF32" if bank.device.emulated else ""
    for model, new in zip(*pieces, strict=True):
        if not torch.allclose(model, new.view(model.dtype), stated.rtol, stated.atol):
            gap = (model.double() - new.double()).abs().max().item()
            return SuiteCheck(False, f"{stated}{where}; Model's result differs by {figure(gap)}")
    return SuiteCheck(True, f"{stated}{where}")
