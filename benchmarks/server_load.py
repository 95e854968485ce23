"""The site under load on 127.0.0.1, with a full database: pages, submissions and the queue.

The stored submissions are made up, around one real report. A third of them are on one
leaderboard, and a tenth belong to the user who reads the pages. Each figure is shown as a ratio
to its goal; the exit code is 1 if any is missed.
"""

import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import httpx
import psutil
from sqlalchemy import insert

import judge
from benchmarks.server_rig import CHECKOUT, NO_QUOTAS, PASSWORD, SCALE, Rig, rig, wait_for
from judge.challenge.catalogue import challenge_names
from judge.server.challenges import offer, versions
from judge.server.directory import claim
from judge.server.store import accounts
from judge.server.store.database import Database
from judge.server.store.models import Content, Entry, TokenKind, User

PAGE_GOAL_MS, RATE_GOAL, OVERHEAD_GOAL_MS = 100, 50, 500
USERS, READERS, SENDERS = 2000, 2, 8
BUSIEST = "causal_attention"
KERNEL = CHECKOUT / "submissions" / BUSIEST / "wrong_answer" / "dropped_tail.cu"
PAGES = [
    "/",
    f"/challenges/{BUSIEST}",
    f"/challenges/{BUSIEST}/leaderboard",
    f"/challenges/{BUSIEST}/submissions",
    "/submissions",
    "/submissions/10",
    "/workers",
]


def fill(site: Rig, challenges: Sequence[str], count: int) -> None:
    rng, hashes = random.Random(0), versions(offer(challenges))
    report = judge.grade(BUSIEST, KERNEL, device="cpu", seed=0).to_json().encode()
    content = {"source": KERNEL.read_bytes(), "report": report}

    def entry(number: int) -> dict[str, Any]:
        challenge = BUSIEST if rng.random() < 0.5 else rng.choice(list(hashes))
        accepted = rng.random() < 0.625
        return {
            "id": number,
            "user_id": 1 if number % 10 == 0 else rng.randint(2, USERS),
            "challenge": challenge,
            "challenge_hash": hashes[challenge],
            **{"mode": "submit", "file": KERNEL.name, "form": "plan", "card": "H100"},
            **{"created": number, "finished": number, "baseline_ms": 0.5},
            "verdict": "accepted" if accepted else "wrong_answer",
            "median_ms": rng.lognormvariate(0, 1) if accepted else None,
        }

    with claim(site.data) as data, closing(Database(data.database)) as database:
        accounts.sign_up(database, "reader", PASSWORD, TokenKind.API)
        with database.write() as db:
            people = [
                {"name": f"user{n}", "password_hash": "", "created": 0} for n in range(1, USERS)
            ]
            db.execute(insert(User), people)
        for first in range(1, count + 1, 5000):
            numbers = range(first, min(first + 5000, count + 1))
            with database.write() as db:
                db.connection().execute(insert(Entry), [entry(number) for number in numbers])
                db.execute(insert(Content), [{"submission_id": n, **content} for n in numbers])


def timed(action: Callable[[], httpx.Response]) -> float:
    started = time.perf_counter()
    action().raise_for_status()
    return 1e3 * (time.perf_counter() - started)


def p95(samples: Sequence[float]) -> float:
    return statistics.quantiles(samples, n=20)[-1]


def page_times(site: Rig, requests: int) -> dict[str, float]:
    """Each page by itself, with READERS requests always in flight."""
    form = site.http.get("/login").text
    csrf = form.partition('name="csrf_token" value="')[2].partition('"')[0]
    site.http.post("/login", data={"csrf_token": csrf, "name": "reader", "password": PASSWORD})
    with ThreadPoolExecutor(READERS) as pool:
        return {
            path: p95(list(pool.map(lambda p: timed(lambda: site.http.get(p)), [path] * requests)))
            for path in PAGES
        }


def queue_overhead(site: Rig, jobs: int) -> float:
    """From sending to reading the verdict, less the grading itself, one job at a time."""
    source = (SCALE / "submissions" / "accepted" / "right.cu").read_bytes()
    overheads = []
    with closing(site.client(site.sign_up("patient"))) as client:
        client.wait(client.submit(SCALE.name, "a.cu", source).id)  # The worker starts up.
        for _ in range(jobs):
            started = time.perf_counter()
            status = client.submit(SCALE.name, "a.cu", source)
            while status.grading_seconds is None:
                time.sleep(0.02)
                status = client.status(status.id)
            assert status.verdict == "provisional", status.report
            overheads.append(1e3 * (time.perf_counter() - started - status.grading_seconds))
    return p95(overheads)


def submission_rate(site: Rig, count: int) -> float:
    """Acknowledged, and so on disk, while a worker grades on the same machine."""
    senders = [{"Authorization": f"Bearer {site.sign_up(f'sender{n}')}"} for n in range(SENDERS)]
    path, source = f"/api/v1/challenges/{SCALE.name}/submissions", KERNEL.read_bytes()

    def send(headers: dict[str, str]) -> None:
        site.http.post(path, headers=headers, content=source).raise_for_status()

    started = time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(send, itertools.islice(itertools.cycle(senders), count)))
    return count / (time.perf_counter() - started)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--stored", type=click.IntRange(10, 10**6), default=100_000)
@click.option("--requests", type=click.IntRange(20, 5000), default=200, help="For each page.")
@click.option("--redis", is_flag=True, help="Queue on Redis, not SQLite.")
def main(stored: int, requests: int, redis: bool) -> None:
    met = []

    def show(what: str, value: float, unit: str, margin: float) -> None:
        met.append(margin >= 1)
        click.echo(f"{what:<50} {value:7.1f} {unit:<3} {margin:5.1f}× as good as the goal")

    challenges = [*challenge_names(), str(SCALE)]
    click.echo(f"{stored:,} submissions stored; load average {psutil.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder, rig(Path(folder), challenges) as site:
        fill(site, challenges, stored)
        if redis:
            site.redis()
        site.server("--device=cpu", *NO_QUOTAS)
        wait_for(lambda: site.health()["statements_pending"] == 0, "the statements", 1800)
        site.wait_for_workers(1)
        for path, ms in page_times(site, requests).items():
            show(f"p95 of {path}", ms, "ms", PAGE_GOAL_MS / ms)
        ms = queue_overhead(site, requests // 5)
        show("p95 of the queue's overhead", ms, "ms", OVERHEAD_GOAL_MS / ms)
        rate = submission_rate(site, 5 * requests)
        show("submissions taken", rate, "/s", rate / RATE_GOAL)
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
