"""A bus functional model of the host: cocotbext-axi's AXI4-Lite master, with random stalls and monitors."""

import logging
from collections.abc import Mapping
from typing import Any

from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from ....hw.config import MatmulAxiConfig
from ....hw.numeric.matmul_axi.registers import REGISTERS
from ....sim.golden.matmul.peripheral import Job
from ...kit import Rig
from ...kit.streams import channel_monitor

AxiRig = Rig[MatmulAxiConfig]
START, ABORT = 1, 2
DONE, ERROR = 1, 2
FIELDS = {"aw": (), "w": (), "b": ("resp",), "ar": (), "r": ("data", "resp")}


def job_registers(job: Job) -> dict[str, int]:
    mode = job.a.format | job.b.format << 4 | job.a.bias << 8 | job.b.bias << 16 | job.accumulate << 24
    values = {"mode": mode, "m": job.m, "k": job.k, "n": job.n}
    for name, (matrix, _, _) in job.matrices.items():
        high, low = divmod(matrix.address, 1 << 32)
        values |= {f"{name}_low": low, f"{name}_high": high, f"{name}_stride": matrix.stride}
    return values


class Host:
    """Each channel pauses in the fraction of cycles that `stall` gives it."""

    def __init__(self, rig: AxiRig) -> None:
        logging.getLogger(f"cocotb.{rig.dut._name}.axil").setLevel(logging.ERROR)
        self._rig, self._random = rig, rig.new_random()
        self.master: Any = AxiLiteMaster(AxiLiteBus.from_prefix(rig.dut, "axil"), rig.dut.clk, rig.dut.rst)
        halves = {name: self.master.read_if if "r" in name else self.master.write_if for name in FIELDS}
        self._channels = {name: getattr(half, f"{name}_channel") for name, half in halves.items()}
        self.stall = dict.fromkeys(FIELDS, 0.0)
        self.monitors = {name: channel_monitor(rig.dut, f"axil_{name}", FIELDS[name]) for name in FIELDS}
        rig.each_cycle(self._cycle)

    def _cycle(self) -> None:
        for name, channel in self._channels.items():
            self.monitors[name].sample(self._rig.cycle)
            if (pause := self._random.random() < self.stall[name]) != channel.pause:
                channel.pause = pause

    def reset(self) -> None:
        """Resets the monitors. Call it with `Rig.reset`."""
        for monitor in self.monitors.values():
            monitor.reset()

    async def results(self, begun: list[Any]) -> list[Any]:
        for event in begun:
            await self._rig.until(event.is_set)
        return [event.data for event in begun]

    async def set(self, values: Mapping[str, int], expected: AxiResp = AxiResp.OKAY) -> None:
        """Writes registers, in order and back to back."""
        words = {REGISTERS[name].offset: value.to_bytes(4, "little") for name, value in values.items()}
        for result in await self.results([self.master.init_write(*each) for each in words.items()]):
            assert result.resp == expected, f"a write at {result.address:#x} got {result.resp!r}"

    async def get(self, *names: str) -> list[int]:
        results = await self.results([self.master.init_read(REGISTERS[name].offset, 4) for name in names])
        assert all(result.resp == AxiResp.OKAY for result in results), f"reading {names} gave {results}"
        return [int.from_bytes(result.data, "little") for result in results]
