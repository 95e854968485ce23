"""Writes small problems in KernelBench's format, and solutions to them."""

import textwrap

PROBLEM = """\
import torch
from torch import nn

width = 24

class Model(nn.Module):
    def __init__(self, n):
        super().__init__()
{weights}

    def forward(self, {parameters}):
{forward}

def get_inputs():
    return [{inputs}]

def get_init_inputs():
    return [width]
"""


def body(code):
    return textwrap.indent(code, " " * 8)


def problem_source(forward, weights="", parameters="x", inputs="torch.rand(5, width)"):
    parts = {"weights": body(weights), "forward": body(forward)}
    return PROBLEM.format(parameters=parameters, inputs=inputs, **parts)


def write_problem(path, *arguments, **parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(problem_source(*arguments, **parts))
    return path


def solution(forward, weights=None, parameters="x"):
    """Without `weights`, it inherits Model's."""
    text = f"class ModelNew({'Model' if weights is None else 'nn.Module'}):\n"
    if weights is not None:
        text += f"    def __init__(self, n):\n        super().__init__()\n{body(weights)}\n"
    return f"{text}    def forward(self, {parameters}):\n{body(forward)}\n"
