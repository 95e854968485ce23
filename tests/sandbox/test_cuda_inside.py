import os
import sys

import pytest

from judge.sandbox import python_policy, spawn

pytestmark = pytest.mark.gpu

USE_THE_CARD = """
import time
from cuda.bindings import driver

def check(name, *args):
    status, *values = getattr(driver, name)(*args)
    assert status == driver.CUresult.CUDA_SUCCESS, (name, status)
    return values[0] if values else None

check("cuInit", 0)
check("cuCtxSetCurrent", check("cuDevicePrimaryCtxRetain", check("cuDeviceGet", 0)))
memory = check("cuMemAlloc", 256 << 20)
check("cuMemAllocHost", 1 << 20)
check("cuMemsetD8", memory, 7, 256 << 20)
copied = bytearray(4)
check("cuMemcpyDtoH", copied, memory, 4)
print("copied", list(copied), flush=True)
time.sleep(60)
"""


def start(workdir, without=()):
    policy = python_policy(workdir, gpu=True)
    environment = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    return spawn([sys.executable, "-c", USE_THE_CARD], policy, environment, _without=without)


def wait_for_the_copy(confined):
    while "copied [7, 7, 7, 7]" not in confined.output:
        assert confined.wait(0.05) is None, confined.output


@pytest.mark.parametrize(
    "layer_set", ["none", "seccomp", "landlock", "namespaces", "no_pid_namespace", "all"]
)
def test_cuda_works_inside(workdir, all_but, layer_set):
    with start(workdir, all_but(layer_set)) as confined:
        wait_for_the_copy(confined)


def test_nvml_charges_the_memory_to_one_of_its_pids(workdir):
    import pynvml

    pynvml.nvmlInit()
    cards = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
    with start(workdir) as confined:
        wait_for_the_copy(confined)
        used = {
            process.pid: process.usedGpuMemory
            for card in cards
            for process in pynvml.nvmlDeviceGetComputeRunningProcesses(card)
        }
        assert sum(used.get(pid, 0) for pid in confined.pids()) >= 256 << 20, used


def test_the_card_is_out_of_reach_unless_granted(workdir, all_but):
    argv = [sys.executable, "-c", USE_THE_CARD]
    with spawn(argv, python_policy(workdir), _without=all_but("all")) as confined:
        assert confined.wait(60) == 1
        assert "cuInit" in confined.output
