"""One warm process for each card. Each compiles ahead in threads, and grades one file at a time."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from multiprocessing.connection import Connection, wait

from judge.batch.jobs import Job
from judge.batch.results import Line, result_line
from judge.build.submission import Submission
from judge.challenge.catalogue import load_manifest
from judge.cli import SWITCH_SECONDS
from judge.errors import BadInput, JudgeError
from judge.grading.options import Options
from judge.grading.session import Session

_MOST_AT_ONCE = 64
_CLEAN_UP_SECONDS = 3
"""After this, an interrupted worker only waits for a compiler, which ends when the worker does."""
_CORES_FOR_GRADING = 4
"""Of a worker's share, left free of compilers so that its clock stays steady."""


def grade_all(
    jobs: Sequence[Job], device: str, workers: int, seed: int
) -> Iterator[tuple[Job, Line]]:
    """Yields results as they come. On a GPU, worker n has card n."""
    shares = deque(_shares(jobs, workers))
    workers = min(workers, len(shares))
    compilers = max(1, len(os.sched_getaffinity(0)) // max(workers, 1) - _CORES_FOR_GRADING)
    context = multiprocessing.get_context("spawn")
    processes, waiting = [], {}
    try:
        for card in range(workers):
            ours, theirs = context.Pipe()
            processes.append(
                context.Process(target=_work, args=(theirs, device, card, seed, compilers))
            )
            processes[-1].start()
            theirs.close()
            waiting[ours] = 0
        while True:
            for connection in [c for c, count in waiting.items() if count == 0]:
                if shares:
                    waiting[connection] = len(shares[0])
                    connection.send(shares.popleft())
                else:
                    del waiting[connection]
                    connection.close()
            if not waiting:
                break
            for ready in wait(list(waiting)):
                assert isinstance(ready, Connection)
                result = ready.recv()
                waiting[ready] -= 1
                yield result
    except (EOFError, ConnectionError):
        raise JudgeError("a worker process died; run the same command again to go on") from None
    finally:
        for process in processes if waiting else ():
            process.terminate()
        deadline = time.monotonic() + _CLEAN_UP_SECONDS
        for process in processes:
            process.join(max(deadline - time.monotonic(), 0) if waiting else None)
            process.kill()
            process.join()


def _shares(jobs: Sequence[Job], workers: int) -> Iterator[list[Job]]:
    """Runs of one challenge's files, shrinking toward the end so that all workers end together."""
    left = len(jobs)
    for _, group in groupby(jobs, key=lambda job: job.challenge):
        rest = deque(group)
        while rest:
            size = min(len(rest), _MOST_AT_ONCE, max(1, left // (2 * workers - 1)))
            left -= size
            yield [rest.popleft() for _ in range(size)]


def _work(connection: Connection, device: str, card: int, seed: int, compilers: int) -> None:
    os.setpgrp()  # Ctrl-C reaches it once, as the parent's SIGTERM, and cannot cut its clean-up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.setswitchinterval(SWITCH_SECONDS)
    os.dup2(2, 1)  # What a challenge's code prints is no part of the summary.
    pool = ThreadPoolExecutor(compilers, "compile")
    ended = suppress(EOFError, ConnectionError, KeyboardInterrupt)
    with ended, Session(device, card, warm=True) as session:
        try:
            while True:
                share: list[Job] = connection.recv()
                _compile_ahead(session, share, seed, pool)
                for job in share:
                    connection.send((job, result_line(job, _grade(session, job, seed))))
        finally:
            pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """Or a killed batch's worker would still be on its card when the batch is resumed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _compile_ahead(session: Session, share: list[Job], seed: int, pool: Executor) -> None:
    """What fails here fails again in the file's grading, which reports it."""

    def build(job: Job) -> None:
        session.build_ahead(Submission.read(job.path), exam)

    with suppress(Exception):
        exam = session.exam(load_manifest(share[0].challenge), seed)
        for job in share:
            pool.submit(build, job)


def _grade(session: Session, job: Job, seed: int) -> Line:
    try:
        return session.grade(job.challenge, Submission.read(job.path), Options(seed)).to_dict()
    except BadInput as error:
        return {"error": str(error)}
    except Exception as error:  # Or this file would end the batch each time that it is resumed.
        traceback.print_exc()
        return {"error": f"the judge failed: {type(error).__name__}: {error}"}
