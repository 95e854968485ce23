"""Runs one call between two events, and waits until the whole device is idle."""

import ctypes
from collections.abc import Callable
from typing import Any

from judge.forms.cuda.driver import checked, cuda
from judge.runner.gpu.baton import Baton, Phase

_DEFAULT_STREAM = 0


class Timer:
    def __init__(self, context: Any) -> None:
        self._context = context
        self.baton: Baton | None = None
        self._start, self._end = (checked(cuda.cuEventCreate(0)) for _ in range(2))
        self._all_streams = checked(cuda.cuEventCreate(cuda.CUevent_flags.CU_EVENT_DISABLE_TIMING))
        address = int(checked(cuda.cuMemHostAlloc(4, cuda.CU_MEMHOSTALLOC_DEVICEMAP)))
        self._gate = ctypes.c_uint32.from_address(address)
        self._gate.value = 0
        self._gate_on_device = checked(cuda.cuMemHostGetDevicePointer(address, 0))

    def launches(self, enqueue: Callable[[], None], gated: bool) -> float:
        """Milliseconds for launches on the default stream.

        A gate holds the stream until all are queued, which keeps Python's pace out of the time.
        A kernel's first launch must not be gated: loading it can wait for the stream.
        """
        if gated:
            equal = cuda.CUstreamWaitValue_flags.CU_STREAM_WAIT_VALUE_EQ
            opened = self._gate.value + 1
            checked(cuda.cuStreamWaitValue32(_DEFAULT_STREAM, self._gate_on_device, opened, equal))
        try:
            checked(cuda.cuEventRecord(self._start, _DEFAULT_STREAM))
            enqueue()
            checked(cuda.cuEventRecord(self._end, _DEFAULT_STREAM))
        finally:
            self._gate.value += 1
        return self._elapsed()

    def host_call(
        self,
        solve: Callable[[], object],
        witnessed: bool,
        then: Callable[[object], None] | None = None,
    ) -> float:
        """Milliseconds from the call until every stream has finished, whatever its flags.

        `then` gets what the call returned. It is outside this time, but inside the judge's own.
        """
        if baton := self.baton if witnessed else None:
            baton.wait(Phase.GO)
        checked(cuda.cuEventRecord(self._start, _DEFAULT_STREAM))
        checked(cuda.cuEventSynchronize(self._start))
        result = solve()
        checked(cuda.cuCtxRecordEvent(self._context, self._all_streams))
        checked(cuda.cuStreamWaitEvent(_DEFAULT_STREAM, self._all_streams, 0))
        checked(cuda.cuEventRecord(self._end, _DEFAULT_STREAM))
        if then:
            checked(cuda.cuEventSynchronize(self._end))
            then(result)
            checked(cuda.cuCtxSynchronize())
        if baton:
            checked(cuda.cuEventSynchronize(self._end))
            baton.set(Phase.DONE)
        return self._elapsed()

    def _elapsed(self) -> float:
        checked(cuda.cuCtxSynchronize())
        cuda.cuCtxResetPersistingL2Cache()  # Cards before Ampere have none, and say so.
        return checked(cuda.cuEventElapsedTime(self._start, self._end))
