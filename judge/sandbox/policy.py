"""What a confined command may see and use."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

# Not all of /usr: applications are deployed in /usr/src, and keep their secrets in /usr/local/etc.
_SYSTEM = {
    "/": ("bin", "lib", "lib64"),
    "/usr": ("bin", "include", "lib", "lib64", "libexec", "share", "*-linux-gnu"),
    "/usr/local": ("bin", "include", "lib", "lib64", "libexec", "cuda*", "nvidia"),
    "/etc": ("alternatives", "ld.so.cache", "ld.so.conf*", "localtime"),
    "/sys": ("devices/system/cpu",),
}
_DRIVER = {
    "/etc": ("nvidia",),
    "/sys": ("bus", "class", "dev", "devices", "kernel/mm", "module"),
}
_PROFILER = {"/etc": ("group", "nsswitch.conf", "os-release", "passwd"), "/opt": ("nvidia",)}
_DEVICES = {"/dev": ("full", "null", "random", "urandom", "zero")}
_CARDS = {
    # dxg is the card under WSL.
    "/dev": ("nvidiactl", "nvidia[0-9]*", "nvidia-uvm*", "dxg"),
    # These give access to MIG instances. Numbers 0 to 2 would let it manage the card.
    "/dev/nvidia-caps": ("nvidia-cap[3-9]", "nvidia-cap[1-9][0-9]*"),
}
_TOOLKIT_VARIABLES = ("CUDA_HOME", "CUDA_PATH")
_DRIVER_VARIABLES = ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")


@dataclass(frozen=True)
class Policy:
    workdir: Path
    """The only directory that it can write: its working directory, HOME and TMPDIR."""
    readable: tuple[Path, ...] = ()
    """Beyond the system's libraries and tools. A path that does not exist is passed over."""
    hidden: tuple[Path, ...] = ()
    """Unreadable even under a readable path. Of the paths above a file, the nearest decides."""
    gpu: bool = False
    memory_bytes: int = 4 << 30
    """Anonymous and shared memory of all its processes, with memfds and the files it wrote."""
    disk_bytes: int = 512 << 20
    """Of one file, and of all its files together."""
    files: int = 4096
    processes: int = 64
    threads: int = 2048
    output_bytes: int = 256 << 10
    seconds: float | None = None
    """By the wall clock, from its start."""
    profiler: bool = False
    """Lets a tool such as ncu or compute-sanitizer connect to its child and trace it."""
    compiler: bool = False
    """It runs no submitted code. If any of its processes is killed, it all ends by that signal."""
    disposable: bool = False
    """The workdir is deleted if the judge dies while the command runs."""

    def readable_paths(self) -> list[str]:
        paths = [*_matches(_SYSTEM), *_library_directories(), *self.readable]
        paths += [Path(os.environ[name]) for name in _TOOLKIT_VARIABLES if os.environ.get(name)]
        if self.gpu:
            paths += _matches(_DRIVER)
            # Named singly, since a container's runtime links them to wherever it keeps the driver.
            for directory in _library_directories():
                paths += [*directory.glob("libcuda.so*"), *directory.glob("libnvidia-*.so*")]
        if self.profiler:
            paths += _matches(_PROFILER)
        return [str(path.absolute()) for path in paths]

    def hidden_paths(self) -> list[str]:
        """The catalogue is among them, installed or in a checkout, wherever that lies."""
        paths = [PACKAGE / "data", *self.hidden]
        if (PACKAGE.parent / "pyproject.toml").exists():
            paths += [PACKAGE.parent / name for name in ("challenges", "reference", "submissions")]
        return [str(path.absolute()) for path in paths]

    def devices(self) -> list[str]:
        return [str(path) for path in (*_matches(_DEVICES), *_matches(_CARDS if self.gpu else {}))]

    def environment(self) -> dict[str, str]:
        workdir = str(self.workdir.resolve())
        return {**plain_environment(), "HOME": workdir, "TMPDIR": workdir}


def plain_environment() -> dict[str, str]:
    return {
        **inherited_environment(),
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        # Importing numpy would otherwise start a thread for each core.
        "OMP_NUM_THREADS": "1",
    }


def inherited_environment() -> dict[str, str]:
    """All that is passed on of the judge's environment: where the driver and the toolkit are."""
    names = (*_DRIVER_VARIABLES, *_TOOLKIT_VARIABLES)
    return {name: os.environ[name] for name in names if name in os.environ}


def _matches(patterns: Mapping[str, tuple[str, ...]]) -> Iterator[Path]:
    for directory, names in patterns.items():
        for name in names:
            yield from Path(directory).glob(name)


def _library_directories() -> list[Path]:
    entries = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    for file in _matches({"/etc": ("ld.so.conf", "ld.so.conf.d/*.conf")}):
        lines = file.read_text(errors="replace").splitlines()
        entries += [line.partition("#")[0].strip() for line in lines]
    return [Path(entry) for entry in dict.fromkeys(entries) if entry.startswith("/")]
