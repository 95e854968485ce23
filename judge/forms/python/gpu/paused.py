"""A Triton kernel's second build, whose warps pause at random as a CUDA file's do."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from triton.backends.nvidia.compiler import get_ptxas
from triton.runtime.cache import get_cache_manager

from judge.challenge.signature import POISON
from judge.forms.cuda.pauses import insert_pauses
from judge.forms.cuda.shared_memory import fill_shared_memory
from judge.forms.messages import Fault, RequestFailed

_NAME = "with pauses.cubin"


def paused_cubin(kernel: Any) -> bytes:
    """It is kept in Triton's cache, beside the kernel's own."""
    cache = get_cache_manager(kernel.hash)
    return Path(cache.get_file(_NAME) or cache.put(_assemble(kernel), _NAME)).read_bytes()


def _assemble(kernel: Any) -> bytes:
    ptx = insert_pauses(fill_shared_memory(kernel.asm["ptx"], POISON))
    architecture = re.findall(r"^\.target\s+(\w+)", ptx, re.MULTILINE)[0]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "paused.ptx").write_text(ptx)
        command = [
            get_ptxas(kernel.metadata.target.arch).path,
            f"--gpu-name={architecture}",
            f"--fmad={str(kernel.metadata.enable_fp_fusion).lower()}",
            *("paused.ptx", "-o", "paused.cubin"),
        ]
        finished = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if finished.returncode:
            raise RequestFailed(Fault.LOAD, finished.stderr.strip().partition("\n")[0])
        return Path(folder, "paused.cubin").read_bytes()
