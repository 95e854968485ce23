"""Real servers, workers and Redis as processes on 127.0.0.1, for benchmarks and tests."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx

from judge.server.client import Client

CHECKOUT = Path(__file__).resolve().parents[1]
SCALE = CHECKOUT / "tests" / "server" / "scale"
"""A challenge that grades in a fraction of a second."""
PASSWORD = "a password for trials"
NO_QUOTAS = [
    f"--{quota}=1000000"
    for quota in ("submissions-per-minute", "max-unfinished", "logins-per-minute")
]

Found = TypeVar("Found")


def wait_for(condition: Callable[[], Found | None], what: str, seconds: float = 180) -> Found:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.1)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Service:
    """One command, which can be killed and started again."""

    def __init__(self, argv: Sequence[str], log: Path) -> None:
        self._argv, self.log = argv, log
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._argv, cwd=CHECKOUT, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.kill()


class Rig:
    def __init__(self, folder: Path, challenges: Sequence[str | Path]) -> None:
        self.folder, self.data = folder, folder / "data"
        self.services: list[Service] = []
        self.queue = f"sqlite:///{self.data / 'queue.sqlite'}"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self._challenges = [f"--challenge={challenge}" for challenge in challenges]

    def redis(self) -> Service:
        """It saves nothing, so a kill loses all that it held."""
        port = free_port()
        self.queue = f"redis://127.0.0.1:{port}/0"
        options = ["--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        return self._start("redis", ["redis-server", *options, "--dir", str(self.folder)])

    def server(self, *options: str) -> Service:
        where = [f"--port={self.port}", f"--data={self.data}"]
        service = self._judge("server", "serve", *where, *options)
        wait_for(lambda: self.health() or service.process.poll() is not None, "the server")
        if service.process.poll() is not None:
            raise RuntimeError(service.log.read_text())
        return service

    def worker(self, name: str, *options: str) -> Service:
        return self._judge(name, "worker", "--device=cpu", f"--name={name}", *options)

    def health(self) -> dict[str, Any]:
        """Empty while the server is down."""
        try:
            return self.http.get("/health").json()
        except httpx.TransportError:
            return {}

    def wait_for_workers(self, count: int) -> None:
        wait_for(lambda: self.health().get("workers") == count, f"{count} workers")

    def sign_up(self, name: str) -> str:
        response = self.http.post("/api/v1/users", json={"name": name, "password": PASSWORD})
        return response.raise_for_status().json()["token"]

    def client(self, token: str) -> Client:
        return Client(self.url, token, trust_env=False)

    def close(self) -> None:
        self.http.close()
        for service in reversed(self.services):
            service.stop()

    def _judge(self, name: str, *arguments: str) -> Service:
        shared = [f"--queue={self.queue}", *self._challenges]
        return self._start(name, [sys.executable, "-m", "judge", *arguments, *shared])

    def _start(self, name: str, argv: Sequence[str]) -> Service:
        self.services.append(Service(argv, self.folder / f"{name}.log"))
        return self.services[-1]


@contextmanager
def rig(folder: Path, challenges: Sequence[str | Path] = (SCALE,)) -> Iterator[Rig]:
    """No challenges means the whole catalogue."""
    with closing(Rig(folder, challenges)) as made:
        yield made
