"""A call as the plain data that the child is sent."""

from collections.abc import Mapping
from typing import Any

from judge.challenge.call import Call
from judge.challenge.manifest import Manifest
from judge.challenge.signature import ScalarParameter
from judge.forms.plan.launches import resolve
from judge.forms.program import Program


def describe_work(
    program: Program, manifest: Manifest, call: Call
) -> tuple[Mapping[str, int], list[Any]]:
    """The scratch that the call needs, and what the child is to launch or pass."""
    if not program.plan:
        return {}, [
            (p.type, call.scalars[p.name])
            if isinstance(p, ScalarParameter)
            else ("pointer", p.name)
            for p in call.signature.parameters
        ]
    planned = resolve(program, manifest, call.scalars)
    return planned.scratch, [
        {
            "label": f"the launch of {launch.kernel} on line {launch.line}",
            "symbol": program.kernels[launch.kernel].symbol,
            "grid": launch.grid,
            "block": launch.block,
            "shared": launch.shared,
            "cooperative": launch.cooperative,
            "args": [
                ("pointer", a) if isinstance(a, str) else (a.type, a.value) for a in launch.args
            ],
        }
        for launch in planned.launches
    ]
