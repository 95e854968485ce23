"""Triton, ninja and nvcc work in a child as it is confined on a card, and build each thing once."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from judge.forms.form import H100, Runtime
from judge.forms.python.gpu import toolchain
from judge.runner.gpu.runtimes import NEEDS
from judge.sandbox import python_policy, spawn

STAND_IN = Path(__file__).with_name("card_stand_in.py")


@pytest.fixture
def archive():
    yield (fd := os.memfd_create("archive"))
    os.close(fd)


def in_a_child(function, *args, **spawning):
    needs = NEEDS[Runtime.PYTHON]
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(STAND_IN, workdir := Path(name))
        policy = python_policy(workdir, needs.readable(), seconds=200, **needs.caps)
        code = f"import sys; sys.path.append('.'); import card_stand_in as s; s.{function}{args}"
        command = needs.server().command("builtins:exec", code)
        with spawn(command, policy, needs.set_up(workdir, H100), args[:1], **spawning) as child:
            assert child.wait() == 0, child.output
            return json.loads(child.output.splitlines()[-1])


def test_kernels_are_compiled_ahead_and_a_later_child_launches_them_with_pauses(archive):
    built = ["total.cubin"] * 2 + ["with pauses.cubin"] * 2
    assert in_a_child("compile_ahead", archive) == [True, True, 0, built]
    assert in_a_child("launch", archive) == [[False, True, False], ["total"], 0]


def test_a_stock_extension_is_built_once_even_without_namespaces(archive):
    without = ["mount namespace", "network namespace"]
    assert in_a_child("build_extension", archive, False, _without=without) == ["mine.so", True]
    assert in_a_child("build_extension", archive, True) == ["mine.so", False]


def test_what_torch_imports_for_its_compiler_counts_as_compiling():
    assert in_a_child("wrap_in_torch_compile") is True


def test_nvcc_works_and_its_kernels_count_as_the_submissions_own():
    assert in_a_child("run_nvcc") == [42, True]


@pytest.mark.parametrize(
    ("card", "torch"), [("sm_75", "7.5"), ("sm_90a", "9.0a"), ("sm_120a", "12.0a")]
)
def test_an_extension_is_built_for_the_card(tmp_path, card, torch):
    assert toolchain.set_up(tmp_path, type(H100)(card))["TORCH_CUDA_ARCH_LIST"] == torch
