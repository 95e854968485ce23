"""Which buffers a plan may pass to which pointers."""

import itertools

import pytest

from judge.challenge.manifest import read_manifest
from judge.forms.form import Build
from judge.forms.plan.launches import resolve
from judge.forms.submission import Submission
from judge.forms.table import compile_submission
from judge.records.errors import CompileError

FLOATS = ["half", "__nv_bfloat16", "__nv_fp8_e4m3", "__nv_fp8_e5m2"]
HELD = [*FLOATS, "uint16"]


def test_a_pointer_to_one_narrow_float_takes_no_other(tmp_path):
    tensors = "".join(f"  x{n}: out {name}[1]\n" for n, name in enumerate(HELD))
    (tmp_path / "challenge.yaml").write_text(
        f"format: 1\ntitle: t\ntime_limit: 1\nsignature:\n{tensors}  pair: int\n"
    )
    manifest, pairs = read_manifest(tmp_path), list(itertools.product(HELD, FLOATS))
    launches = "".join(
        f"- {{kernel: take<{pointed}>, grid: 1, block: 1, args: [x{HELD.index(held)}], "
        f"when: pair == {n}}}\n"
        for n, (held, pointed) in enumerate(pairs)
    )
    source = (
        f"/* judge\nlaunches:\n{launches}*/\n#include <cuda_bf16.h>\n#include <cuda_fp8.h>\n"
        "template <class T> __global__ void take(const T* __restrict__) {}"
    )
    scalars = [{"pair": n} for n in range(len(pairs))]
    submission = Submission.from_bytes(source.encode(), "mine.cu")
    program = compile_submission(Build(submission, manifest, scalars))
    for chosen, (held, pointed) in zip(scalars, pairs, strict=True):
        if held == pointed or (held == "uint16" and pointed != "half"):
            assert len(resolve(program, manifest, chosen).entries) == 1
        else:
            with pytest.raises(CompileError, match=f"holds {held}.* points to {pointed}"):
                resolve(program, manifest, chosen)
