"""Scalars to compile a plan's templates for before the challenge's own cases are known."""

from judge.challenge.expressions import ExpressionError, Scalars
from judge.challenge.manifest import Manifest
from judge.challenge.signature import ElementType

_LEVELS = (*(2**power for power in range(9)), 2**31)


def probe_scalars(manifest: Manifest) -> list[Scalars]:
    """Sets that the limits admit, from smallest to largest. Cases need torch; these do not.

    Templates mostly choose by powers of two, so these tend to need the same instances as the
    cases do, and then the early build is the only one.
    """
    bounds = {size.quantity.text: size for size in manifest.limits.sizes}
    probes: list[Scalars] = []
    for level in _LEVELS:
        scalars: dict[str, int | float] = {}
        try:
            for scalar in manifest.signature.scalars:
                if scalar.type is ElementType.BOOL and scalar.name not in bounds:
                    scalars[scalar.name] = bool(len(probes) % 2)
                    continue
                size = bounds[scalar.name]
                scalars[scalar.name] = min(
                    max(level, size.low.value(scalars)), size.high.value(scalars)
                )
            if manifest.limits.admit(scalars):
                probes.append(scalars)
        except (KeyError, ExpressionError):  # A scalar with no bounds, or bounded by a later one.
            return []
    return probes
