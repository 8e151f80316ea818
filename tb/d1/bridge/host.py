"""A bus functional model of the host: an AXI4 master, built on cocotbext-axi, with protocol monitors.

The `d1_bridge` testbench drives its block with it. The `d1_node` testbench uses it to load programs and to
read memory and control registers.
"""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from cocotbext.axi import AxiBus, AxiMaster, AxiResp

from ....hw.config import BridgeConfig
from ....hw.d1.registers import REGISTERS
from ....sim.d1.machine.bridge import axi_address, register_address
from ....sim.golden.noc.mesh import Node
from ...kit import Rig
from ...kit.streams import channel_monitor

FIELDS = {
    "aw": ("id",),
    "w": ("last",),
    "b": ("id", "resp"),
    "ar": ("id",),
    "r": ("id", "data", "resp", "last"),
}


class Channels:
    """Adds random stalls and a handshake monitor to each of the five AXI channels.

    Each of cocotbext-axi's `channels` pauses in the fraction of cycles that `stall` gives it. `monitors`
    check that a valid beat stays on its channel until it is accepted.
    """

    def __init__(self, rig: Rig[Any], channels: Mapping[str, Any]) -> None:
        self._rig, self._random = rig, rig.new_random()
        self.channels, self.stall = channels, dict.fromkeys(FIELDS, 0.0)
        self.monitors = {name: channel_monitor(rig.dut, f"axi_{name}", FIELDS[name]) for name in FIELDS}
        rig.each_cycle(self._cycle)

    def disturb(self, rate: float) -> None:
        self.stall = dict.fromkeys(FIELDS, rate)

    def reset(self) -> None:
        """Resets the monitors. Call it with `Rig.reset`."""
        for monitor in self.monitors.values():
            monitor.reset()

    def _cycle(self) -> None:
        for name, channel in self.channels.items():
            self.monitors[name].sample(self._rig.cycle)
            if (pause := self._random.random() < self.stall[name]) != channel.pause:
                channel.pause = pause


class Host(Channels):
    """cocotbext-axi's master, addressed by a node's coordinates and an address in that node.

    `begin_write` and `begin_read` start an access and return at once; `results` or `succeed` waits for it.
    """

    def __init__(self, rig: Rig[Any], config: BridgeConfig) -> None:
        logging.getLogger(f"cocotb.{rig.dut._name}.axi").setLevel(logging.ERROR)
        self._config = config
        self.master: Any = AxiMaster(AxiBus.from_prefix(rig.dut, "axi"), rig.dut.clk, rig.dut.rst)
        halves = {name: self.master.read_if if "r" in name else self.master.write_if for name in FIELDS}
        super().__init__(rig, {name: getattr(half, f"{name}_channel") for name, half in halves.items()})

    def begin_write(self, node: Node, address: int, content: bytes | bytearray, **options: Any) -> Any:
        return self.master.init_write(axi_address(self._config, node, address), content, **options)

    def begin_read(self, node: Node, address: int, count: int, **options: Any) -> Any:
        return self.master.init_read(axi_address(self._config, node, address), count, **options)

    async def results(self, begun: Sequence[Any]) -> list[Any]:
        for event in begun:
            await self._rig.until(event.is_set)
        return [event.data for event in begun]

    async def succeed(self, begun: Sequence[Any]) -> list[Any]:
        """Waits for the accesses, checks that each response is OKAY, and returns their results."""
        results = await self.results(begun)
        for result in results:
            assert result.resp == AxiResp.OKAY, f"{result.resp.name} at {result.address:#x}"
        return results

    async def write(self, node: Node, address: int, content: bytes) -> None:
        await self.succeed([self.begin_write(node, address, content)])

    async def read(self, node: Node, address: int, count: int) -> bytes:
        return (await self.succeed([self.begin_read(node, address, count)]))[0].data

    async def set(self, node: Node, name: str, value: int) -> None:
        """Writes a node's control register, by name."""
        await self.write(node, register_address(REGISTERS[name].offset), value.to_bytes(4, "little"))

    async def get(self, node: Node, *names: str) -> list[int]:
        """Reads a node's control registers, by name."""
        begun = [self.begin_read(node, register_address(REGISTERS[name].offset), 8) for name in names]
        return [int.from_bytes(result.data, "little") for result in await self.succeed(begun)]
