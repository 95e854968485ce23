import math

import numpy as np
import pytest
import torch

from judge import Case, uniform
from judge.challenge.call import bytes_of, draw
from judge.challenge.manifest import read_manifest
from judge.records.errors import BrokenChallenge

MANIFEST = """\
format: 1
title: Copy
signature: {x: "inout TYPE[N]", N: int, flag: bool}
time_limit: 1
"""


@pytest.fixture
def drawn(tmp_path):
    def drawn(element, values, count=None, flag=True):
        (tmp_path / "challenge.yaml").write_text(MANIFEST.replace("TYPE", element))
        case = Case("c", "", {"N": count or len(values), "flag": flag}, {"x": values})
        return draw(read_manifest(tmp_path), case, 0).contents["x"]

    return drawn


@pytest.mark.parametrize(
    "give", [list, np.array, torch.tensor, lambda x: torch.tensor(x).bfloat16()]
)
@pytest.mark.parametrize(
    ("element", "expected"),
    [
        ("bfloat16", [1.296875, -131072, math.inf]),
        ("float8_e4m3fn", [1.25, -448, 448]),
        ("float8_e5m2", [1.25, -57344, math.inf]),
    ],
)
def test_values_are_rounded_and_fp8_saturates(drawn, give, element, expected):
    values = drawn(element, give([1.3, -131072.0, math.inf]))
    assert values.dtype == getattr(torch, element) and values.tolist() == expected


def test_a_tensor_may_be_strided_and_need_a_gradient(drawn):
    values = drawn("float32", torch.ones(2, requires_grad=True)[::2])
    assert not values.requires_grad and bytes_of(values).tolist() == [0, 0, 0x80, 0x3F]


def test_a_bool_is_zero_or_one(drawn):
    assert drawn("bool", [0, 1.0]).tolist() == [False, True]
    with pytest.raises(BrokenChallenge, match="the bool x values other than 0 and 1"):
        drawn("bool", uniform(0, 1), count=5)
    with pytest.raises(BrokenChallenge, match="gives 2 for the bool flag"):
        drawn("bool", [True], flag=2)
