"""Grades a batch's jobs over all the workers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed

from judge.batch.jobs import Job
from judge.batch.results import Line, result_line
from judge.grading.options import Options
from judge.grading.pool.dealer import Dealer
from judge.grading.pool.task import Task
from judge.records.errors import BadInput


def grade_all(
    jobs: Sequence[Job], device: str, workers: int, options: Options, warn: Callable[[str], None]
) -> Iterator[tuple[Job, Line]]:
    """Yields results as they come, and keeps none. `options` must name a seed."""
    yield from ((job, result_line(job, {"error": job.error})) for job in jobs if job.error)
    if not (jobs := [job for job in jobs if not job.error]):
        return
    tasks = [Task(job.challenge, job.read, options) for job in jobs]
    waiting = {task.future: job for task, job in zip(tasks, jobs, strict=True)}
    with Dealer(device, min(workers, len(jobs)), warn) as dealer:
        dealer.add(tasks)
        del tasks
        for future in as_completed(waiting):
            try:
                outcome = future.result().to_dict()
            except BadInput as error:
                outcome = {"error": str(error)}
            job = waiting.pop(future)
            yield job, result_line(job, outcome)
