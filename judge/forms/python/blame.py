"""Turns an exception into a fault at the user's own line, with none of the judge's frames."""

import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType, TracebackType

import torch
from triton.compiler.errors import CompilationError
from triton.runtime.errors import OutOfResources, PTXASError

from judge.forms.messages import Fault, RequestFailed
from judge.forms.python.module import FILE
from judge.forms.python.package import Package

_MOST_PLACES = 12
_MOST_HEADLINE, _MOST_TEXT = 500, 4000
_COMPILER_FILES = ("/triton/compiler/", "/triton/backends/nvidia/compiler.py")
_REJECTIONS = (CompilationError, OutOfResources, PTXASError, ImportError, SyntaxError)
_REFUSED = re.compile(r"CUDA error: (invalid (configuration )?argument|too many resources.*)")
_REFUSED_LAUNCH = (
    "; CUDA has most likely refused an earlier launch. A block may have 1,024 threads, and a grid "
    "65,535 blocks in y and z. Over 48 KiB of dynamic shared memory needs cudaFuncSetAttribute"
)


@dataclass(frozen=True)
class Place:
    line: int
    function: str


def blame(error: BaseException, package: Package, importing: bool = False) -> RequestFailed:
    frames = list(traceback.walk_tb(error.__traceback__))
    places = [Place(line, frame.f_code.co_name) for frame, line in frames if _is_users(frame)]
    if isinstance(error, RequestFailed):
        reply = error.reply
        if reply.log or not places:
            return error
        return located(reply.fault, reply.detail, package, places, reply.status)
    if isinstance(error, torch.OutOfMemoryError):
        return located(Fault.CARD_FULL, _described(error), package, places)
    compiling = isinstance(error, _REJECTIONS) or any(
        part in frame.f_code.co_filename for frame, _ in frames for part in _COMPILER_FILES
    )
    if isinstance(error, CompilationError):
        chain = list(_causes(error))
        places += filter(None, (_in_kernel(link, package) for link in chain))
        said = next((link.error_message for link in reversed(chain) if link.error_message), "")
        text = f"Triton: {said or type(chain[-1]).__name__}"
    else:
        text = _described(error)
    fault = Fault.COMPILE if compiling or importing else Fault.EXCEPTION
    return located(fault, text, package, places)


def current_line(frame: FrameType | None) -> int:
    """Of the innermost of the user's frames from this one out; 0 if there is none."""
    while frame and not _is_users(frame):
        frame = frame.f_back
    return frame.f_lineno if frame else 0


def traceback_here() -> TracebackType | None:
    """The calls that are running, as if an exception had come up through all of them."""
    here = None
    for frame, line in traceback.walk_stack(sys._getframe()):
        here = TracebackType(here, frame, frame.f_lasti, line or 0)
    return here


def located(
    fault: Fault, text: str, package: Package, places: list[Place], status: int = 0
) -> RequestFailed:
    """`places` lead from the outermost call inwards. The log reads like a compiler's."""
    text = text.strip().replace(FILE, package.name)[:_MOST_TEXT]
    headline, _, rest = text.partition("\n")
    headline = headline[:_MOST_HEADLINE]
    if not places:
        return RequestFailed(fault, headline, status, log=text if rest else "")
    lines, log = package.text.split("\n"), []
    for depth, place in enumerate(list(dict.fromkeys(reversed(places)))[:_MOST_PLACES]):
        said = f"called from here, in {place.function}" if depth else f"error: {headline}"
        source = lines[place.line - 1].strip() if 0 < place.line <= len(lines) else ""
        log += [f"{package.name}:{place.line}: {said}", f"    {source[:_MOST_HEADLINE]}"]
    log += ["", rest] if rest else []
    detail = f"{package.name}:{places[-1].line}: {headline}"
    return RequestFailed(fault, detail, status, log="\n".join(log) + "\n")


def _is_users(frame: FrameType) -> bool:
    return frame.f_code.co_filename == FILE


def _described(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return "it called exit instead of returning"
    try:
        said = str(error).strip()
    except Exception:  # The class may be the user's.
        said = ""
    if isinstance(error, ModuleNotFoundError):
        said += "; a submission is one file, and can import only what the judge has installed"
    elif refused := _REFUSED.match(said):  # What follows it is advice for torch's own developers.
        said = refused[0] + _REFUSED_LAUNCH
    return f"{type(error).__name__}: {said}" if said else type(error).__name__


def _causes(error: BaseException | None) -> Iterator[CompilationError]:
    """One for each @triton.jit function, from the kernel inwards."""
    while isinstance(error, CompilationError):
        yield error
        error = error.__cause__


def _in_kernel(error: CompilationError, package: Package) -> Place | None:
    """Triton counts lines from the function's `def`. None for a function of its own library."""
    own = [line.strip() for line in (error.src or "").rstrip().split("\n")]
    lines = [line.strip() for line in package.text.split("\n")]
    for start, line in enumerate(lines):
        if line == own[0] and lines[start : start + len(own)] == own:
            name = line.removeprefix("def").partition("(")[0].strip()
            return Place(start + getattr(error.node, "lineno", 1), name)
    return None
