import os
import sys

import pytest
import torch

from judge.forms.messages import Fault, RequestFailed
from judge.forms.python.extensions.hook import Extensions
from judge.forms.python.extensions.request import Extension, request_of

CALL = ("mine", "int n;")
KEY = request_of("load_inline", CALL, {}, os.environ).key


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """As in a process that has not imported torch's module. What was there is put back."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "torch.utils.cpp_extension", None)
    monkeypatch.setattr(torch.utils, "cpp_extension", None, raising=False)

    def serve(built, device="cuda"):
        del sys.modules["torch.utils.cpp_extension"]
        (extensions := Extensions(built, device)).serve()
        from torch.utils import cpp_extension

        return extensions, cpp_extension

    return serve


def test_torchs_module_is_run_only_when_needed_and_serves_what_was_not_foreseen(serve):
    _, module = serve({KEY: Extension(failure="mine.py:3: no")})
    with pytest.raises(RuntimeError, match="3: no"):
        module.load_inline(*CALL)
    assert "setuptools" not in vars(module)
    module.CUDA_HOME = "the file's own"
    assert module.include_paths() and module.CUDA_HOME == "the file's own"
    module._jit_compile = lambda name, *_, **__: f"torch built {name}"
    assert module.load_inline("other", "int m;", build_directory=".") == "torch built other"


def test_a_light_build_that_does_not_load_is_doubted(serve):
    extensions, module = serve({KEY: Extension(b"no library", b"no bridge")})
    assert not extensions.shortcut_failed
    with pytest.raises(OSError, match="bridge"):
        module.load_inline(*CALL)
    assert extensions.shortcut_failed


def test_the_cpu_builds_nothing_that_was_not_foreseen(serve):
    extension = serve({}, "cpu")[1].load_inline(*CALL)
    with pytest.raises(RequestFailed) as raised:
        extension.forward()
    assert raised.value.reply.fault is Fault.NEEDS_GPU
