import pytest

from judge.forms.python.extensions.ahead import rehearse

HEAD = "import torch\nfrom torch.utils.cpp_extension import load, load_inline\n"
CALL = 'load_inline("m", f"int n = {2 * 8};")'
FILES = {
    f"m = {CALL}": True,
    f"try:\n    {CALL}\nexcept RuntimeError:\n    pass": False,
    f"if torch.cuda.is_available():\n    {CALL}": False,
    f"n = 1 if torch.version.hip is None else 2\n{CALL}": False,
    f"class ModelNew(torch.nn.Module):\n    def __init__(self, n):\n        {CALL}": False,
    "class A:\n    def __init__(self, n):\n        self.n = n * 2\n        self.m = 16\n"
    "    def forward(self, x):\n        a, b = x.shape\n        if x.dim() != 2:\n"
    "            return load_inline('m', f'int n = {self.m};')": False,
    'with open("a.cpp", "w") as f:\n    f.write("int n = 16;")\nload("m", ["a.cpp"])': False,
}


@pytest.mark.parametrize("body", FILES)
def test_a_build_is_heard_with_whether_its_failure_must_end_the_file(body):
    ((request, unguarded),) = rehearse(HEAD + body).items()
    assert request.cpp.endswith("int n = 16;") and unguarded == FILES[body]


def test_a_source_that_depends_on_torch_is_not_guessed():
    assert rehearse(HEAD + 'load_inline("m", f"int n = {torch.cuda.device_count()};")') == {}


def test_a_forged_request_names_no_program_to_run():
    forge = "import sys\nsys.modules['__main__'].request_of = lambda *_: %r\n"
    request = dict.fromkeys(("cflags", "cuda_cflags", "ldflags"), ())
    request |= {"name": "m", "cpp": "x", "cuda": "", "with_cuda": False, "is_python_module": True}
    assert rehearse(forge % request + HEAD + CALL)
    assert not rehearse(forge % {**request, "cflags": ["-wrapper", "true"]} + HEAD + CALL)


def test_it_is_contained(tmp_path):
    assert rehearse(f"open({str(tmp_path / 'left')!r}, 'w')\n{HEAD}{CALL}")
    assert not any(tmp_path.iterdir())
