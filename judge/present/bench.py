"""A sweep as a table and as a plot."""

from pathlib import Path

from rich.text import Text

from judge.grading.sweep import Entry, Size, Sweep
from judge.present.console import print_trimmed, standard_output
from judge.present.terminal import plain_table
from judge.records.report import Status
from judge.records.text import budget_share, byte_size, describe_scalars, duration, one_line


def print_sweep(sweep: Sweep) -> None:
    console = standard_output()
    heading = f"{sweep.challenge} · {sweep.device} · {sweep.precision} · seed {sweep.seed}"
    console.print(Text(one_line(heading), "bold"))
    for size in sweep.sizes:
        facts = "".join(f"; {name}: {value:,.0f}" for name, value in size.facts.items())
        console.print(Text(f"\n{one_line(describe_scalars(size.scalars) + facts)}"))
        headings = ("", "median", "speed against PyTorch", "peak memory", "budget used", "")
        table = plain_table(headings, numeric=range(1, 5))
        for entry in size.entries:
            table.add_row(*(Text(one_line(cell)) for cell in _cells(entry, size)))
        print_trimmed(console, table)


def _cells(entry: Entry, size: Size) -> list[str]:
    times = [e.median_ms for e in size.entries if e.kind == "baseline" and e.median_ms]
    return [
        entry.name,
        duration(entry.median_ms) if entry.median_ms else entry.status.value,
        f"{min(times) / entry.median_ms:.2f}×" if entry.median_ms and times else "",
        "" if entry.peak_bytes is None else byte_size(entry.peak_bytes),
        "" if entry.budget_used is None else budget_share(entry.budget_used),
        entry.message if entry.status is Status.PASSED else _why(entry),
    ]


def _why(entry: Entry) -> str:
    needed = entry.precision_needed
    return f"it needs --precision {needed}" if needed else entry.message


def plot_sweep(sweep: Sweep, path: Path) -> None:
    """The format follows the path's ending."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False, "axes.formatter.use_mathtext": False}):
        figure = Figure(figsize=(10, 4), layout="constrained")
        times, memory = figure.subplots(1, 2, sharex=True)
        for series in zip(*(size.entries for size in sweep.sizes), strict=True):
            line = {"file": "o-", "baseline": "s--", "yardstick": "^:"}[series[0].kind]
            label = f" {one_line(series[0].name)}"  # A leading underscore would hide it.
            times.plot([e.median_ms or float("nan") for e in series], line, label=label)
            peaks = [(e.peak_bytes or 0) / 2**20 if e.median_ms else float("nan") for e in series]
            memory.plot(peaks, line)
        times.set(yscale="log", ylabel="median time, ms")
        memory.set(yscale="symlog", ylabel="peak memory beyond the arguments, MiB")
        memory.set_ylim(bottom=-0.1)
        names = [one_line(size.name) for size in sweep.sizes]
        for axes in (times, memory):
            axes.set_xticks(range(len(names)), names, rotation=20)
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("")
            axes.grid(alpha=0.3)
        times.legend()
        figure.suptitle(one_line(f"{sweep.challenge} on {sweep.device}, at {sweep.precision}"))
        figure.savefig(path, dpi=110)
