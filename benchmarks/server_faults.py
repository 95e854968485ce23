"""Kills workers, the server and Redis at random while submissions are sent and really graded.

Each kill is SIGKILL, and Redis comes back empty. At the end, every submission must have been stored
once, have exactly one accepted result, and that result must be the right one for its own source.
"""

import hashlib
import random
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import click
import httpx

from benchmarks.server_rig import NO_QUOTAS, SCALE, Rig, rig, wait_for
from judge.validation.expectations import expected_verdicts

USERS = 4
LEASE_SECONDS = 4
PATIENCE_SECONDS = 300
"""For any one step: an acknowledgement, or the next few results."""
SOURCES = sorted((SCALE / "submissions").glob("*/*.cu"))


@dataclass(frozen=True)
class Tally:
    submissions: int
    kills: Counter[str]
    resent: int
    attempts: Counter[str]
    faults: list[str]


def trial(folder: Path, submissions: int, kills: int, seed: int) -> Tally:
    rng = random.Random(seed)
    files = [rng.choice(SOURCES) for _ in range(submissions)]
    with rig(folder) as site, ThreadPoolExecutor(1) as sender:
        services = {"redis": site.redis()}
        services["server"] = site.server("--no-worker", f"--lease={LEASE_SECONDS}", *NO_QUOTAS)
        services |= {name: site.worker(name) for name in ("worker-a", "worker-b")}
        tokens = [site.sign_up(f"user{index}") for index in range(USERS)]
        sending = sender.submit(_send_all, site, tokens, files)

        # Kills are spread over the results and not over time, so that all of them meet work.
        killed: Counter[str] = Counter()
        moments = sorted(rng.randrange(1, submissions * 9 // 10) for _ in range(kills))
        for moment, victim in zip(moments, _victims(list(services), rng), strict=False):
            _wait_for_results(site, moment)
            time.sleep(rng.uniform(0, 0.3))
            services[victim].kill()
            time.sleep(rng.uniform(0, 1))
            services[victim].start()
            killed[victim] += 1
            if victim == "server":
                wait_for(site.health, "the server")

        numbers, resent = sending.result()
        _wait_for_results(site, submissions)
        attempts = Counter(outcome for (outcome,) in _ask(site, "SELECT outcome FROM attempts"))
        return Tally(submissions, killed, resent, attempts, _audit(site, tokens, files, numbers))


def _victims(names: list[str], rng: random.Random) -> Iterator[str]:
    """Shuffled rounds, so that even a short trial kills one of each."""
    while True:
        yield from rng.sample(names, len(names))


def _send_all(site: Rig, tokens: list[str], files: list[Path]) -> tuple[list[int], int]:
    """Keeps a short way ahead of the results, so that sending goes on through all the kills."""
    numbers, resent = [], 0
    for index, file in enumerate(files):
        _wait_for_results(site, index - 8)
        headers = {
            "Authorization": f"Bearer {tokens[index % USERS]}",
            "Idempotency-Key": str(index),
        }
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                response = site.http.post(
                    f"/api/v1/challenges/{SCALE.name}/submissions",
                    headers=headers,
                    content=file.read_bytes(),
                )
                numbers.append(response.raise_for_status().json()["id"])
                break
            except httpx.TransportError:
                if time.monotonic() > deadline:
                    raise
                resent += 1
                time.sleep(0.5)
    return numbers, resent


def _ask(site: Rig, query: str) -> list[tuple]:
    """Reads the database itself, which answers while the server is down."""
    address = f"file:{site.data / 'judge.sqlite'}?mode=ro"
    with closing(sqlite3.connect(address, uri=True, timeout=30)) as database:
        return database.execute(query).fetchall()


def _wait_for_results(site: Rig, count: int) -> None:
    def finished() -> int:
        return _ask(site, "SELECT count(verdict) FROM submissions")[0][0]

    while (so_far := finished()) < count:
        wait_for(lambda: finished() > so_far, "another result", PATIENCE_SECONDS)


def _audit(site: Rig, tokens: list[str], files: list[Path], numbers: list[int]) -> list[str]:
    faults = []
    stored = [number for (number,) in _ask(site, "SELECT id FROM submissions ORDER BY id")]
    if stored != sorted(numbers):
        faults.append(f"{len(numbers)} were acknowledged, but the stored ones are {stored}")
    if left := _ask(site, "SELECT submission_id FROM jobs"):
        faults.append(f"jobs are left: {left}")
    taken = Counter(
        n for (n,) in _ask(site, "SELECT submission_id FROM attempts WHERE outcome = 'graded'")
    )
    seeds = set()
    for index, (number, file) in enumerate(zip(numbers, files, strict=True)):
        with closing(site.client(tokens[index % USERS])) as client:
            report = client.wait(number)
        seeds.add(report.seed)
        if taken[number] != 1:
            faults.append(f"submission {number} has {taken[number]} results")
        if report.source_hash != hashlib.sha256(file.read_bytes()).hexdigest():
            faults.append(f"submission {number} has another source's report")
        if report.verdict not in expected_verdicts(file, on_gpu=False):
            faults.append(f"submission {number}, {file.name}: {report.verdict}: {report.message}")
    if len(seeds) != len(numbers):
        faults.append("two submissions share a seed, and so perhaps a report")
    return faults


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--submissions", type=click.IntRange(10, 2000), default=200)
@click.option("--kills", type=click.IntRange(0, 200), default=24)
@click.option("--seed", default=0)
def main(submissions: int, kills: int, seed: int) -> None:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        tally = trial(Path(folder), submissions, kills, seed)
    click.echo(f"{tally.submissions} submissions in {time.monotonic() - started:.0f} s")
    click.echo(f"killed: {dict(tally.kills)}; requests sent again: {tally.resent}")
    click.echo(f"attempts: {dict(tally.attempts)}")
    click.echo("\n".join(tally.faults) or "none lost, none duplicated, every verdict right")
    raise SystemExit(bool(tally.faults))


if __name__ == "__main__":
    main()
