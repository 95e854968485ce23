"""Which files each worker grades next.

A card that is full or broken fails fast, and so would take most of the work. So a file that one
worker could not decide is offered to each of the others before that failure stands.
"""

from collections import defaultdict, deque

from judge.grading.pool.task import Task

MOST_AT_ONCE = 64


class Backlog:
    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._by_failures: dict[frozenset[int], deque[Task]] = defaultdict(deque)

    def __len__(self) -> int:
        return sum(map(len, self._by_failures.values()))

    def add(self, task: Task) -> None:
        self._by_failures[frozenset(task.failures)].append(task)

    def share(self, worker: int) -> list[Task]:
        """A run of one challenge's files, shorter toward the end so that all end together."""
        queues = {f: tasks for f, tasks in self._by_failures.items() if tasks and worker not in f}
        if not queues:
            return []
        size = min(max(1, sum(map(len, queues.values())) // (2 * self._workers - 1)), MOST_AT_ONCE)
        queue = queues[max(queues, key=len)]  # Or new files could keep a retry waiting for ever.
        share = [queue.popleft()]
        while queue and len(share) < size and queue[0].challenge == share[0].challenge:
            share.append(queue.popleft())
        return share

    def drain(self) -> list[Task]:
        tasks = [task for queue in self._by_failures.values() for task in queue]
        self._by_failures.clear()
        return tasks
