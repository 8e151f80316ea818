"""A register stage in a stream."""

from amaranth import Module, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


class PipelineRegister(wiring.Component):
    """Adds a cycle at full rate, so that `o.valid` and its payload come straight from registers.

    `i.ready` still depends combinationally on `o.ready`. A `BypassQueue` in front of it cuts that path.
    """

    i: stream.Interface
    """Of `payload`."""
    o: stream.Interface
    """Of `payload`, in order."""

    def __init__(self, payload: ShapeLike) -> None:
        port = stream.Signature(payload)
        super().__init__({"i": In(port), "o": Out(port)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        held = Signal(len(Value.cast(self.i.payload)), reset_less=True)
        m.d.comb += [self.i.ready.eq(self.o.ready | ~self.o.valid), Value.cast(self.o.payload).eq(held)]
        with m.If(self.i.ready):
            m.d.sync += self.o.valid.eq(self.i.valid)
            with m.If(self.i.valid):
                m.d.sync += held.eq(self.i.payload)
        return m
