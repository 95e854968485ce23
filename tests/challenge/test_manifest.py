import pytest
import torch

from judge.challenge.catalogue import CATALOGUE, challenge_hash, locate
from judge.challenge.manifest import read_manifest
from judge.records.errors import BadInput, BrokenChallenge

TEXT = """\
format: 1
title: Copy
signature:
  x: in half[cdiv(N, 2), 2]
  y: inout float32[N]
  N: int
limits:
  sizes:
    N: [1, min(16, 2 * N)]
  rules: [N % 2 == 0]
gates:
  y: {nmse: 2e-6}
time_limit: 0.5
"""


def read(directory, text):
    (directory / "challenge.yaml").write_bytes(text.encode())
    return read_manifest(directory)


def test_a_manifest(tmp_path):
    manifest = read(tmp_path, TEXT)
    assert manifest.signature.declaration == 'extern "C" void solve(const half* x, float* y, int N)'
    assert manifest.signature.tensors[0].shape({"N": 5}) == (3, 2)
    assert [n for n in range(20) if manifest.limits.admit({"N": n})] == list(range(2, 17, 2))
    assert (manifest.gates[0].limit, manifest.time_limit) == (2e-6, 0.5)
    retyped = "\ufeff" + TEXT.replace("\n", " \r\n").replace("title", "Title").replace(
        "in h", "IN  H"
    )
    assert read(tmp_path, retyped) == manifest


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("format: 1", "format: 2\nnovelty: 1", ":1: this judge reads format 1, not '2'"),
        ("half", "hlaf", ":4: unknown type 'hlaf'; did you mean 'half'?"),
        ("float32[N]", "float32[n]", ":5: unknown name 'n'; did you mean 'N'?"),
        ("N: int", "N: bfloat16", ":6: a scalar cannot be bfloat16; use float"),
        ("inout", "in", ":3: the signature has no output"),
        ("  N: int", "  N: int\n  N: int", ":7: 'N' is given twice"),
        ("[1, min(16, 2 * N)]", "[1]", ":9: a limit reads [lowest, highest]"),
        ("y: {", "x: {", ":12: 'x' is not an output"),
        ("0.5", "0", ":13: must be greater than zero"),
        ("title: Copy", "title: Copy\norder: first", ":3: unknown name 'first'"),
        ("time_limit: 0.5", "", "'time_limit' is missing"),
    ],
)
def test_a_mistake_gets_its_line(tmp_path, old, new, expected):
    with pytest.raises(BrokenChallenge) as caught:
        read(tmp_path, TEXT.replace(old, new))
    assert expected in str(caught.value)


@pytest.mark.parametrize(
    ("spellings", "in_c"),
    [
        ("bfloat16 BFloat16 nv_bfloat16 __nv_bfloat16", "__nv_bfloat16"),
        ("float8_e4m3fn __nv_fp8_e4m3", "__nv_fp8_e4m3"),
        ("float8_e5m2 __nv_fp8_e5m2", "__nv_fp8_e5m2"),
        ("float16 __half", "half"),
        ("bool", "bool"),
    ],
)
def test_a_type_has_torchs_name_and_cs(tmp_path, spellings, in_c):
    for spelling in spellings.split():
        x = read(tmp_path, TEXT.replace("half", spelling)).signature.tensors[0]
        assert x.declaration == f"const {in_c}* x"
        assert x.type.size == getattr(torch, x.type).itemsize


def test_names_as_people_type_them():
    assert locate(" Causal-Attention") == CATALOGUE / "causal_attention"
    assert locate(CATALOGUE / "causal_attention/challenge.py") == CATALOGUE / "causal_attention"
    with pytest.raises(BadInput, match="did you mean 'causal_attention'"):
        locate("casual_attention")


def test_the_hash_follows_the_tests_alone(tmp_path):
    read(tmp_path, TEXT)
    (tmp_path / "challenge.py").touch()
    before = challenge_hash(tmp_path)
    read(tmp_path, TEXT.replace("\n", "\r\n"))
    (tmp_path / "challenge.html").write_text("words")
    assert challenge_hash(tmp_path) == before
    read(tmp_path, TEXT + "Topic: Sums, and more\norder : 3\n")
    assert challenge_hash(tmp_path) == before
    read(tmp_path, TEXT.replace("16", "18"))
    assert challenge_hash(tmp_path) != before
