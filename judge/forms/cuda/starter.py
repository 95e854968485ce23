"""A first file for a challenge: it compiles and launches, and computes nothing."""

import re

from judge.challenge.manifest import Manifest
from judge.challenge.signature import TensorParameter
from judge.forms.templates import render
from judge.records.text import one_line

# Reads the same in Python and in C, once // is /.
_PLAIN_ARITHMETIC = re.compile(r"(?:\w+\b(?!\s*[(\w])|//|\*(?!\*)|[-+() ])+")


def cuda_starter(template: str, manifest: Manifest) -> str:
    signature = manifest.signature
    return render(
        template,
        title=one_line(manifest.title),
        signature=signature,
        names=", ".join(parameter.name for parameter in signature.parameters),
        layouts=[(tensor, layout(tensor)) for tensor in signature.tensors],
        covered=signature.outputs[0].name,
        elements=plain_element_count(signature.outputs[0]),
        headers=sorted({p.type.c_header for p in signature.parameters} - {""}),
    )


def layout(tensor: TensorParameter) -> str:
    """As in C: float[M][d]."""
    extents = "".join(f"[{dimension}]" for dimension in tensor.dimensions or ())
    return tensor.type.c_name + (extents or "[]")


def plain_element_count(tensor: TensorParameter) -> str:
    """Empty where the shape is unknown, or is not written in plain arithmetic."""
    extents = [str(dimension) for dimension in tensor.dimensions or ()]
    if not all(map(_PLAIN_ARITHMETIC.fullmatch, extents)):
        return ""
    return " * ".join(e if re.fullmatch(r"\w+", e) else f"({e})" for e in extents)
