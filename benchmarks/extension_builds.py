"""Holds the light builds of torch's extensions against the stock ones; see docs/extensions.md."""

import re
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from typing import Any

import click
import msgspec

from judge.forms.cuda.toolchain import find_toolkit
from judge.forms.form import H100
from judge.forms.python.extensions import light
from judge.forms.python.extensions.ahead import rehearse
from judge.forms.python.extensions.compiler import Built, build_light, build_stock
from judge.forms.python.extensions.installed import Torch, find_torch
from judge.forms.python.extensions.request import Request

EXAMPLE = Path(__file__).with_name("extension_example.py")
CALLS = 2000


@click.group()
def main() -> None:
    pass


def installed() -> Torch:
    if not (torch := find_torch()):
        raise click.ClickException("this torch or this Python has no headers")
    return torch


def timed(build: Callable[..., Built], file: Path) -> tuple[float, list[Built]]:
    """From the file's text to its libraries. An added comment gets past the cache."""
    began, mark = time.monotonic(), uuid.uuid4()
    requests = rehearse(f"{file.read_text('utf-8')}\n# {mark}")
    fresh = [msgspec.structs.replace(each, cpp=f"{each.cpp}\n// {mark}") for each in requests]
    built = [build(request, installed(), H100) for request in fresh]
    return time.monotonic() - began, built


def device_code(builds: list[Built]) -> list[str]:
    """Each kernel's instructions. Its name is left out, since that can hold a hash of the file."""
    tool = find_toolkit().nvcc.with_name("cuobjdump")
    dumps = (subprocess.check_output([tool, "-sass", str(b.library)], text=True) for b in builds)
    kernels = (kernel for dump in dumps for kernel in dump.split("Function : ")[1:])
    return sorted(" ".join(re.findall(r"/\* (0x[0-9a-f]{16}) \*/", kernel)) for kernel in kernels)


@main.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--stock", default=1, help="How many of the first files get the stock build too.")
@click.option("--jobs", default=2, help="Light builds at once.")
def builds(files: tuple[Path, ...], stock: int, jobs: int) -> None:
    """Times the builds of FILES, Python submissions that torch can build."""
    with ThreadPoolExecutor(stock + 1) as slow, ThreadPoolExecutor(jobs) as quick:
        stocks = [slow.submit(timed, build_stock, file) for file in files[:stock]]
        began, bridge = time.monotonic(), slow.submit(light.build_bridge, installed())
        light.census(installed())
        bridge.result()
        click.echo(f"what is built once: {time.monotonic() - began:.1f} s")
        lights, seconds = [], []
        outcomes = quick.map(lambda file: timed(build_light, file), files)
        for file, (took, built) in zip(files, outcomes, strict=True):
            why = next(filter(None, (b.why_stock for b in built)), "") if built else "not foreseen"
            click.echo(f"{took:5.1f} s  {file}  {why}")
            lights.append(built)
            seconds += [] if why else [took]
        click.echo(
            f"light: {len(seconds)} of {len(files)}, median {statistics.median(seconds):.1f} s"
        )
        for file, future, built in zip(files, stocks, lights, strict=False):
            took, stock_built = future.result()
            share = sum(each <= took / 10 for each in seconds) / len(files)
            click.echo(f"stock: {took:.1f} s for {file}; {share:.0%} of all took a tenth of that")
            if all(each.library for each in (*built, *stock_built)):
                click.echo(
                    f"the same device code: {device_code(built) == device_code(stock_built)}"
                )


def loaded(request: Request, built: Built) -> Any:
    from judge.forms.python.extensions.hook import Extensions

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return Extensions({}, "cuda").load(request, built.extension)


@main.command()
def calls() -> None:
    """Times calls of both builds of one extension, in turns. Needs a GPU."""
    (request,) = rehearse(EXAMPLE.read_text("utf-8"))
    with ThreadPoolExecutor(2) as threads:
        ways = [*threads.map(lambda b: b(request, installed(), H100), (build_light, build_stock))]
    import torch

    functions = [loaded(request, built).add for built in ways]
    for size in (1, 2**25):
        x = torch.randn(size, device="cuda")
        times: list[list[float]] = [[], []]
        for turn in range(2 * CALLS):
            torch.cuda.synchronize()
            began = time.perf_counter()
            functions[turn % 2](x, x)
            torch.cuda.synchronize()
            times[turn % 2].append(1e6 * (time.perf_counter() - began))
        for name, n in (("lower quartile", 0), ("median", 1)):
            quick, stock = (statistics.quantiles(each)[n] for each in times)
            click.echo(f"{size:,} elements, {name}: light {quick:.1f} µs, stock {stock:.1f} µs")


if __name__ == "__main__":
    main()
