"""Which files each worker grades next.

A card that is full or broken fails fast, and so would take most of a batch. So a file that one
worker could not decide is offered to each of the others before that failure stands.
"""

from collections import defaultdict, deque
from collections.abc import Sequence

from judge.batch.jobs import Job

MOST_AT_ONCE = 64


class Backlog:
    def __init__(self, jobs: Sequence[Job], workers: int) -> None:
        self._workers = workers
        self._failed_on: dict[Job, frozenset[int]] = {}
        self._by_failures: dict[frozenset[int], deque[Job]] = defaultdict(deque)
        self._by_failures[frozenset()].extend(jobs)

    def share(self, worker: int) -> list[Job]:
        """A run of one challenge's files, shorter toward the end so that all end together."""
        queues = [jobs for failed, jobs in self._by_failures.items() if worker not in failed]
        size = min(max(1, sum(map(len, queues)) // (2 * self._workers - 1)), MOST_AT_ONCE)
        queue = max(queues, key=len)
        share = [queue.popleft()] if queue else []
        while queue and len(share) < size and queue[0].challenge == share[0].challenge:
            share.append(queue.popleft())
        return share

    def retry(self, job: Job, failed_worker: int) -> bool:
        """False if every worker has now failed on it."""
        failed = self._failed_on[job] = self.failed_on(job) | {failed_worker}
        if len(failed) < self._workers:
            self._by_failures[failed].append(job)
        return len(failed) < self._workers

    def failed_on(self, job: Job) -> frozenset[int]:
        return self._failed_on.get(job, frozenset())
