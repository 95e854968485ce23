"""The verdict for a submission's process that has stopped answering the judge."""

import signal

from judge.challenge.manifest import MIB
from judge.records.errors import Stop
from judge.records.verdict import Verdict
from judge.sandbox import Cap, Confined

_SECONDS_TO_END = 10


def explain_death(confined: Confined, host_limit: int, segmentation_fault: Stop) -> Stop:
    """What a segmentation fault means depends on the device, so the caller says."""
    code = confined.wait(timeout=_SECONDS_TO_END)
    if confined.exceeded is Cap.MEMORY:
        limit = f"{host_limit // MIB:,} MiB"
        return Stop(Verdict.MEMORY_LIMIT, f"took more than the limit of {limit} of host memory")
    if cap := confined.exceeded:
        cause = f"passed the limit on {cap.noun}"
    elif code is None:
        cause = "closed a descriptor that belongs to the judge"
    elif code >= 0:
        cause = f"ended its process (exit code {code}) instead of returning"
    elif code == -signal.SIGSEGV:
        return segmentation_fault
    else:
        cause = f"crashed in host code ({signal.strsignal(-code)})"
    return Stop(Verdict.RUNTIME_ERROR, cause)
