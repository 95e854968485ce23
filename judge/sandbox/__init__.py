"""Runs an untrusted command with the kernel's own confinement; see docs/containment.md."""

# ruff: noqa: F401
from judge.sandbox.confined import Cap, Confined, Finished, killed_from_outside, run, spawn
from judge.sandbox.forks import ForkServer, SharedServer
from judge.sandbox.interpreter import python_command, python_policy
from judge.sandbox.policy import Policy
from judge.sandbox.probe import Layer, layers
