"""Runs an untrusted command with the kernel's own confinement; see docs/containment.md."""

from judge.sandbox.confined import Cap, Confined, Finished, run, spawn
from judge.sandbox.interpreter import python_command, python_policy
from judge.sandbox.policy import Policy
from judge.sandbox.probe import Layer, layers

__all__ = [
    "Cap",
    "Confined",
    "Finished",
    "Layer",
    "Policy",
    "layers",
    "python_command",
    "python_policy",
    "run",
    "spawn",
]
