"""Builds the plan form: NVRTC makes a cubin of the kernels that the plan names."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from judge.challenge.expressions import ExpressionError, Scalars
from judge.forms.cache import cached
from judge.forms.cuda.logs import CompilerLog
from judge.forms.cuda.pauses import assemble_paused
from judge.forms.cuda.toolchain import INCLUDE, TOOLKIT_FIX, find_nvrtc, find_toolkit, run_contained
from judge.forms.form import Build, Emulation, Form, Target
from judge.forms.plan import nvrtc_child
from judge.forms.plan.launches import Kernel, KernelParameter, Kind, PlanProgram
from judge.forms.plan.syntax import Plan, PlannedLaunch, parse_plan, plan_error
from judge.forms.submission import Submission
from judge.records.errors import CompileError, JudgeError, did_you_mean
from judge.records.text import describe_scalars
from judge.sandbox import python_policy

MAX_INSTANCES = 256

# Every repeat is possessive and bounded, so that no source can make the search slow.
_DECLARATION = re.compile(
    r"__global__(?:\s|void\b|static\b|inline\b|__\w{1,40}+\s?\([^{;()]{0,80}+\)){0,80}+"
    r"(\w{1,200}+)\s?\("
)
_HOST_CODE = re.compile(r'identifier "cuda[A-Z]\w*" is undefined|cannot open source file "\w+"')


def build_plan_form(form: Form, build: Build) -> PlanProgram:
    submission, target, pauses_in = build.submission, build.target, build.pauses_in
    plan = parse_plan(submission, build.manifest.signature)
    instances = _instances(submission, plan, build.scalar_sets, target)
    nvrtc = partial(_run_nvrtc, submission, plan, instances)

    def build_paused_from_ptx() -> None:
        """NVRTC has the same PTX in half the time if it makes no cubin."""
        assemble_paused(nvrtc(target.virtual_architecture) / "kernels.ptx", target, plan.options)

    start = partial(pauses_in.submit, build_paused_from_ptx) if pauses_in else None
    entry = nvrtc(target.architecture, start)
    log = CompilerLog((entry / "log").read_text("utf-8"))
    symbols = json.loads((entry / "symbols.json").read_text())
    resources = log.resources
    kernels = {}
    for name, launch in instances.items():
        if symbols[name] not in resources:
            raise plan_error(submission, launch.line, f"{name} is not a __global__ function")
        parameters = tuple(map(_parameter, re.findall(r"Li(\d+)E", symbols[_probe(name)])))
        kernels[name] = Kernel(symbols[name], parameters, resources[symbols[name]].shared_bytes)
    entries = {kernels[name].symbol: f"judge_kernel_entry<&{name}>" for name in sorted(kernels)}
    return PlanProgram(
        form,
        submission,
        target,
        entry / "kernels.cubin",
        log.messages,
        tuple(resources[kernel.symbol] for kernel in kernels.values()),
        options=plan.options,
        emulation=Emulation("#include <nvrtc_names.h>", "", entries),
        ptx=entry / "kernels.ptx",
        plan=plan,
        kernels=kernels,
    )


def _run_nvrtc(
    submission: Submission,
    plan: Plan,
    instances: dict[str, PlannedLaunch],
    architecture: str,
    on_start: Callable[[], object] | None = None,
) -> Path:
    """The cache's entry. `on_start` is called only if it has to be made."""
    toolkit = find_toolkit()
    includes = [INCLUDE / "common", INCLUDE / "plan", toolkit.include, toolkit.include / "cccl"]
    includes.append(INCLUDE / "fallback")
    request = json.dumps(
        {
            "library": str(find_nvrtc()),
            "names": [name for kernel in sorted(instances) for name in (kernel, _probe(kernel))],
            "options": [
                f"--gpu-architecture={architecture}",
                "--generate-line-info",
                "--ptxas-options=-v",
                "--ptxas-options=--split-compile=0",
                "--device-as-default-execution-space",
                "--device-int128",
                "--pre-include=judge_prelude.h",
                *(f"-I{directory}" for directory in includes),
                *_nvrtc_options(plan),
            ],
        }
    )

    source = _definitions(plan) + submission.numbered

    def make(workdir: Path) -> None:
        if on_start:
            on_start()
        (workdir / "submission.cu").write_bytes(source.encode())
        submission.write_headers(workdir)
        (workdir / "request.json").write_text(request)
        policy = python_policy(workdir, readable=(toolkit.root, find_nvrtc().parent))
        env = {"LD_LIBRARY_PATH": str(find_nvrtc().parent)}  # For NVRTC's library of built-ins.
        finished = run_contained([sys.executable, "-I", "-S", nvrtc_child.__file__], policy, env)
        if finished.returncode == nvrtc_child.REJECTED:
            raise _rejection(submission, instances, CompilerLog(finished.output))
        if finished.returncode < 0:
            raise CompileError("the CUDA compiler crashed on this file", finished.output)
        if finished.returncode:
            last_line = finished.output.strip().rpartition("\n")[2]
            raise JudgeError(f"NVRTC does not run ({last_line}); {TOOLKIT_FIX}")
        (workdir / "log").write_bytes(finished.output.encode())

    return cached(["plan", toolkit.identity, source, request], make)


