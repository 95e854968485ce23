import re
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import torch

from judge.challenge.call import Call
from judge.challenge.manifest import read_manifest
from judge.forms.form import Build
from judge.forms.submission import Submission
from judge.forms.table import compile_submission
from judge.runner.devices import choose_device
from judge.runner.interface import PLAIN

SOURCES = Path(__file__).parent / "sources"


@dataclass
class Probe:
    """A source whose `mode` argument picks one of the names in its `enum Mode` or `MODES`."""

    submission: Submission
    manifest: object
    runner: object
    device: str

    def line(self, marker):
        """The place of the line that ends in `// marker` or `# marker`."""
        lines, ends = self.submission.text.splitlines(), (f"// {marker}", f"# {marker}")
        (number,) = (n for n, text in enumerate(lines, 1) if text.endswith(ends))
        return f"{self.submission.name}:{number}"

    def run(self, mode=None, values=None, schedule=PLAIN, zeroed=None):
        values = torch.arange(256.0) if values is None else values
        modes = re.search(
            r"(?:enum Mode \{|MODES = \()(.*?)(?:\}|\n\))", self.submission.text, re.DOTALL
        )
        number = re.findall(r"\w+", modes[1]).index(mode) if mode else 0
        shapes = {"X": values.shape, "Y": values.shape}
        scalars = {"N": len(values), "mode": number}
        contents = {"X": values.to(self.device)}
        call = Call(self.manifest.signature, scalars, shapes, contents, self.device)
        return self.runner.run(call, schedule, zeroed)


@pytest.fixture(scope="module")
def open_probe():
    """Takes a file of sources/, or source text. Runners stay open until the module ends."""
    manifest = read_manifest(SOURCES)
    probes = {}

    @cache
    def device_of(kind):
        """An open runner holds its device's turn on a card. A second device would queue behind any
        judge that waits for that turn to end, and so wait for ever."""
        return stack.enter_context(closing(choose_device(kind)))

    def open_probe(source, device="cpu"):
        if (source, device) not in probes:
            if source.endswith((".cu", ".py")):
                submission = Submission.read(SOURCES / source)
            else:
                submission = Submission.from_bytes(source.encode(), "probe.cu")
            chosen = device_of(device)
            scalars = [{"N": 256, "mode": mode} for mode in range(4)]
            program = compile_submission(Build(submission, manifest, scalars, chosen.target))
            runner = stack.enter_context(chosen.open(program, manifest))
            probes[source, device] = Probe(submission, manifest, runner, chosen.tensor_device)
        return probes[source, device]

    with ExitStack() as stack:
        yield open_probe
