import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from judge.grading.session import Session
from judge.validation.pipeline import validate

MANIFEST = """\
format: 1
title: Matrix times vector
signature:
  A: in float32[M, N]
  x: in float32[N]
  y: out float32[M]
  M: int
  N: int
limits:
  sizes:
    M: [1, 40]
    N: [1, 40]
time_limit: 1
"""
DEFINITION = """\
import numpy as np
import torch
from judge import Case, constant, normal, uniform

def reference_impl(A, x, y, M, N):
    y.copy_(A @ x)

def case(name, M, N, A=normal(), x=normal()):
    return Case(name, "A test.", {"M": M, "N": N}, {"A": A, "x": x})

def generate_example_test():
    return case("example", 1, 1)

def generate_functional_test():
    return [case("ragged", 3, 5)]

def generate_performance_test():
    return case("performance", 40, 40)
"""


@dataclass
class Draft:
    """A small valid challenge, for a test to spoil."""

    directory: Path
    session: Session

    def edit(self, old, new, file="challenge.py"):
        path = self.directory / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def add(self, text, file="challenge.py"):
        path = self.directory / file
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as stream:
            stream.write(textwrap.dedent(text) + "\n")

    def validate(self, with_submissions=False):
        return validate(self.directory, self.session, 0, with_submissions)

    def findings(self, kind, with_submissions=False):
        """As 'case: message' lines."""
        found = self.validate(with_submissions).findings
        return "\n".join(f"{f.case}: {f.message}" for f in found if f.kind == kind)


@pytest.fixture(scope="session")
def cpu_session():
    with Session("cpu") as session:
        yield session


@pytest.fixture
def draft(tmp_path, cpu_session):
    draft = Draft(tmp_path / "matvec", cpu_session)
    draft.add(MANIFEST, "challenge.yaml")
    draft.add(DEFINITION)
    draft.add("<p>Multiply.</p>", "challenge.html")
    return draft
