"""Times `judge run --device cpu` on a plain warp-per-row causal kernel, on two cores.

    python benchmarks/cpu_turnaround.py

Every run is a fresh process. The goal holds for each of them, the one with an empty cache included.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
KERNEL = ROOT / "benchmarks" / "warp_per_row.cu"
GOAL_SECONDS = 15


def measure(command: list[str], cache: Path) -> tuple[float, float, str]:
    """Seconds by the wall clock, seconds of CPU time, and what it printed."""

    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    env = {**os.environ, "JUDGE_CACHE": str(cache)}
    began, used = time.perf_counter(), cpu_seconds()
    finished = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    return time.perf_counter() - began, cpu_seconds() - used, finished.stdout


def main() -> int:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    holds = True
    with tempfile.TemporaryDirectory() as folder:
        cache, file = Path(folder) / "cache", Path(folder) / KERNEL.name
        floor, used, _ = measure([sys.executable, "-c", "import torch"], cache)
        print(f"{'import torch':<16} {floor:5.1f} s ({used:4.1f} s of CPU)")
        judge = [sys.executable, "-m", "judge", "run", "causal_attention", str(file)]
        for label, edit in (("empty cache", ""), ("edited file", "//\n"), ("same file", "//\n")):
            file.write_text(KERNEL.read_text() + edit)
            seconds, used, printed = measure([*judge, "--device", "cpu", "--json"], cache)
            report = json.loads(printed)
            passed = sum(case["status"] == "passed" for case in report["cases"])
            met = report["verdict"] == "provisional" and seconds <= GOAL_SECONDS
            holds &= met
            print(
                f"{label:<16} {seconds:5.1f} s ({used:4.1f} s of CPU), {seconds / floor:.1f} times "
                f"the import; {report['verdict']}, {passed} of {len(report['cases'])} cases; "
                f"goal {GOAL_SECONDS} s: {'holds' if met else 'MISSED'}"
            )
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
