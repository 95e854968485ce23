"""Headers that lie beside a submission's file."""

import hashlib
import os

import pytest

from judge.cli.run import _saves
from judge.forms.form import Build
from judge.forms.submission import MAX_HEADERS, Submission
from judge.forms.table import compile_submission
from judge.records.errors import BadInput, CompileError

PLAN = "/* judge\nlaunches: [{kernel: k, grid: 1, block: 1, args: [output]}]\n*/\n"
SOLVE = "void solve(const float*, const float*, const float*, float* output, int, int) {}\n"


@pytest.fixture
def read(tmp_path):
    def read(source, **headers):
        for name, text in {"mine.cu": source, **headers}.items():
            (tmp_path / "ada" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "ada" / name).write_bytes(text.encode())
        return Submission.read(tmp_path / "ada/mine.cu")

    return read


@pytest.mark.parametrize("form", [PLAN, SOLVE], ids=["plan", "solve"])
def test_both_forms_build_with_headers_and_see_an_edit(read, manifest, form):
    def build(value):
        headers = {
            "lib/kernel.cuh": '\ufeff#pragma once\r\n#include "value.h"\r\n#include <vector>\r\n'
            "__global__ void k(float* y) { *y = VALUE; }",
            "lib/value.h": f'#pragma once\n#include "kernel.cuh"\nconstexpr int VALUE = {value};',
        }
        source = f'{form}#include "lib/kernel.cuh"\n# include "./lib\\kernel.cuh"\n'
        return compile_submission(Build(read(source, **headers), manifest, [{"M": 1, "d": 1}]))

    assert "1065353216" in build(1).ptx.read_text()  # The bits of 1.0f.
    with pytest.raises(CompileError, match=r'^lib/value.h:3: identifier "two" is undefined'):
        build("two")


def test_the_hash_covers_the_included_headers_and_no_others(read):
    source = '#include "a.h"\nint x;'
    alone = read(source, **{"unused.h": "int y;"})
    assert (alone.hash, alone.text) == (hashlib.sha256(source.encode()).hexdigest(), source)
    versions = [alone, *(read(source, **{"a.h": text}) for text in ("", "int y;", "int z;"))]
    assert len({each.hash for each in versions}) == len({each.text for each in versions}) == 4


def test_nothing_but_headers_inside_the_folder_is_read(read, tmp_path):
    read("int x;", **{"bo.cu": SOLVE, "cy.cu": PLAN, "notes.txt": "x", "lib/own.cu": ""})
    (tmp_path / "outside.h").write_text("int x;")
    (tmp_path / "ada/link.h").symlink_to("../outside.h")
    (tmp_path / "ada/text.h").symlink_to("notes.txt")
    (tmp_path / "ada/up").symlink_to("..")
    (tmp_path / "ada/loop.h").symlink_to("loop.h")
    (tmp_path / "ada/inside.h").symlink_to("lib/own.cu")
    os.mkfifo(tmp_path / "ada/pipe.h")
    names = "../outside.h link.h up/outside.h text.h bo.cu cy.cu notes.txt loop.h pipe.h inside.h"
    includes = (f'#include "{name}"\n' for name in [*names.split(), tmp_path / "outside.h"])
    assert [header.name for header in read("".join(includes)).headers] == ["lib/own.cu"]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([0] * (MAX_HEADERS + 1), "200 files"), ([2**20] * 3, "2 MiB"), ([2**21], "0.h is larger")],
)
def test_headers_have_limits(read, sizes, expected):
    headers = {f"{n}.h": " " * size for n, size in enumerate(sizes)}
    with pytest.raises(BadInput, match=expected):
        read("".join(f'#include "{name}"\n' for name in headers), **headers)


@pytest.mark.timeout(30)
def test_watching_sees_a_header_saved(read, tmp_path):
    read('#include "a.h"', **{"a.h": "int x;"})
    saves = _saves(tmp_path / "ada/mine.cu")
    next(saves)
    (tmp_path / "ada/a.h").write_text("int y;")
    assert next(saves, "ended") is None
