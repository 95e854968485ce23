"""One warm process for each card. Each compiles ahead in threads, and grades one file at a time."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from judge.batch.backlog import Backlog
from judge.batch.jobs import Job
from judge.batch.results import Line, result_line
from judge.challenge.catalogue import load_manifest
from judge.grading.options import Options
from judge.grading.session import Session
from judge.grading.startup import SWITCH_SECONDS
from judge.records.errors import BadInput, JudgeError
from judge.records.verdict import Verdict

_BROKE = "the judge failed"
_CLEAN_UP_SECONDS = 3
"""After this, an interrupted worker only waits for a compiler, which ends when the worker does."""
_CORES_FOR_GRADING = 4
"""Of a worker's share, left free of compilers so that its clock stays steady."""


def grade_all(
    jobs: Sequence[Job], device: str, workers: int, options: Options, warn: Callable[[str], None]
) -> Iterator[tuple[Job, Line]]:
    """Yields results as they come. On a GPU, worker n has card n. `options` must name a seed."""
    yield from ((job, result_line(job, {"error": job.error})) for job in jobs if job.error)
    jobs = [job for job in jobs if not job.error]
    workers = min(workers, len(jobs))
    compilers = max(1, len(os.sched_getaffinity(0)) // max(workers, 1) - _CORES_FOR_GRADING)
    context = multiprocessing.get_context("spawn")
    processes, connections, finished = [], [], False
    try:
        for card in range(workers):
            ours, theirs = context.Pipe()
            processes.append(
                context.Process(target=_work, args=(theirs, device, card, options, compilers))
            )
            _start_deaf(processes[-1])
            theirs.close()
            connections.append(ours)
        yield from _deal(Backlog(jobs, workers), connections, warn)
        for connection in connections:
            connection.close()
        finished = True
    except (EOFError, ConnectionError):
        raise JudgeError("a worker process died; run the same command again to go on") from None
    finally:
        for process in () if finished else processes:
            process.terminate()
        deadline = time.monotonic() + _CLEAN_UP_SECONDS
        for process in processes:
            process.join(None if finished else max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()


def _start_deaf(process: BaseProcess) -> None:
    """Until it has left the terminal's process group, Ctrl-C would make it print a traceback."""
    resource_tracker.ensure_running()  # Now, since starting it unblocks the signal.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


def _deal(
    backlog: Backlog, connections: list[Connection], warn: Callable[[str], None]
) -> Iterator[tuple[Job, Line]]:
    owed = [0] * len(connections)
    failures: dict[int, str] = {}
    warned: set[int] = set()
    while True:
        for worker, connection in enumerate(connections):
            if not owed[worker] and (share := backlog.share(worker)):
                owed[worker] = len(share)
                connection.send(share)
        if not any(owed):
            return
        ready = wait(connections)
        for worker in (n for n, connection in enumerate(connections) if connection in ready):
            job, line = connections[worker].recv()
            owed[worker] -= 1
            if failure := _own_failure(line):
                failures[worker] = failure
                if backlog.retry(job, worker):
                    continue
            else:
                for other in backlog.failed_on(job) - warned:
                    warned.add(other)
                    warn(f"worker {other} failed where another did not: {failures[other]}")
            yield job, line


def _own_failure(line: Line) -> str:
    """The cause, if it is the judge that failed and not the file."""
    if line.get("verdict") == Verdict.JUDGE_ERROR:
        return line["message"]
    return line["error"] if line.get("error", "").startswith(_BROKE) else ""


def _work(connection: Connection, device: str, card: int, options: Options, compilers: int) -> None:
    os.setpgrp()  # Ctrl-C reaches it once, as the parent's SIGTERM, and cannot cut its clean-up.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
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
                builds = _compile_ahead(session, share, options, pool)
                for job in share:
                    if job in builds and not builds[job].cancel():
                        builds[job].exception()  # Waits, so that it is compiled only once.
                    connection.send((job, result_line(job, _grade(session, job, options))))
        finally:
            pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """Or a killed batch's worker would still be on its card when the batch is resumed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _compile_ahead(
    session: Session, share: list[Job], options: Options, pool: Executor
) -> dict[Job, Future[None]]:
    """What fails here is reported by the file's grading."""

    def build(job: Job) -> None:
        session.build_ahead(job.read(), bank)

    assert options.seed is not None
    with suppress(Exception):
        bank = session.bank(load_manifest(share[0].challenge), options.seed, options.precision)
        return {job: pool.submit(build, job) for job in share}
    return {}


def _grade(session: Session, job: Job, options: Options) -> Line:
    try:
        return session.grade(job.challenge, job.read(), options).to_dict()
    except BadInput as error:
        return {"error": str(error)}
    except Exception as error:  # Or this file would end the batch each time that it is resumed.
        traceback.print_exc()
        return {"error": f"{_BROKE}: {type(error).__name__}: {error}"}
