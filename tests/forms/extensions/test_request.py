"""A request, and its commands, are what torch itself would make of the same call."""

import os
import re
import shlex
from pathlib import Path

import pytest
from torch.utils import cpp_extension

from judge.forms.cuda.toolchain import find_toolkit
from judge.forms.form import Target
from judge.forms.python.extensions import commands
from judge.forms.python.extensions.installed import find_torch
from judge.forms.python.extensions.request import ARCHITECTURES, request_of


def inline(*args, before=os.environ, **options):
    return request_of("load_inline", args, options, before)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"functions": "f", "cuda_sources": "kernel"},
        {"functions": ["f", "g", "f"], "cuda_sources": ["a", "b"], "verbose": False},
        {"functions": {"f": "adds"}, "with_pytorch_error_handling": False},
        {"cuda_sources": "kernel", "no_implicit_headers": True},
    ],
)
def test_the_sources_are_those_that_torch_writes(options, tmp_path, monkeypatch):
    request = inline("mine", "host", **options)
    monkeypatch.setattr(cpp_extension, "_jit_compile", lambda name, files, *_, **__: files)
    files = cpp_extension.load_inline("mine", "host", build_directory=str(tmp_path), **options)
    assert request.sources == {Path(file).name: Path(file).read_text() for file in files}


@pytest.mark.parametrize("flags", [[], ["-O3 --use_fast_math", "-std=c++17"], ["-arch=sm_80"]])
@pytest.mark.parametrize("architectures", ["9.0a", "8.0;8.9+PTX"])
def test_the_stock_flags_are_those_that_torch_passes(flags, architectures, monkeypatch):
    monkeypatch.setenv(ARCHITECTURES, architectures)
    monkeypatch.delenv("CC", raising=False)  # A submission's process does not inherit it.
    options = {"extra_cflags": ["-O2"], "extra_cuda_cflags": flags}
    request = inline("m", "a", "b", before={**os.environ, ARCHITECTURES: "9.0a"}, **options)
    theirs = {}
    monkeypatch.setattr(cpp_extension, "CUDA_HOME", str(find_toolkit().root))
    monkeypatch.setattr(cpp_extension, "_write_ninja_file", theirs.update)
    cpp_extension._write_ninja_file_to_build_library(
        "", request.name, [], ["-O2"], flags, [], [], [], True, False, False
    )
    ours = commands.compile_commands(request, find_torch(), Target("sm_90a"), [])

    def words(command):
        return shlex.split(re.sub(r"-isystem \S+|-Xptxas=-v", "", " ".join(command)))

    assert words(ours["main.cpp"][1:-4]) == words(theirs["cflags"])
    assert words(ours["cuda.cu"][1:-4]) == words(theirs["cuda_cflags"])


def test_a_name_counts_only_where_a_source_spells_it():
    assert inline("a", "x", functions="f") == inline("b", "x", functions="f")
    assert inline("a", "x").name != inline("a", "y").name
    assert inline("a", "PYBIND11_MODULE( a, m) {}").name == "a"


def test_load_reads_its_files(tmp_path):
    for name in ("a.cu", "b.cu", "c.cpp"):
        (tmp_path / name).write_text(name)

    def load(*names):
        return request_of("load", ("m", [str(tmp_path / name) for name in names]), {}, os.environ)

    assert load("a.cu", "c.cpp").sources == {"main.cpp": "c.cpp", "cuda.cu": "a.cu"}
    assert load("a.cu").with_cuda and not load("c.cpp").with_cuda
    assert load("a.cu", "b.cu") is load("missing.cu") is load() is None


@pytest.mark.parametrize(
    "options",
    [
        {"name": "a-b"},
        {"name": 1},
        {"cpp_sources": None},
        {"cpp_sources": "\ud83d"},
        {"cpp_sources": '#include "beside.h"'},
        {"cuda_sources": ("a", "b")},
        {"extra_cflags": "-O3"},
        {"extra_cflags": ["-Iheaders"]},
        {"extra_include_paths": ["headers"]},
        {"extra_cflags": ["-wrapper", "true"]},
        {"unknown": 1},
    ],
)
def test_an_odd_call_is_left_to_torch(options):
    assert inline(**{"name": "mine", "cpp_sources": "x", **options}) is None


@pytest.mark.parametrize("variable", ["CXX", "NVCC_APPEND_FLAGS", ARCHITECTURES])
def test_a_call_under_other_settings_is_left_to_torch(variable, monkeypatch):
    before = dict(os.environ)
    monkeypatch.setenv(variable, "Hopper")
    assert inline("mine", "x", "y", before=before) is None
