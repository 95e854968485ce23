import sys
import textwrap
from dataclasses import replace

import pytest

from judge.sandbox import layers, python_policy, spawn

LAYER_SETS = {
    "all": {"Landlock", "seccomp", "network namespace", "mount namespace", "PID namespace"},
    "no_pid_namespace": {"Landlock", "seccomp", "network namespace", "mount namespace"},
    "no_namespaces": {"Landlock", "seccomp"},
    "namespaces": {"network namespace", "mount namespace", "PID namespace"},
    "landlock": {"Landlock"},
    "seccomp": {"seccomp"},
    "none": set(),
}


@pytest.fixture(scope="session")
def all_but():
    """The layers to leave out, so that those of a named set remain."""

    def complement(name):
        if missing := LAYER_SETS[name] - {layer.name for layer in layers() if layer.present}:
            pytest.skip(f"this machine lacks: {', '.join(sorted(missing))}")
        return sorted(LAYER_SETS["all"] - LAYER_SETS[name])

    return complement


@pytest.fixture
def workdir(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def python(workdir, all_but):
    """Starts Python code in the sandbox, under this machine's layers or a named set of them."""
    started = []

    def start(code, layer_set=None, pass_fds=(), **policy):
        imports = "import mmap, os, signal, sys, time\n"
        argv = [sys.executable, "-I", "-S", "-u", "-c", imports + textwrap.dedent(code)]
        policy = replace(python_policy(workdir), **{"seconds": 30, **policy})
        without = all_but(layer_set) if layer_set else ()
        started.append(spawn(argv, policy, pass_fds=pass_fds, _without=without))
        return started[-1]

    yield start
    for confined in started:
        confined.kill()
