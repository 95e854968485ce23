"""What the emulator reads where a submission includes one of the toolkit's headers."""

import re
from pathlib import Path

from judge.forms.cuda.toolchain import INCLUDE, find_toolkit

OWN = Path(__file__).resolve().parent / "include"

_INCLUDED = re.compile(
    r'\binclude[^\S\n]*+[<"]((?:[\w+-]{1,80}+/){0,8}+\w[\w.+-]{0,80}+)[>"]', re.ASCII
)
_PORTABLE = "#include <host_view_begin.h>\n#include <{path}>\n#include <host_view_end.h>\n"
# The first that matches. The rest become empty: the prelude has all that is emulated of them, and
# a file that uses anything else of theirs does not build, which names the gap.
_STAND_INS = {
    r"cuda_fp[468]\.h": "#include <cuda_bf16.h>\n" + _PORTABLE,
    r"cuda/(barrier|pipeline)": _PORTABLE + "#include <barrier_copies.h>\n",
    r"(cuda|nv)/.*|(cuda|cuComplex|cudaTypedefs|library_types|math_constants)\.h": _PORTABLE,
    r"cooperative_groups/.*": "#include <cooperative_groups.h>\n",
    r"(cub|thrust)/.*": "#include <libraries.h>\n{brought}",
    r".*": "",
}


def write_stand_ins(text: str, folder: Path) -> None:
    """One for each header of the toolkit that the text names."""
    brought = "#include <libraries_bring.h>\n" if "cuda::" in text else ""
    for name in set(_INCLUDED.findall(text)):
        if path := next(filter(Path.is_file, (root / name for root in _toolkit_folders())), None):
            content = next(own for names, own in _STAND_INS.items() if re.fullmatch(names, name))
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content.format(path=path, brought=brought), "utf-8")


def include_flags(*generated: Path) -> list[str]:
    own = (OWN, OWN / "named", INCLUDE / "common", INCLUDE / "fallback")
    return [f"-I{folder}" for folder in (*own, *generated, *_toolkit_folders())]


def _toolkit_folders() -> tuple[Path, Path]:
    return find_toolkit().include, find_toolkit().include / "cccl"
