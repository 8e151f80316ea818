"""A Tensix core's tile engine: two unpackers, the math block and the packer, with their calls."""

from collections.abc import Sequence

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import Out

from ...common.shared import shared
from ...common.sram.protocol import SramInterface, port_signature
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

_UNPACK_FUNCTIONS = (0, 1)
"""For Src A and for Src B."""


def _is_at_work(beats: stream.Interface, l1: SramInterface) -> Value:
    """An unpacker or the packer is at work while it moves a beat, or has a request for L1."""
    return (beats.valid & beats.ready) | l1.request.valid


class TileEngine(wiring.Component):
    """Joins unpack, math and pack into one pipeline, with a processor's commands for each stage.

    The commands come through `services`. Those are made and connected here, but each is a submodule of its
    processor's `CallUnit`.
    """

    l1: list[SramInterface]
    """The ports of unpacker A, unpacker B, the packer's writes and its reads."""
    using_l1: Signal
    """A bit for each processor: its tiles have yet to be read from L1, or written to it."""
    unfinished: Signal
    """A bit for each processor: its commands have yet to take effect."""
    needs: data.View
    """The Srcs that the math block waits for, as a `FREE`."""
    activity: stream.Interface
    """Of `ACTIVITY`: a beat in the cycle after it changes. The payload holds between beats."""
    idle: Signal
    """No state changed in the last cycle but for a call. It comes from registers."""

    def __init__(self, config: TensixCoreConfig) -> None:
        self._config = config
        self._unpack_calls = TileCalls(
            Group.UNPACK, _UNPACK_FUNCTIONS, UNPACK_COMMAND, l1_size=config.l1_size
        )
        self._pack_calls = TileCalls(Group.PACK, (PACK_WRITE,), PACK_COMMAND, l1_size=config.l1_size)
        self._math_calls = EngineCalls(Group.MATH, MathOp)
        self._drain_calls = EngineCalls(Group.PACK, DrainOp)
        self.services: dict[Processor, dict[str, Service]] = {
            Processor.UNPACK: {"tiles": self._unpack_calls},
            Processor.MATH: {"math": self._math_calls},
            Processor.PACK: {"tiles": self._pack_calls, "drain": self._drain_calls},
        }
        super().__init__(
            {
                "l1": Out(port_signature(LINE_BYTES)).array(4),
                "using_l1": Out(PROCESSORS),
                "unfinished": Out(PROCESSORS),
                "needs": Out(FREE),
                "activity": Out(stream.Signature(ACTIVITY, always_ready=True)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        unpacker_a = Unpacker(TensixUnpackConfig())
        unpacker_b = Unpacker(TensixUnpackConfig())
        math = TileMath(self._config.math)
        packer = Packer(TensixPackConfig())
        m.submodules.unpacker_a = shared(unpacker_a)
        m.submodules.unpacker_b = shared(unpacker_b)
        m.submodules.math = shared(math)
        m.submodules.packer = shared(packer)

        commands = (*self._unpack_calls.commands, *self._pack_calls.commands)
        for unit, command in zip((unpacker_a, unpacker_b, packer), commands, strict=True):
            wiring.connect(m, command, unit.command)
        for client, port in zip(
            (unpacker_a.l1, unpacker_b.l1, packer.l1, packer.l1_read), self.l1, strict=True
        ):
            wiring.connect(m, client, wiring.flipped(port))
        wiring.connect(m, unpacker_a.o, math.a)
        wiring.connect(m, unpacker_b.o, math.b)
        wiring.connect(m, math.o, packer.i)
        wiring.connect(m, self._math_calls.port, math.math)
        wiring.connect(m, self._drain_calls.port, math.drain)

        reading = unpacker_a.reading | unpacker_b.reading
        units = (unpacker_a, unpacker_b, math, packer)
        were_idle = Signal(len(units), init=2 ** len(units) - 1)
        m.d.sync += were_idle.eq(Cat(unit.idle for unit in units))
        was_at_work = self._trace_activity(m, (unpacker_a, unpacker_b), math, packer)
        m.d.comb += [
            self.using_l1[Processor.UNPACK].eq(reading),
            self.using_l1[Processor.PACK].eq(packer.writing),
            self.unfinished[Processor.UNPACK].eq(reading),
            self.unfinished[Processor.MATH].eq(~math.status.finished),
            self.unfinished[Processor.PACK].eq(packer.writing | ~math.status.drained),
            self.needs.eq(math.status.needs),
            self.idle.eq(were_idle.all() & ~was_at_work),
        ]
        return m

    def _trace_activity(
        self, m: Module, unpackers: Sequence[Unpacker], math: TileMath, packer: Packer
    ) -> Value:
        """Drives `activity`. Returns whether it has a beat, or tiles were moving in the last cycle."""
        at_work = Signal(ACTIVITY)
        m.d.comb += [
            at_work.unpack.eq(Cat(_is_at_work(unpacker.o, unpacker.l1) for unpacker in unpackers).any()),
            at_work.matrix.eq(math.status.multiplying),
            at_work.vector.eq(math.status.vectoring),
            at_work.pack.eq(_is_at_work(packer.i, packer.l1)),
        ]
        changes = at_work != self.activity.payload
        m.d.sync += [self.activity.valid.eq(changes), self.activity.payload.eq(at_work)]
        return self.activity.payload.unpack | self.activity.payload.pack | self.activity.valid
