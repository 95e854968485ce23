"""How files are dealt to several workers. Threads stand in for the cards' processes."""

import threading
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from judge.batch.backlog import MOST_AT_ONCE, Backlog
from judge.batch.jobs import Job
from judge.batch.workers import _deal


def make_jobs(counts):
    return [
        Job(Path(f"challenge{kind}"), Path(f"{n}.cu"), f"{kind}/{n}")
        for kind, count in enumerate(counts)
        for n in range(count)
    ]


def serve(connection, works):
    line = {"verdict": "accepted"} if works else {"verdict": "judge_error", "message": "full"}
    with connection, suppress(EOFError):
        while True:
            for job in connection.recv():
                connection.send((job, line))


@given(st.lists(st.integers(1, 30), max_size=3), st.lists(st.booleans(), min_size=1, max_size=4))
def test_each_file_gets_one_result_and_a_verdict_if_any_card_works(counts, cards):
    jobs, warnings = make_jobs(counts), []
    pipes = [Pipe() for _ in cards]
    for (_, theirs), works in zip(pipes, cards, strict=True):
        threading.Thread(target=serve, args=(theirs, works), daemon=True).start()
    ours = [end for end, _ in pipes]
    results = list(_deal(Backlog(jobs, len(cards)), ours, warnings.append))
    for end in ours:
        end.close()
    assert sorted(job for job, _ in results) == sorted(jobs)
    assert {line["verdict"] for _, line in results} <= {"accepted" if any(cards) else "judge_error"}
    if any(cards) and len(jobs) >= 2 * len(cards) and len(counts) == 1:
        assert sorted(warnings) == [
            f"worker {n} failed where another did not: full"
            for n, works in enumerate(cards)
            if not works
        ]


def test_shares_hold_one_challenge_and_shrink():
    backlog = Backlog(make_jobs([300, 10]), 2)
    shares = list(iter(lambda: backlog.share(0), []))
    assert all(len({job.challenge for job in share}) == 1 for share in shares)
    assert (len(shares[0]), len(shares[-1]), sum(map(len, shares))) == (MOST_AT_ONCE, 1, 310)
