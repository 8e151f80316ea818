"""Reads and drives the ports of a design by the start of their names, for a test that plays a stub."""

from collections.abc import Mapping
from random import Random
from typing import Any

from .rig import Rig


def sparse_or_dense(random: Random, width: int) -> int:
    """Random bits, of which few, half or most are set, so that wide ANDs and comparisons go both ways."""
    everything = (1 << width) - 1
    bits = everything
    for _ in range(random.choice((1, 2, 4, 6))):
        bits &= random.getrandbits(width)
    return bits ^ random.choice((0, everything))


class Pins:
    """The ports whose names start with `prefix`, by the rest of their names."""

    def __init__(self, rig: Rig[Any], prefix: str) -> None:
        self._rig = rig
        self._prefix = prefix
        self._ports = {
            port.name.removeprefix(prefix): port for port in rig.ports if port.name.startswith(prefix)
        }
        assert self._ports, f"no port starts with {prefix}"

    def __getitem__(self, name: str) -> int:
        return self._rig.read(self._prefix + name)

    def __contains__(self, name: str) -> bool:
        return name in self._ports

    def write(self, **values: Any) -> None:
        for name, value in values.items():
            self._rig.write(self._prefix + name, value)

    def offer(self, random: Random, **values: Any) -> dict[str, Any]:
        """Drives `values`, and noise on the other inputs but `ready`. Returns all that it drove."""
        inputs = (name for name, port in self._ports.items() if not port.output and name != "ready")
        beat = {name: random.getrandbits(self._ports[name].width) for name in inputs} | values
        self.write(**beat)
        return beat

    def expect(self, values: Mapping[str, Any]) -> None:
        """Compares the last cycle's outputs with `values`, each cut to its port's width."""
        for name, value in values.items():
            wanted = int(getattr(value, "value", value)) % (1 << self._ports[name].width)
            assert self[name] == wanted, f"{self._prefix}{name} is {self[name]:#x}, not {wanted:#x}"
