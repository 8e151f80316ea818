"""The bridge's C driver, as the tests of `d1_bridge` and of `d1_node` call it."""

import struct
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from ....hw.d1.dma.packets import Packet
from ....hw.d1.registers import REGISTERS
from ....sim.golden.d1.network import Message
from ....sim.golden.noc.mesh import Node, Rectangle
from ...kit import Rig
from ...kit.firmware import BASE, Firmware
from ..model_nodes import ModelNodes
from .host import Host

EXIT, FAULT = 1, 2
"""The bits of a notice, and of the bridge's events."""
_CONTROLS = ("control_entry", "control_start", "control_clear", "control_notify")


class Outcome(IntEnum):
    """The driver's `d1_bridge_outcome`."""

    RUNNING, EXITED, FAULTED = range(3)


def give_registers(nodes: ModelNodes, *, threads: int) -> None:
    """Gives each model node the control registers that the driver uses."""
    for endpoint in nodes.endpoints.values():
        endpoint.registers |= {REGISTERS[name].offset: 0 for name in _CONTROLS}
        endpoint.registers[REGISTERS["config_threads"].offset] = threads


def notify(nodes: ModelNodes, senders: Iterable[Node], events: int) -> None:
    for node in senders:
        nodes.send(node, Rectangle.at((0, nodes.mesh.rows)), Message(Packet.NOTICE, data=events))


class Driver:
    """Passes each function its `d1_bridge`, and its buffers."""

    def __init__(self, rig: Rig[Any], host: Host) -> None:
        self._firmware = Firmware(rig, "d1_bridge", host.master)
        self._bridge = self._firmware.place(bytes(struct.calcsize("Q3I")))

    async def call(self, function: str, *arguments: int) -> int:
        return await self._firmware.call(function, self._bridge, *arguments)

    async def init(self, offset: int = 0) -> bool:
        return bool(await self.call("init", BASE + offset))

    async def write(self, node: Node, address: int, content: bytes) -> bool:
        return bool(await self.call("write", *node, address, self._firmware.place(content), len(content)))

    async def read(self, node: Node, address: int, count: int) -> bytes | None:
        buffer = self._firmware.place(bytes(count))
        succeeded = await self.call("read", *node, address, buffer, count)
        return bytes(self._firmware.memory[buffer : buffer + count]) if succeeded else None

    async def poll(self) -> tuple[Outcome, Node | None]:
        place = self._firmware.place(bytes(8))
        outcome = Outcome(await self.call("poll", place, place + 4))
        x, y = struct.unpack_from("<2I", self._firmware.memory, place)
        return outcome, (x, y) if outcome == Outcome.FAULTED else None
