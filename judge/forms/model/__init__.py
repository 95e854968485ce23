"""A Python class, `ModelNew`, that returns what the `Model` of a challenge in one file does."""

import ast
from functools import partial

from judge.challenge.expressions import Scalars
from judge.challenge.manifest import STOCK_SETTINGS, Manifest
from judge.challenge.signature import Role, TensorParameter
from judge.forms.cuda.toolchain import build_interposer
from judge.forms.form import Build, Form, Program, Runtime, Starter, Work
from judge.forms.messages import Entry
from judge.forms.python.package import LANGUAGE, build_package, is_python, may_define
from judge.forms.templates import render
from judge.records.errors import CompileError
from judge.records.report import FormName

_WANTED = "the class ModelNew, which takes Model's arguments and returns its result"


def _compile(form: Form, build: Build) -> Program:
    submission, problem = build.submission, build.manifest.problem
    assert problem
    if not is_python(submission) and "ModelNew" not in submission.text:
        raise CompileError(f"{build.manifest.name} takes a Python file that defines {_WANTED}")
    extras = {
        "problem": problem.source,
        "seed": str(problem.seed),
        "arguments": problem.arguments,
        "result": problem.result,
        "weights": "float32" if problem.all_float32 else "",
    }
    program = build_package(form, build, "judge.forms.model.callee:ModelNew", extras)
    if not may_define(submission, "ModelNew"):
        raise CompileError(f"{submission.name} does not define {_WANTED}")
    return program


def _returned(manifest: Manifest) -> list[TensorParameter]:
    return [tensor for tensor in manifest.signature.tensors if tensor.role is Role.OUT]


def _work(program: Program, manifest: Manifest, scalars: Scalars) -> Work:
    """The entry names what is returned. The callee knows how to pass the rest."""
    symbol = STOCK_SETTINGS if STOCK_SETTINGS in scalars else "forward"
    return Work({}, (Entry(symbol, tuple(tensor.name for tensor in _returned(manifest))),))


def _starter(library: str, manifest: Manifest) -> str:
    assert manifest.problem
    given = ast.parse(manifest.problem.arguments, mode="eval").body
    assert isinstance(given, ast.List)
    return render(
        "model/starter.jinja",
        manifest=manifest,
        triton=library == "triton",
        parameters=[getattr(each, "id", f"input_{n}") for n, each in enumerate(given.elts)],
        inputs=[each.id for each in given.elts if isinstance(each, ast.Name)],
        outputs=_returned(manifest),
    )


MODEL = Form(
    FormName.MODEL,
    title="ModelNew",
    language=LANGUAGE,
    runtime=Runtime.PYTHON,
    claims=lambda _: True,
    compile=_compile,
    work=_work,
    loader="judge.forms.model.loader:ModelLoader",
    paused=lambda program, shared_byte: None,
    starters=(
        Starter("triton", "Triton", partial(_starter, "triton"), LANGUAGE),
        Starter("torch", "PyTorch", partial(_starter, "torch"), LANGUAGE),
    ),
    runs_host_code=True,
    solves_problems=True,
    zeroing="Make '{name}' with torch.zeros, not torch.empty.",
    support=lambda: [build_interposer()],
)
