"""A host function, `solve`, that launches the kernels itself."""

from pathlib import Path

from judge.challenge.expressions import Scalars
from judge.challenge.manifest import Manifest
from judge.challenge.signature import ScalarParameter
from judge.forms.cuda.starter import CudaForm
from judge.forms.form import Loader, Program, Work
from judge.forms.messages import Entry, ScalarArgument
from judge.forms.solve.compiler import ENTRY, build_interposer, build_solve_form
from judge.forms.submission import Submission
from judge.records.report import FormName


class SolveForm(CudaForm):
    name, title, runs_host_code = FormName.SOLVE, "host solve", True
    compile = build_solve_form

    def claims(self, submission: Submission) -> bool:
        return True  # Only the compiler can tell whether `solve` is there.

    def work(self, program: Program, manifest: Manifest, scalars: Scalars) -> Work:
        args = tuple(
            ScalarArgument(p.type, scalars[p.name]) if isinstance(p, ScalarParameter) else p.name
            for p in manifest.signature.parameters
        )
        return Work({}, (Entry(ENTRY, args),))

    def loader(self) -> type[Loader]:
        from judge.forms.solve.loader import Libraries

        return Libraries

    def support(self) -> list[Path]:
        return [build_interposer()]
