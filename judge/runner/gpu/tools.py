"""NVIDIA's own checkers, run on the child where the machine has them."""

import re
import shutil

from judge.forms.cuda.toolchain import find_toolkit
from judge.records.errors import Skip
from judge.runner.interface import ToolRun

SLOWDOWN = 30
"""How many times the time limit a call may take under a tool."""

_SANITIZER = ("compute-sanitizer", "--print-limit=10", "--show-backtrace=device")
_COMMANDS = {
    "memcheck": (*_SANITIZER, "--tool=memcheck", "--report-api-errors=no"),
    "racecheck": (*_SANITIZER, "--tool=racecheck"),
    "profile": (
        *("ncu", "--clock-control=none", "--launch-count=16", "--print-rule-details"),
        *(f"--section={name}" for name in ("SpeedOfLight", "LaunchStats", "Occupancy")),
    ),
}
_SUCCESS = re.compile(r"(?:ERROR|RACECHECK) SUMMARY: (\d+)|Section: ")


def find_tool(name: str) -> str | None:
    """The one from PyPI does not work, so only a system's copy counts."""
    directories = (None, find_toolkit().root / "bin", "/usr/local/cuda/bin")
    found = (shutil.which(name, path=directory) for directory in directories)
    return next((path for path in found if path and "site-packages" not in path), None)


def tool_command(tool: str) -> list[str]:
    name, *options = _COMMANDS[tool]
    if not (path := find_tool(name)):
        raise Skip(f"{name} is not installed; it comes with NVIDIA's CUDA toolkit")
    return [path, *options]


def read_tool_output(tool: str, printed: str) -> ToolRun:
    lines = [line.removeprefix("========= ").rstrip() for line in printed.splitlines()]
    text = "\n".join(line for line in lines if not line.startswith(("==PROF==", "COMPUTE-SAN")))
    summaries = _SUCCESS.findall(text)
    if not summaries or "Device not supported" in text:
        raise Skip(f"{_COMMANDS[tool][0]} did not work here: {text.strip()[:300]}")
    return ToolRun(text.strip(), int(summaries[-1] or 0))
