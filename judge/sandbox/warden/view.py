"""The policy's paths as the kernel sees them: with symbolic links followed."""

# ruff: noqa: PTH110, PTH114, PTH115, PTH118, PTH120
import os

from .orders import Orders

READ, WRITE, DEVICE, HIDE = "read", "write", "device", "hide"
_MAX_LINKS = 40


class View:
    def __init__(self, orders: Orders) -> None:
        self.links: dict[str, str] = {}
        """Every link on the way to a path, with its text."""
        self.rules: dict[str, str] = {}
        """Parents come before their children, and none repeats what a parent says."""
        wanted = {
            real: kind
            for kind, paths in (
                (READ, orders.readable),
                (DEVICE, orders.devices),
                (HIDE, orders.hidden),
                (WRITE, [orders.workdir, orders.workdir_as_named]),
            )
            for path in paths
            if (real := self._follow(path, {} if kind == HIDE else self.links))
        }
        for path, kind in sorted(wanted.items()):
            above = self._inherited(path)
            if kind != above and (kind, above) != (READ, WRITE):
                self.rules[path] = kind

    def _inherited(self, path: str) -> str:
        while path != "/":
            path = os.path.dirname(path)
            if path in self.rules:
                return self.rules[path]
        return HIDE

    @staticmethod
    def _follow(path: str, links: dict[str, str]) -> str | None:
        if not os.path.exists(path):
            return None
        real, rest, followed = "/", path.split("/"), 0
        while rest and followed <= _MAX_LINKS:
            step = os.path.normpath(os.path.join(real, rest.pop(0)))
            if os.path.islink(step):
                text = links[step] = os.readlink(step)
                real = "/" if text.startswith("/") else real
                rest[:0] = text.split("/")
                followed += 1
            else:
                real = step
        return None if rest else real
