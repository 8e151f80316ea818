"""A beat-level AXI4 driver for `d1_bridge`, and a reference model of AXI's burst addressing.

`regression.py` uses them for the bursts that cocotbext-axi's master does not make.
"""

from dataclasses import dataclass
from random import Random
from typing import Any

from cocotbext.axi import AxiBus, axi_channels

from ....hw.common.axi import PAGE_BYTES, Burst
from ....hw.config import BridgeConfig
from ....sim.d1.machine.bridge import axi_address
from ....sim.golden.noc.mesh import Node
from ...kit import Beat, Rig
from .host import FIELDS, Channels


@dataclass(frozen=True)
class Shape:
    """An AXI burst: its type (FIXED, INCR or WRAP), start address, length, and log2 of the bytes a beat."""

    kind: int
    address: int
    beats: int
    size: int

    def spans(self) -> list[range]:
        """The bytes that each beat may carry."""
        width, total = 1 << self.size, self.beats << self.size
        aligned = self.address - self.address % width
        later = {
            Burst.FIXED.value: lambda beat: self.address,
            Burst.INCR.value: lambda beat: aligned + beat * width,
            Burst.WRAP.value: lambda beat: aligned - aligned % total + (aligned + beat * width) % total,
        }[self.kind]
        starts = [self.address, *map(later, range(1, self.beats))]
        return [range(start, start - start % width + width) for start in starts]


def random_shape(random: Random, config: BridgeConfig, pages: int) -> Shape:
    """A legal burst, which often ends at the end of its page."""
    kind, size = random.choice(list(Burst)), random.randrange(config.data_bytes.bit_length())
    beats = 2 << random.randrange(4) if kind == Burst.WRAP else random.randint(1, 16)
    if kind == Burst.INCR and random.random() < 0.4:
        # Narrow beats show their addresses only by crossing into another line, which takes a long burst.
        longest = min(256, PAGE_BYTES >> size)
        beats = random.choice((longest, random.randint(1, longest)))
    last = (PAGE_BYTES >> size) - (beats if kind == Burst.INCR else 1)
    start = random.choice((last, random.randint(0, last))) << size
    skew = 0 if kind == Burst.WRAP else random.randrange(1 << size)
    return Shape(kind.value, random.randrange(pages) * PAGE_BYTES + start + skew, beats, size)


class RawHost(Channels):
    """An AXI4 master that drives each of the five channels directly, a beat at a time."""

    def __init__(self, rig: Rig[BridgeConfig]) -> None:
        bus: Any = AxiBus.from_prefix(rig.dut, "axi")
        channels = {}
        for name in FIELDS:
            end = getattr(axi_channels, f"Axi{name.upper()}{'Sink' if name in ('b', 'r') else 'Source'}")
            wires = getattr(bus.read if "r" in name else bus.write, name)
            channels[name] = end(wires, rig.dut.clk, rig.dut.rst)
        super().__init__(rig, channels)

    def offer(self, channel: str, **fields: int) -> None:
        """Queues one beat on a channel. Fields are named without the channel's prefix."""
        beat = getattr(axi_channels, f"Axi{channel.upper()}Transaction")
        self.channels[channel].send_nowait(beat(**{channel + name: value for name, value in fields.items()}))

    def announce(self, channel: str, node: Node, shape: Shape, tag: int = 0) -> None:
        """Queues a burst's address beat on `aw` or `ar`, with `tag` as its ID."""
        address = axi_address(self._rig.config, node, shape.address)
        self.offer(channel, id=tag, addr=address, len=shape.beats - 1, size=shape.size, burst=shape.kind)

    async def collect(self, channel: str, count: int) -> list[Beat]:
        """Takes the channel's next beats off its monitor."""
        beats = self.monitors[channel].beats
        await self._rig.until(lambda: len(beats) >= count)
        return [beats.pop(0) for _ in range(count)]