def _nvrtc_options(plan: Plan) -> list[str]:
    """NVRTC always optimises and allows constexpr calls, and refuses nvcc's flags for them."""
    return [o for o in plan.options if not re.match(r"-O3|--?expt-|-D(?!NDEBUG$)", o)]


def _definitions(plan: Plan) -> str:
    """As lines of the file: as options they would reach NVRTC's own header, which has a T."""
    macros = (option[2:].partition("=") for option in plan.options if option.startswith("-D"))
    return "".join(f"#define {name} {value if equals else 1}\n" for name, equals, value in macros)


def _instances(
    submission: Submission, plan: Plan, scalar_sets: Sequence[Scalars], target: Target
) -> dict[str, PlannedLaunch]:
    """Each kernel that these cases need, with the first launch that names it."""
    instances: dict[str, PlannedLaunch] = {}
    for launch in plan.launches:
        if launch.template is None:
            instances.setdefault(launch.kernel, launch)
            continue
        for scalars in scalar_sets:
            scope = {**scalars, "sm_count": target.sm_count}
            try:
                if launch.when.value(scope):
                    instances.setdefault(launch.instance(scope), launch)
            except ExpressionError as error:
                cause = f"{error} (with {describe_scalars(scalars)})"
                raise plan_error(submission, launch.line, cause) from None
    if len(instances) > MAX_INSTANCES:
        cause = f"it needs {len(instances)} template instances, and the most is {MAX_INSTANCES}"
        raise plan_error(submission, plan.line, cause)
    return instances


def _probe(kernel: str) -> str:
    return f"&__judge::__parameters<__judge::_Codes<decltype(&{kernel})>::__type>"


def _parameter(digits: str) -> KernelParameter:
    code = int(digits)
    return KernelParameter(code >= 1000, Kind(code // 100 % 10), code % 100)


def _rejection(
    submission: Submission, instances: dict[str, PlannedLaunch], log: CompilerLog
) -> CompileError:
    """NVRTC blames a bad kernel name on a file of its own; the user wrote it in the plan."""
    in_name = re.search(r"^__nv_name_map\(\d+\): error: (.*)\n(.*)", log.text, re.MULTILINE)
    if log.first_error(submission) or not in_name or not instances:
        own_part = re.split(r"^__nv_name_map", log.text, flags=re.MULTILINE)[0]
        error = CompilerLog(own_part).error(submission)
        if _HOST_CODE.search(error.message):
            hint = "a file with a launch plan holds no host code, so remove that code or the plan"
            return CompileError(f"{error.message}; {hint}", error.log)
        return error
    named = [name for name in instances if re.search(rf"\b{re.escape(name)}(?!\w)", in_name[2])]
    name = max(named, key=len, default=next(iter(instances)))
    launch = instances[name]
    declared = _DECLARATION.findall(submission.text)[:MAX_INSTANCES]
    if launch.kernel not in declared and "undefined" in in_name[1]:
        cause = f"unknown kernel '{launch.kernel}'; {did_you_mean(launch.kernel, declared)}"
    elif launch.template is None and "function template" in in_name[1]:
        cause = f"{name} is a template: write {name}<...>, or {name}<> for its defaults"
    else:
        cause = f"'{name}' does not name one kernel: {in_name[1]}"
    return plan_error(submission, launch.line, cause)
