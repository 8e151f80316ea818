"""Drives and checks groups of pins, for the cycle-exact tests in `glue/` and `parts/`."""

from collections.abc import Mapping
from typing import Any

from ....hw.config import ScalarConfig
from ...kit import Rig
from ...kit.pins import Pins

Fields = dict[str, int]
"""The values of a group of pins, by the rest of their names."""


def prefixed(prefix: str, fields: Mapping[str, int]) -> Fields:
    return {prefix + name: value for name, value in fields.items()}


class Wires:
    """A test drives a cycle's inputs, says what it `expect`s of the outputs, and then calls `step`."""

    def __init__(self, rig: Rig[ScalarConfig]) -> None:
        self.config = rig.config
        self.random = rig.new_random()
        self._rig = rig
        self._groups: dict[str, Pins] = {}
        self._expected: list[tuple[Pins, Mapping[str, Any]]] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def bits(self, width: int, probability: float) -> int:
        """A mask in which each bit is set with this probability."""
        return sum(self.chance(probability) << bit for bit in range(width))

    def near(self, value: int, width: int) -> int:
        """`value`, or as often `value` with one bit flipped, so that every bit of a comparison matters."""
        return value ^ self.random.getrandbits(1) << self.random.randrange(width)

    def drive(self, prefix: str, **values: Any) -> None:
        self._pins(prefix).write(**values)

    def noise(self, prefix: str, **values: Any) -> Fields:
        """Drives `values`, and random bits on the group's other inputs. Returns all of them."""
        return self._pins(prefix).offer(self.random, **values)

    def word(self, port: str) -> int:
        """Drives random bits on one input, and returns them."""
        value = self.random.getrandbits(len(self._rig.dut[port]))
        self._rig.write(port, value)
        return value

    def expect(self, prefix: str, **values: Any) -> None:
        self._expected.append((self._pins(prefix), values))

    async def step(self) -> None:
        await self._rig.step()
        for pins, values in self._expected:
            pins.expect(values)
        self._expected.clear()

    def _pins(self, prefix: str) -> Pins:
        if prefix not in self._groups:
            self._groups[prefix] = Pins(self._rig, prefix)
        return self._groups[prefix]
