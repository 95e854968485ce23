"""A host function, `solve`, that launches the kernels itself."""

from functools import partial

from judge.forms.cuda.pauses import build_paused
from judge.forms.cuda.starter import cuda_starter
from judge.forms.cuda.toolchain import build_interposer
from judge.forms.form import CUDA, Form, Runtime, Starter, one_host_call
from judge.forms.solve.compiler import ENTRY, build_solve_form
from judge.records.report import FormName

SOLVE = Form(
    FormName.SOLVE,
    title="host solve",
    language=CUDA,
    runtime=Runtime.NATIVE,
    claims=lambda _: True,  # Only the compiler can tell whether `solve` is there.
    compile=build_solve_form,
    work=partial(one_host_call, ENTRY),
    loader="judge.forms.solve.loader:Libraries",
    paused=build_paused,
    starters=(Starter("solve", "CUDA, host solve", partial(cuda_starter, "solve/starter.cu")),),
    runs_host_code=True,
    zeroing="Add this line to solve, before the launch: "
    "cudaMemset({name}, 0, sizeof({type}) * {elements});",
    support=lambda: [build_interposer()],
)
