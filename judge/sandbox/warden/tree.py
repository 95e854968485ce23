"""The processes under a warden, found through /proc."""

# ruff: noqa: PTH208
import os

from . import kernel


class Tree:
    """Orphans pass to init or the warden, so a process never leaves the tree or joins it late."""

    def __init__(self, warden: int) -> None:
        self._warden = warden
        self._strangers: set[int] = set()

    def commands(self) -> dict[int, int]:
        """The clock ticks that each live process has run for. Init is not among them."""
        return {
            pid: ticks
            for pid, (parent, ticks) in self.members().items()
            if parent != self._warden and ticks >= 0
        }

    def members(self) -> dict[int, tuple[int, int]]:
        """The parent and the ticks of each, which are -1 for a zombie."""
        listed = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        self._strangers &= listed
        facts = {pid: fact for pid in listed - self._strangers if (fact := _stat(pid))}
        members: dict[int, tuple[int, int]] = {}
        # One whose parent has just ended stays undecided until the next look.
        while True:
            undecided = len(facts)
            for pid, (parent, _) in sorted(facts.items()):
                if parent == self._warden or parent in members:
                    members[pid] = facts.pop(pid)
                elif parent == 0 or parent in self._strangers:
                    self._strangers.add(pid)
                    del facts[pid]
            if len(facts) == undecided:
                return members


def _stat(pid: int) -> tuple[int, int] | None:
    try:
        # The name comes in parentheses, and may hold any character.
        fields = kernel.read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    except OSError:
        return None
    if not fields:
        return None
    # A process whose first thread has ended shows as a zombie while the others run on.
    dead = fields[0] == b"Z" and int(fields[17]) <= 1
    return int(fields[1]), -1 if dead else int(fields[11]) + int(fields[12])
