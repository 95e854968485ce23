"""detour.c, between a stand-in for torch and a stand-in for the CUDA runtime."""

import json
import subprocess
import sys

from judge.forms.python.server import build_detour

RUNTIME = """
int mallocs, frees;
int cudaMalloc(void** result, unsigned long size) { *result = (void*)size; return ++mallocs, 0; }
int cudaFree(void* pointer) { return ++frees, 0; }
"""
USER = """
int cudaMalloc(void**, unsigned long), cudaFree(void*);
long take(unsigned long size) { void* result; cudaMalloc(&result, size); return (long)result; }
void give(void) { cudaFree(0); }
int padded(void** result, unsigned long size) { return cudaMalloc(result, size + 100); }
"""
SCRIPT = """
import ctypes, json, sys
detour = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
runtime, user = ctypes.CDLL("./libcudart.so.13", ctypes.RTLD_GLOBAL), ctypes.CDLL("./user.so")
frees = lambda: ctypes.c_int.in_dll(runtime, "frees").value
seen = [user.take(1)]
last = ctypes.CFUNCTYPE(None)(lambda: seen.append("last"))
detour.judge_detour((ctypes.c_void_p * 4)(ctypes.cast(user.padded, ctypes.c_void_p)), last)
detour.judge_count_down(ctypes.c_long(2))
for size in (2, 3, 4):
    seen.append(user.take(size))
detour.judge_defer_frees(1)
user.give()
seen.append(frees())
detour.judge_defer_frees(0)
print(json.dumps([*seen, frees()]))
"""


def test_a_library_that_is_linked_to_the_runtime_takes_the_detour(tmp_path):
    (tmp_path / "versions").write_text("libcudart.so.13 { global: *; };")
    versioned = ["-Wl,-soname,libcudart.so.13,--version-script=versions"]
    for source, name, options in (
        (RUNTIME, "libcudart.so.13", versioned),
        (USER, "user.so", ["-L.", "-l:libcudart.so.13"]),
    ):
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", name, *options]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, build_detour()], cwd=tmp_path)
    assert json.loads(printed) == [1, 102, "last", 103, 104, 0, 1]
