"""A first Python file for a challenge: it runs, and computes nothing."""

import keyword
import textwrap

from judge.challenge.manifest import Manifest
from judge.challenge.signature import ElementType, Parameter, Signature, TensorParameter
from judge.forms.templates import render
from judge.records.text import one_line

_TAKEN = {"torch", "triton", "tl", "solve", "solve_kernel", "solve_grid", "BLOCK", "grid", "warmup"}
"""By the starters, and by the call that launches a Triton kernel."""


def python_starter(library: str, manifest: Manifest) -> str:
    signature = manifest.signature
    return render(
        f"python/starters/{library}.jinja",
        title=one_line(manifest.title),
        rows=[(tensor.role, _name(tensor), _layout(tensor)) for tensor in signature.tensors],
        names=[_name(parameter) for parameter in signature.parameters],
        parameters=_parameters(signature),
        outputs=[_name(output) for output in signature.outputs],
        call=_call,
    )


def declaration(signature: Signature) -> str:
    return f"solve({', '.join(_parameters(signature))})"


def _parameters(signature: Signature) -> list[str]:
    return [f"{_name(parameter)}: {_annotation(parameter)}" for parameter in signature.parameters]


def _name(parameter: Parameter) -> str:
    name = parameter.name
    return f"{name}_" if keyword.iskeyword(name) or name in _TAKEN else name


def _annotation(parameter: Parameter) -> str:
    if isinstance(parameter, TensorParameter):
        return "torch.Tensor"
    if parameter.type is ElementType.BOOL:
        return "bool"
    return "float" if parameter.type.floating else "int"


def _layout(tensor: TensorParameter) -> str:
    """As in float32[M, d]."""
    if tensor.dimensions is None:
        return tensor.type
    return f"{tensor.type}[{', '.join(map(str, tensor.dimensions))}]"


def _call(opening: str, arguments: list[str]) -> str:
    """On one line if it fits, else with the arguments filled in below. It keeps its indent."""
    if len(line := f"{opening}({', '.join(arguments)})") < 100:
        return line
    indent = " " * (len(opening) - len(opening.lstrip()))
    words = ", ".join(argument.replace(" ", "\0") for argument in arguments)
    filled = textwrap.fill(words, 96 - len(indent), break_long_words=False).replace("\0", " ")
    return f"{opening}(\n{textwrap.indent(filled, indent + '    ')}\n{indent})"
