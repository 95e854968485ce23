"""Options that several commands take."""

from pathlib import Path

import click

from judge.grading.options import MAX_SEED
from judge.records.precision import Precision

device = click.option(
    "--device",
    type=click.Choice(["auto", "gpu", "cpu"], case_sensitive=False),
    default="auto",
    help="Where to run. auto takes the CPU only where there is no GPU.",
)
seed = click.option(
    "--seed", type=click.IntRange(0, MAX_SEED), metavar="N", help="Draw the inputs from this seed."
)
precision = click.option(
    "--precision",
    type=click.Choice(Precision, case_sensitive=False),
    default=Precision.FLOAT32,
    help="The type to which a kernel may round the operands of its matrix products and "
    "convolutions. Sums stay float32, which is also the default.",
)
folders = click.option(
    "--challenges",
    "folders",
    metavar="DIR",
    multiple=True,
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    help="A folder of challenges: your own, LeetGPU's or KernelBench's. Repeatable.",
)
torch_compile = click.option(
    "--torch-compile", is_flag=True, help="Also time the baseline under torch.compile."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
