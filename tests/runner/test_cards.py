"""Machines other than the one at hand, by a stand-in for the driver."""

from types import SimpleNamespace
from uuid import UUID

import pytest
from click.testing import CliRunner

from judge.challenge.call import Call, draw
from judge.challenge.catalogue import load_challenge
from judge.challenge.signature import ElementType, Role, Signature, TensorParameter
from judge.cli import cli, doctor
from judge.forms.cuda import driver
from judge.grading.roofline import least_time
from judge.records.errors import JudgeError
from judge.records.precision import Precision
from judge.runner import cards
from judge.runner.devices import choose_device

Result = driver.cuda.CUresult
ID = UUID(int=7)
ADA = {
    "COMPUTE_CAPABILITY_MAJOR": 8,
    "COMPUTE_CAPABILITY_MINOR": 9,
    "COMPUTE_MODE": int(driver.cuda.CUcomputemode.CU_COMPUTEMODE_DEFAULT),
    "MULTIPROCESSOR_COUNT": 128,
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 99 * 1024,
    "L2_CACHE_SIZE": 72 << 20,
    "CLOCK_RATE": 2_520_000,
    "MEMORY_CLOCK_RATE": 10_501_000,
    "GLOBAL_MEMORY_BUS_WIDTH": 384,
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(cards, "_NODES", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def machine(name="NVIDIA GeForce RTX 4090", init=Result.CUDA_SUCCESS, **attributes):
        values = {f"CU_DEVICE_ATTRIBUTE_{k}": v for k, v in (ADA | attributes).items()}
        stand_in = SimpleNamespace(
            CUresult=Result,
            CUdevice_attribute=driver.cuda.CUdevice_attribute,
            cuGetErrorString=lambda status: (0, status.name.encode()),
            cuInit=lambda _: (init,),
            cuDriverGetVersion=lambda: (0, 13000),
            cuDeviceGetCount=lambda: (0, 1),
            cuDeviceGet=lambda ordinal: (0, ordinal),
            cuDeviceGetName=lambda size, _: (0, name.encode().ljust(size, b"\0")),
            cuDeviceGetUuid=lambda _: (0, ID),
            cuDeviceGetAttribute=lambda which, _: (0, values[which.name]),
        )
        monkeypatch.setattr(driver, "cuda", stand_in)

    return machine


def test_a_hidden_card_is_no_card(machine, monkeypatch):
    machine(init=Result.CUDA_ERROR_NO_DEVICE)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    assert choose_device("auto").emulated
    with pytest.raises(JudgeError, match=r"no GPU was found.*CUDA_VISIBLE_DEVICES is '7'"):
        choose_device("gpu")


@pytest.mark.parametrize(
    ("status", "advice"),
    [
        (Result.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "driver"),
        (Result.CUDA_ERROR_NOT_INITIALIZED, "spawn"),
    ],
)
def test_a_card_that_does_not_start_is_not_passed_over(machine, status, advice):
    machine(init=status)
    with pytest.raises(JudgeError, match=advice):
        choose_device("auto")


@pytest.mark.parametrize("mode", ["EXCLUSIVE_PROCESS", "PROHIBITED"])
def test_a_mode_that_admits_no_second_process_is_named(machine, monkeypatch, mode):
    machine(COMPUTE_MODE=int(getattr(driver.cuda.CUcomputemode, f"CU_COMPUTEMODE_{mode}")))
    with pytest.raises(JudgeError, match="--compute-mode=DEFAULT"):
        choose_device("auto")
    monkeypatch.setattr(doctor, "STARTERS", {})
    result = CliRunner().invoke(cli, ["doctor"])
    (line,) = (line for line in result.stdout.splitlines() if line.split()[1:3] == ["GPU", "the"])
    assert result.exit_code == 1 and line.startswith("broken") and "exclusive-process" in line


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("NVIDIA A100-SXM4-40GB MIG 1g.5gb", "MIG"), ("NVIDIA A100-SXM4-40GB", "GPU")],
)
def test_a_uuid_has_the_prefix_that_cuda_visible_devices_needs(machine, name, prefix):
    machine(name)
    assert cards.find_card(0).uuid == f"{prefix}-{ID}"


@pytest.mark.parametrize(
    ("name", "units", "datasheet_tflops"),
    [("NVIDIA GeForce RTX 4090", 128, 165.2), ("NVIDIA L40S", 142, 362)],
)
def test_the_limit_is_the_datasheets_rate_with_float32_sums(machine, name, units, datasheet_tflops):
    machine(name, MULTIPROCESSOR_COUNT=units)
    challenge = load_challenge("causal_attention")
    call = draw(challenge.manifest, challenge.suite(0).cases[0], 0)
    floor = least_time(cards.find_card(0), call, 1e12, Precision.FLOAT32)
    assert floor.milliseconds == pytest.approx(3 * 1e3 / datasheet_tflops, rel=0.02)


@pytest.mark.parametrize(
    ("types", "precision", "datasheet_tflops"),
    [
        ("float32 float32", "tf32", 183),
        ("float32 float32", "bfloat16", 362),
        ("bfloat16 bfloat16", "float32", 362),
        ("float8_e4m3fn float16", "float32", 362),
        ("float8_e4m3fn float8_e5m2", "tf32", 733),
    ],
)
def test_the_limit_follows_the_operands(machine, types, precision, datasheet_tflops):
    machine("NVIDIA L40S", MULTIPROCESSOR_COUNT=142)
    named = zip("AB", map(ElementType, types.split()), strict=True)
    signature = Signature(tuple(TensorParameter(*pair, Role.IN, None) for pair in named))
    call = Call(signature, {}, dict.fromkeys("AB", (1,)), {})
    floor = least_time(cards.find_card(0), call, 1e12, Precision(precision))
    assert floor.milliseconds == pytest.approx(1e3 / datasheet_tflops, rel=0.02)
