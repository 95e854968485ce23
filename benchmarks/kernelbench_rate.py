"""Gradings an hour on one card: the judge beside KernelBench's own evaluation.

python -m benchmarks.kernelbench_rate CHECKOUT RUN [--theirs N] [--backend triton] [--out FILE]

RUN is a folder of solutions, named as in KernelBench's runs. The judge grades them all, with an
empty cache. KernelBench evaluates N of them, evenly spaced, as its eval_from_generations.py does by
default: a new process for each, 5 trials and 100 timed calls, and nothing built ahead.
"""

import importlib.util
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import MagicMock

import click

from benchmarks.kernelbench_shrinking import find_problems
from judge.batch.kernelbench_runs import Sample

_FOR_GENERATING = ("dotenv", "litellm", "openai", "requests", "tqdm")
"""KernelBench imports these along with its evaluation, which does not use them."""


def evaluate(checkout: Path, file: Path, backend: str) -> bool:
    """In a process of its own."""
    sys.path.insert(0, str(checkout / "src"))
    importlib.import_module("torch._dynamo")  # It looks for tqdm, and must not find a stand-in.
    sys.modules |= {n: MagicMock() for n in _FOR_GENERATING if not importlib.util.find_spec(n)}
    sample = Sample.named(file.name)
    assert sample
    (problem,) = find_problems(checkout / "KernelBench", [f"{sample.level}/{sample.problem}"])
    with tempfile.TemporaryDirectory() as builds:
        result = importlib.import_module("kernelbench.eval").eval_kernel_against_ref(
            problem.read_text(),
            file.read_text(),
            num_correct_trials=5,
            num_perf_trials=100,
            measure_performance=True,
            build_dir=builds,
            backend=backend,
            device=importlib.import_module("torch").device("cuda:0"),
        )
    return bool(result and result.correctness)


def time_theirs(checkout: Path, file: Path, backend: str) -> tuple[float, bool]:
    start = time.monotonic()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        correct = pool.apply(evaluate, (checkout, file, backend))
    return time.monotonic() - start, correct


def time_ours(checkout: Path, run: Path, out: Path) -> tuple[float, dict[str, str]]:
    start = time.monotonic()
    command = ["judge", "batch", str(run), "--challenges", str(checkout), "--out", str(out)]
    subprocess.run([sys.executable, "-m", *command, "--device", "gpu"], check=False)
    lines = map(json.loads, out.read_text().splitlines())
    return time.monotonic() - start, {line["path"]: line.get("verdict", "error") for line in lines}


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--theirs", default=4, type=click.IntRange(1), help="Files for KernelBench's side.")
@click.option("--backend", default="cuda", type=click.Choice(["cuda", "triton"]))
@click.option("--out", type=click.Path(path_type=Path), help="Keep the judge's results here.")
def main(checkout: Path, run: Path, theirs: int, backend: str, out: Path | None) -> None:
    if not (files := sorted(path for path in run.iterdir() if Sample.named(path.name))):
        raise click.BadParameter(f"{run} holds no level_L_problem_N_sample_K_kernel.py")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CUDA_VISIBLE_DEVICES"] = os.getenv("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        os.environ |= {"JUDGE_CACHE": f"{folder}/judge", "TRITON_CACHE_DIR": f"{folder}/triton"}
        seconds, verdicts = time_ours(checkout, run, results := Path(folder, "results.jsonl"))
        if out:
            shutil.copy(results, out)
        ours = 3600 * len(verdicts) / seconds
        click.echo(f"The judge: {ours:,.0f} an hour; {dict(Counter(verdicts.values()))}")
        times = []
        for file in files[:: max(len(files) // theirs, 1)][:theirs]:
            seconds, correct = time_theirs(checkout, file, backend)
            times.append(seconds)
            said = "correct" if correct else "not correct"
            click.echo(f"{file.name}: {said} in {seconds:.0f} s; the judge: {verdicts[file.name]}")
    rate = 3600 * len(times) / sum(times)
    click.echo(f"KernelBench: {rate:,.0f} an hour. The judge grades {ours / rate:.1f}× as many.")


if __name__ == "__main__":
    main()
