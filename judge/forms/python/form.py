"""A Python function, `solve`, that runs Triton kernels, torch or an extension of torch."""

from functools import partial

from judge.forms.cuda.toolchain import build_interposer
from judge.forms.form import Build, Form, Program, Runtime, Starter, one_host_call
from judge.forms.python.package import LANGUAGE, build_package, is_python, may_define
from judge.forms.python.starter import declaration, python_starter
from judge.records.errors import CompileError
from judge.records.report import FormName


def _compile(form: Form, build: Build) -> Program:
    submission, signature = build.submission, build.manifest.signature
    extras = {
        "declaration": declaration(signature),
        "parameters": " ".join(parameter.name for parameter in signature.parameters),
    }
    program = build_package(form, build, "judge.forms.python.solve:Solve", extras)
    if not may_define(submission, "solve"):
        raise CompileError(f"{submission.name} does not define {declaration(signature)}")
    return program


PYTHON = Form(
    FormName.PYTHON,
    title="Python",
    language=LANGUAGE,
    runtime=Runtime.PYTHON,
    claims=is_python,
    compile=_compile,
    work=partial(one_host_call, "solve"),
    loader="judge.forms.python.gpu.loader:PythonLoader",
    paused=lambda program, shared_byte: None,
    starters=(
        Starter("triton", "Triton", partial(python_starter, "triton"), LANGUAGE),
        Starter("torch", "PyTorch", partial(python_starter, "torch"), LANGUAGE),
    ),
    runs_host_code=True,
    zeroing="Add this line to solve, before the launch: {name}.zero_()",
    support=lambda: [build_interposer()],
)
