"""The installed torch, as its compiler commands need it. It is not imported: that takes seconds."""

import functools
import importlib.util
import re
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from judge.forms.cuda.toolchain import find_toolkit, host_compiler


@dataclass(frozen=True)
class Torch:
    root: Path
    standard: str
    """The flag for the version of C++ that it builds extensions with."""
    python_headers: Path

    @property
    def lib(self) -> Path:
        return self.root / "lib"

    @property
    def has_cuda(self) -> bool:
        return (self.lib / "libtorch_cuda.so").exists()

    @property
    def headers(self) -> tuple[Path, ...]:
        own = self.root / "include"
        return (own, own / "torch/csrc/api/include", self.python_headers)

    @property
    def identity(self) -> str:
        """With the compilers and Python; part of every cache key."""
        files = [self.lib / "libtorch_python.so", self.python_headers / "Python.h"]
        files += [host_compiler(), find_toolkit().nvcc]
        return repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


@functools.cache
def find_torch() -> Torch | None:
    """None where it or Python lacks headers, or where its way of building is not recognised."""
    spec = importlib.util.find_spec("torch")
    python_headers = Path(sysconfig.get_path("include", scheme="posix_prefix"))
    if not (spec and spec.origin and (python_headers / "Python.h").exists()):
        return None
    root = Path(spec.origin).parent
    builder = (root / "utils/cpp_extension.py").read_text("utf-8")
    standard = re.search(r"""['"]-fPIC['"], ['"](-std=c\+\+\d+)['"]\]""", builder)
    found = standard and (root / "include/torch/extension.h").exists()
    return Torch(root, standard[1], python_headers) if standard and found else None
