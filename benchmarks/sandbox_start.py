"""What the sandbox adds to starting a command, beside starting a bare Python interpreter."""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from judge.sandbox import Policy, layers, run

REPEATS = 30


def measure(action: Callable[[], object]) -> tuple[float, float]:
    """Medians of wall time and of CPU time, children included, in milliseconds."""

    def clocks() -> tuple[float, float]:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime

    walls, cpus = [], []
    for _ in range(REPEATS):
        before = clocks()
        action()
        after = clocks()
        walls.append(1000 * (after[0] - before[0]))
        cpus.append(1000 * (after[1] - before[1]))
    return statistics.median(walls), statistics.median(cpus)


def main() -> None:
    print("layers:", ", ".join(layer.name for layer in layers() if layer.present))
    with tempfile.TemporaryDirectory() as workdir:
        confined = measure(lambda: run(["true"], Policy(Path(workdir)), 60))
    bare = measure(lambda: subprocess.run([sys.executable, "-I", "-S", "-c", ""], check=True))
    print(f"`true` in the sandbox: {confined[0]:.0f} ms, {confined[1]:.0f} ms of CPU")
    print(f"an empty Python:       {bare[0]:.0f} ms, {bare[1]:.0f} ms of CPU")
    print(f"ratio of CPU times:    {confined[1] / bare[1]:.1f}")


if __name__ == "__main__":
    main()
