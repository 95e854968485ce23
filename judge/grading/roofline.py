"""The least time in which a card could do a call, from its clock, its units and its memory."""

from dataclasses import dataclass

from judge.challenge.call import Call
from judge.records.precision import Precision
from judge.runner.cards import Card

# Dense half FLOP per multiprocessor and clock, with float32 sums: NVIDIA's datasheet rate over
# the count of multiprocessors and the boost clock.
_HALF_FLOP_PER_CLOCK = {
    (7, 5): 1024,
    (8, 0): 2048,
    (8, 6): 1024,
    (8, 9): 1024,
    (9, 0): 4096,
    (10, 0): 8192,
    (12, 0): 1024,
}
_GEFORCE_SHARE = 0.5
"""With float32 sums, GeForce cards have half of that: an RTX 4090's 128 multiprocessors do
165.2 TFLOP/s at 2.52 GHz, which is 512 a clock."""
_HALF_PRODUCTS_PER_FLOAT32 = 3
"""hi·hi + hi·lo + lo·hi: the cheapest product at float32's accuracy."""
_FIRST_WITH_TF32, _FIRST_WITH_FP8 = (8, 0), (8, 9)


@dataclass(frozen=True)
class Floor:
    milliseconds: float
    method: str


def least_time(card: Card, call: Call, flops: float | None, precision: Precision) -> Floor:
    tensors = call.signature.tensors
    moved = sum(map(call.byte_size, tensors))
    floors = [
        Floor(
            1e3 * moved / card.bytes_per_second,
            f"each tensor moved once at {card.bytes_per_second / 1e9:,.0f} GB/s",
        )
    ]
    if flops and card.capability in _HALF_FLOP_PER_CLOCK:
        rate = _HALF_FLOP_PER_CLOCK[card.capability] * card.target.sm_count * card.clock_hz
        if "geforce" in card.name.lower():
            rate *= _GEFORCE_SHARE
        speed, units = _tensor_cores(card, call, precision)
        rate *= speed
        floors.append(Floor(1e3 * flops / rate, f"{rate / 1e12:,.0f} TFLOP/s: {units}"))
    return max(floors, key=lambda floor: floor.milliseconds)


def _tensor_cores(card: Card, call: Call, precision: Precision) -> tuple[float, str]:
    """The speed of the fastest that may multiply the call's operands, against half's."""
    narrow = [tensor.type for tensor in call.signature.tensors if tensor.type.narrow]
    eight_bit = [t for t in call.signature.inputs if t.type.narrow and t.type.size == 1]
    if len(eight_bit) >= 2 and card.capability >= _FIRST_WITH_FP8:
        return 2, "fp8 tensor cores"
    if narrow or precision in (Precision.FLOAT16, Precision.BFLOAT16):
        return 1, "16-bit tensor cores"
    if precision is Precision.TF32 and card.capability >= _FIRST_WITH_TF32:
        return 1 / 2, "TF32 tensor cores"
    if precision is Precision.TF32:
        return 1, "half tensor cores, which are as precise as TF32"
    return 1 / _HALF_PRODUCTS_PER_FLOAT32, "half tensor cores, three products for each float32 one"
