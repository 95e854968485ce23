import pytest
from click.testing import CliRunner

from benchmarks.server_rig import SCALE
from judge.cli import cli
from judge.server.statements import Statements


@pytest.fixture
def serve(monkeypatch):
    """Goes through start-up, and stops where it would answer requests."""
    monkeypatch.setattr("judge.server.serve._run", lambda *_: None)
    monkeypatch.setattr(Statements, "render_pending", lambda *_: None)

    def run(data, *options):
        arguments = ["serve", "--no-worker", "--port=0", f"--data={data}", f"--challenge={SCALE}"]
        environment = {"JUDGE_QUEUE": None}
        return CliRunner().invoke(cli, [*arguments, *options], env=environment)

    return run
