"""A bus functional model of an AXI4 memory, and a protocol checker for the master that drives it.

The `d1_dram`, `tensix_dram` and `tensix_grid` testbenches attach one of each to every DRAM port, and
that of `matmul_axi` to its master.
"""

import logging
from collections import deque
from collections.abc import Collection
from typing import Any

from cocotbext.axi import AxiBurstType, AxiBus, AxiRam, AxiResp

from ...hw.config import LINE_BYTES
from ..kit import Beat, Rig
from ..kit.streams import channel_monitor

ADDRESS_FIELDS = ("id", "addr", "len", "size", "burst", "lock", "cache", "prot")
FIELDS = {
    "aw": ADDRESS_FIELDS,
    "w": ("data", "strb", "last"),
    "b": ("resp",),
    "ar": ADDRESS_FIELDS,
    "r": ("resp", "last"),
}


class StallingRam:
    """cocotbext-axi's RAM, as `ram`, with random stalls and error injection.

    Each channel pauses in the fraction of cycles that `stall` gives it. An access to a line whose number is
    in `broken` gets random data, and DECERR if that number is odd or else SLVERR. Each response is held back
    for `latency` cycles.
    """

    def __init__(
        self,
        rig: Rig[Any],
        prefix: str = "axi",
        *,
        size: int,
        stall: float = 0.2,
        broken: Collection[int] = (),
    ) -> None:
        logging.getLogger(f"cocotb.{rig.dut._name}.{prefix}").setLevel(logging.ERROR)
        self.ram: Any = AxiRam(AxiBus.from_prefix(rig.dut, prefix), rig.dut.clk, rig.dut.rst, size=size)
        self.stall = dict.fromkeys(FIELDS, stall)
        self.latency = 0
        self._rig = rig
        self._delayed: dict[str, deque[tuple[int, Any]]] = {"b": deque(), "r": deque()}
        self._broken, self._random = broken, rig.new_random()
        writer, reader = self.ram.write_if, self.ram.read_if
        self._channels = {
            name: getattr(reader if "r" in name else writer, f"{name}_channel") for name in FIELDS
        }
        for channel in self._channels.values():
            channel.queue_occupancy_limit = -1  # So that the master's own limits are the ones reached.
        self._break(writer, "_write", "b")
        self._break(reader, "_read", "r")
        rig.each_cycle(self._pause)
        rig.each_cycle(self._release)

    def reset(self) -> None:
        """Drops the responses that `latency` holds. Call it with `Rig.reset`."""
        for responses in self._delayed.values():
            responses.clear()

    def _release(self) -> None:
        for name, responses in self._delayed.items():
            while responses and responses[0][0] <= self._rig.cycle:
                self._channels[name].send_nowait(responses.popleft()[1])

    def _pause(self) -> None:
        for name, channel in self._channels.items():
            channel.pause = self._random.random() < self.stall[name]

    def _break(self, side: Any, method: str, name: str) -> None:
        """Wraps one side of the RAM so that broken lines fail. The RAM turns an exception into SLVERR."""
        access, send = getattr(side, method), self._channels[name].send
        error = AxiResp.SLVERR

        async def checked(address: int, argument: Any) -> Any:
            nonlocal error
            if address // LINE_BYTES in self._broken:
                error = AxiResp.DECERR if address // LINE_BYTES % 2 else AxiResp.SLVERR
                raise OSError(f"{address:#x} is broken")
            return await access(address, argument)

        async def varied(response: Any) -> None:
            if getattr(response, f"{name}resp") == AxiResp.SLVERR:
                setattr(response, f"{name}resp", error)
                response.rdata = self._random.getrandbits(self.ram.read_if.width)
            if self.latency or self._delayed[name]:
                self._delayed[name].append((self._rig.cycle + self.latency, response))
            else:
                await send(response)

        setattr(side, method, checked)
        self._channels[name].send = varied


class AxiChecker:
    """A passive protocol checker on the five AXI channels, whose monitors are in `monitors`.

    It checks the rules for handshakes and bursts. If `ordered`, it also checks that no read overlaps a write
    while both are in flight, since AXI would leave their order open.
    """

    def __init__(self, rig: Rig[Any], prefix: str = "axi", *, ordered: bool = True) -> None:
        self.monitors = {name: channel_monitor(rig.dut, f"{prefix}_{name}", FIELDS[name]) for name in FIELDS}
        self.reads: deque[range] = deque()
        self.writes: deque[range] = deque()
        """The addresses of each burst in flight."""
        self._beats_announced: deque[int] = deque()
        self._beats_written: deque[int] = deque()
        self._beat = 0
        self._rig = rig
        self.monitors["ar"].on_beat(
            lambda beat: self._start(beat, self.reads, self.writes if ordered else ())
        )
        self.monitors["aw"].on_beat(
            lambda beat: self._start(beat, self.writes, self.reads if ordered else ())
        )
        self.monitors["aw"].on_beat(lambda beat: self._beats_announced.append(beat["len"] + 1))
        self.monitors["w"].on_beat(self._count_written)
        self.monitors["b"].on_beat(lambda _: self.writes.popleft())
        self.monitors["r"].on_beat(lambda beat: beat["last"] and self.reads.popleft())
        rig.each_cycle(self._sample)

    @property
    def settled(self) -> bool:
        return not (self.reads or self.writes or self._beats_announced or self._beats_written or self._beat)

    def reset(self) -> None:
        """Forgets the bursts in flight. Call it with `Rig.reset`."""
        for queue in (self.reads, self.writes, self._beats_announced, self._beats_written):
            queue.clear()
        for monitor in self.monitors.values():
            monitor.reset()
        self._beat = 0

    def _sample(self) -> None:
        for monitor in self.monitors.values():
            monitor.sample(self._rig.cycle)
        while self._beats_announced and self._beats_written:
            announced, written = self._beats_announced.popleft(), self._beats_written.popleft()
            assert announced == written, f"wlast came on beat {written} of a burst of {announced}"

    def _count_written(self, beat: Beat) -> None:
        self._beat += 1
        if beat["last"]:
            self._beats_written.append(self._beat)
            self._beat = 0

    @staticmethod
    def _start(beat: Beat, same_way: deque[range], other_way: Collection[range]) -> None:
        width = 1 << beat["size"]
        span = range(beat["addr"], beat["addr"] // width * width + (beat["len"] + 1) * width)
        assert beat["burst"] == AxiBurstType.INCR and not beat["lock"], f"not a plain burst: {beat}"
        assert width <= LINE_BYTES, f"beats wider than the bus: {beat}"
        assert beat["cache"] & 0b0010 or not beat["cache"] & 0b1100, f"a reserved cache value: {beat}"
        assert span[0] // 4096 == span[-1] // 4096, f"a burst crosses 4 KiB: {beat}"
        for other in other_way:
            assert span.stop <= other.start or other.stop <= span.start, (
                f"a read and a write are both in flight at {max(span.start, other.start):#x}"
            )
        same_way.append(span)
