"""The least time in which a card could do a call, from its clock, its units and its memory."""

from dataclasses import dataclass

from judge.challenge.call import Call
from judge.challenge.signature import ElementType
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


@dataclass(frozen=True)
class Floor:
    milliseconds: float
    method: str


def least_time(card: Card, call: Call, flops: float | None) -> Floor:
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
        units = "half tensor cores"
        if all(tensor.type is not ElementType.FLOAT16 for tensor in tensors):
            rate /= _HALF_PRODUCTS_PER_FLOAT32
            units += ", three products for each float32 one"
        floors.append(Floor(1e3 * flops / rate, f"{rate / 1e12:,.0f} TFLOP/s: {units}"))
    return max(floors, key=lambda floor: floor.milliseconds)
