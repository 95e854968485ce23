"""A tensor's number of elements, as C code over the scalars, for advice that can be pasted."""

import math
from itertools import combinations_with_replacement

from judge.challenge.call import case_scalars, case_shapes
from judge.challenge.signature import TensorParameter
from judge.forms.cuda.starter import plain_element_count
from judge.grading.case_bank import CaseBank

_MOST_FACTORS = 4


def element_count(bank: CaseBank, tensor: TensorParameter) -> str:
    """Where the challenge has no formula for it, the shortest product that fits every case."""
    if written := plain_element_count(tensor):
        return written.replace("//", "/")
    manifest = bank.manifest
    sizes = [scalar.name for scalar in manifest.signature.scalars if not scalar.type.floating]
    known = [
        (case_scalars(manifest, case), math.prod(case_shapes(manifest, case)[tensor.name]))
        for case in bank.suite.cases
    ]
    for length in range(_MOST_FACTORS + 1):
        for factors in combinations_with_replacement(sizes, length):
            products = [(math.prod(scalars[f] for f in factors), count) for scalars, count in known]
            constant = max((count // product for product, count in products if product), default=0)
            if all(constant * product == count for product, count in products):
                return " * ".join(
                    factors if factors and constant == 1 else (f"{constant}", *factors)
                )
    return f"(the number of elements of {tensor.name})"
