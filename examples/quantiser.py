"""An Amaranth design that imports a Dojix block, in Amaranth's own simulator: python examples/quantiser.py"""

from typing import Any

import numpy as np
from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from dojix.hw.config import ConvertConfig
from dojix.hw.numeric.convert import Convert
from dojix.hw.numeric.formats import Format
from dojix.sim.golden import formats

BIAS = 7


class Quantiser(wiring.Component):
    """Narrows a stream of FP32 to CFloat8, and counts the values that were too large."""

    i: In(stream.Signature(32))
    o: Out(stream.Signature(8))
    clipped: Out(16)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.convert = convert = Convert(ConvertConfig(lanes=1))
        m.d.comb += [
            convert.i.valid.eq(self.i.valid),
            self.i.ready.eq(convert.i.ready),
            convert.i.payload.data.eq(self.i.payload),
            convert.i.payload.source.eq(Format.FLOAT32),
            convert.i.payload.target.eq(Format.CFLOAT8_143),
            convert.i.payload.target_bias.eq(BIAS),
            self.o.valid.eq(convert.o.valid),
            convert.o.ready.eq(self.o.ready),
            self.o.payload.eq(convert.o.payload.data),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += self.clipped.eq(self.clipped + convert.o.payload.overflow)
        return m


def quantise(values: np.ndarray) -> tuple[list[int], int]:
    """The codes, and how many were clipped."""
    design, codes, clipped = Quantiser(), [], []

    async def send(context: Any) -> None:
        context.set(design.i.valid, 1)
        for word in values.astype(np.float32).view(np.uint32).tolist():
            context.set(design.i.payload, word)
            await context.tick().until(design.i.ready)
        context.set(design.i.valid, 0)

    async def receive(context: Any) -> None:
        context.set(design.o.ready, 1)
        for _ in values:
            codes.extend(await context.tick().sample(design.o.payload).until(design.o.valid))
        clipped.append(context.get(design.clipped))

    simulator = Simulator(design)
    simulator.add_clock(1e-6)
    simulator.add_testbench(send)
    simulator.add_testbench(receive)
    simulator.run_until(1e-6 * (len(values) + 10))
    return codes, clipped[0]


if __name__ == "__main__":
    codes, clipped = quantise(np.array([0.1, 1.0, -3.3, 1000.0]))
    print(formats.decode(np.array(codes), "cfloat8_143", bias=BIAS), f"with {clipped} clipped")
