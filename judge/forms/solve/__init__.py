"""A host function, `solve`, that launches the kernels itself."""

from judge.challenge.expressions import Scalars
from judge.challenge.manifest import Manifest
from judge.forms.cuda.starter import cuda_starter
from judge.forms.form import Form, Program, Work
from judge.forms.messages import Entry, ScalarArgument
from judge.forms.solve.compiler import ENTRY, build_interposer, build_solve_form
from judge.records.report import FormName


def _work(program: Program, manifest: Manifest, scalars: Scalars) -> Work:
    parameters = manifest.signature.parameters
    args = (
        ScalarArgument(p.type, scalars[p.name]) if p.name in scalars else p.name for p in parameters
    )
    return Work({}, (Entry(ENTRY, tuple(args)),))


SOLVE = Form(
    FormName.SOLVE,
    title="host solve",
    suffix=".cu",
    claims=lambda _: True,  # Only the compiler can tell whether `solve` is there.
    compile=build_solve_form,
    work=_work,
    loader="judge.forms.solve.loader:Libraries",
    starter=lambda manifest: cuda_starter("solve/starter.cu", manifest),
    runs_host_code=True,
    zeroing="Add this line to solve, before the launch: "
    "cudaMemset({name}, 0, sizeof({type}) * {elements});",
    support=lambda: [build_interposer()],
)
