"""A Tensix core's tile engine: two unpackers, the math block and the packer, with their calls."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import Out

from ...common.shared import shared
from ...common.sram.protocol import port_signature
from ...config import LINE_BYTES, TensixCoreConfig, TensixPackConfig, TensixUnpackConfig
from ..isa import PACK_WRITE, Group, Processor
from ..math.ports import FREE, DrainOp, MathOp
from ..math.top import TileMath
from ..pack.top import Packer
from ..tiles import PACK_COMMAND, UNPACK_COMMAND
from ..unpack.top import Unpacker
from .calls import Service
from .ports import ACTIVITY, PROCESSORS
from .tile_calls import EngineCalls, TileCalls


def _moves(beats: Any) -> Value:
    return beats.valid & beats.ready


class TileEngine(wiring.Component):
    """Drives the far ends of `services`, which the three compute processors hold.

    `using_l1` and `unfinished` have a bit for each processor: its tiles have yet to be read or written, and
    its commands have yet to take effect. `l1` is the two unpackers' ports, and then the packer's.
    """

    l1: Any
    using_l1: Signal
    unfinished: Signal
    needs: Any
    activity: Any
    idle: Signal

    def __init__(self, config: TensixCoreConfig) -> None:
        self._config = config
        self._reads = TileCalls(Group.UNPACK, (0, 1), UNPACK_COMMAND, l1_size=config.l1_size)
        self._writes = TileCalls(Group.PACK, (PACK_WRITE,), PACK_COMMAND, l1_size=config.l1_size)
        self._math, self._drain = EngineCalls(Group.MATH, MathOp), EngineCalls(Group.PACK, DrainOp)
        self.services: dict[Processor, dict[str, Service]] = {
            Processor.UNPACK: {"tiles": self._reads},
            Processor.MATH: {"math": self._math},
            Processor.PACK: {"tiles": self._writes, "drain": self._drain},
        }
        super().__init__(
            {
                "l1": Out(port_signature(LINE_BYTES)).array(3),
                "using_l1": Out(PROCESSORS),
                "unfinished": Out(PROCESSORS),
                "needs": Out(FREE),
                "activity": Out(stream.Signature(ACTIVITY, always_ready=True)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        unpackers: list[Any] = [Unpacker(TensixUnpackConfig()) for _ in "ab"]
        math: Any = TileMath(self._config.math)
        packer: Any = Packer(TensixPackConfig())
        m.submodules.unpacker_a, m.submodules.unpacker_b = map(shared, unpackers)
        m.submodules.math, m.submodules.packer = shared(math), shared(packer)
        commands = (*self._reads.commands, *self._writes.commands)
        for part, command, port in zip((*unpackers, packer), commands, self.l1, strict=True):
            wiring.connect(m, command, part.command)
            wiring.connect(m, part.l1, wiring.flipped(port))
        for one, other in (
            (unpackers[0].o, math.a),
            (unpackers[1].o, math.b),
            (math.o, packer.i),
            (self._math.port, math.math),
            (self._drain.port, math.drain),
        ):
            wiring.connect(m, one, other)

        reading = unpackers[0].reading | unpackers[1].reading
        present = Signal(ACTIVITY)
        reported = self.activity
        m.d.comb += [
            self.using_l1[Processor.UNPACK].eq(reading),
            self.using_l1[Processor.PACK].eq(packer.writing),
            self.unfinished[Processor.UNPACK].eq(reading),
            self.unfinished[Processor.MATH].eq(~math.status.finished),
            self.unfinished[Processor.PACK].eq(packer.writing | ~math.status.drained),
            self.needs.eq(math.status.needs),
            present.unpack.eq(Cat(_moves(part.o) | part.l1.request.valid for part in unpackers).any()),
            present.matrix.eq(math.status.multiplying),
            present.vector.eq(math.status.vectoring),
            present.pack.eq(_moves(packer.i) | packer.l1.request.valid),
        ]
        m.d.sync += [reported.valid.eq(present != reported.payload), reported.payload.eq(present)]
        at_work = present.unpack | present.pack | (present != reported.payload) | reported.valid
        m.d.comb += self.idle.eq(Cat(part.idle for part in (*unpackers, math, packer)).all() & ~at_work)
        return m
