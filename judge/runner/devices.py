"""Chooses between the two implementations of the runner."""

from judge.records.errors import BadInput
from judge.runner.cards import card_count, find_card
from judge.runner.interface import Device

DEVICES = ("auto", "gpu", "cpu")


def check_device(choice: object) -> None:
    if not (isinstance(choice, str) and choice in DEVICES):
        raise BadInput(f"unknown device '{choice}'; choose from {', '.join(DEVICES)}")


def choose_device(choice: str, card: int = 0, warm: bool = False) -> Device:
    """A `warm` device starts each grading's processes during the one before."""
    check_device(choice)
    if choice == "cpu" or (choice == "auto" and card_count() == 0):
        from judge.runner.cpu.device import CpuDevice

        return CpuDevice()
    found = find_card(card)
    from judge.runner.gpu.device import GpuDevice

    return GpuDevice(found, warm)
