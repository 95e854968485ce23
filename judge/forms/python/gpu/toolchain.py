"""What a Python submission's process needs in order to compile: gcc, nvcc, ninja and headers."""

import os
import re
import shutil
import sysconfig
from pathlib import Path

from judge.forms.cuda.toolchain import CUDART, compiler_files, find_toolkit, host_compiler
from judge.forms.form import Target
from judge.forms.python.gpu import kept


def readable() -> list[Path]:
    headers = {Path(sysconfig.get_path(name)) for name in ("include", "platinclude")}
    return [*compiler_files(), *headers, *filter(None, [_ninja()])]


def set_up(workdir: Path, target: Target) -> dict[str, str]:
    """Prepares a folder in which nothing has run yet, and returns the environment's variables."""
    toolkit, workdir = find_toolkit(), workdir.resolve()
    # torch links with -lcudart, a name that the toolkit from PyPI lacks.
    (workdir / "libcudart.so").write_text(f'INPUT("{toolkit.lib / CUDART}")\n')
    programs = (host_compiler(), toolkit.nvcc, *filter(None, [_ninja()]))
    folders = (*(str(program.parent) for program in programs), "/usr/bin", "/bin")
    digits = target.architecture.removeprefix("sm_").rstrip("a")
    return {
        "PATH": ":".join(dict.fromkeys(folders)),
        "CUDA_HOME": str(toolkit.root),
        "LIBRARY_PATH": str(workdir),
        "TORCH_CUDA_ARCH_LIST": f"{digits[:-1]}.{target.architecture[len(digits) + 2 :]}",
        "MAX_JOBS": "4",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "USER": "submission",  # torch names folders after it, and there is no /etc/passwd.
        "TRITON_CACHE_DIR": str(workdir / kept.FOLDER / kept.TRITON),
        kept.VARIABLE: str(workdir / kept.FOLDER),
        "TRITON_LIBCUDA_PATH": _driver_folder(),
    }


def _driver_folder() -> str:
    """Where this process found CUDA's driver. Triton would ask ldconfig, which is out of reach."""
    maps = Path("/proc/self/maps").read_text(errors="replace")
    found = re.search(r" (/.*)/libcuda\.so[.\d]*$", maps, re.MULTILINE)
    return found[1] if found else ""


def _ninja() -> Path | None:
    places = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    return Path(found) if (found := shutil.which("ninja", path=places)) else None
