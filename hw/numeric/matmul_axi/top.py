"""The `matmul_axi` block.

axil ─► Control ─► Planner ─┬─► Reader ◄────────────────────────── AR, R
irq ◄──────┘                │     ▼ lines
                            ├─► Sequencer ─► Matmul
                            │                  ▼ rows
                            └──────────────► Writer ─────────────► AW, W, B
"""

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...common.axi import Bus
from ...common.axi_lite import LiteBus, lite_signature
from ...common.forward import forward
from ...common.shared import shared
from ...config import MatmulAxiConfig
from ..matmul import Matmul
from .control import Control
from .planner import Planner
from .reader import Reader
from .registers import OFFSET_BITS
from .sequencer import Sequencer
from .writer import Writer


class MatmulAxi(wiring.Component):
    """Multiplies matrices in memory: the matrix engine, with AXI4-Lite registers and an AXI4 master.

    No output depends combinationally on an input. docs/blocks/matmul_axi.md has the registers.
    """

    axil: LiteBus
    """From the host, to the registers."""
    axi: Bus
    """To memory. Every burst is INCR, of whole beats, with ID 0."""
    irq: Signal
    """High while an event that `irq_enable` allows is set in `irq_status`."""

    def __init__(self, config: MatmulAxiConfig) -> None:
        self._config = config
        sizes = {"address_bits": config.address_bits, "data_bytes": config.data_bytes}
        self._write_members = axi.write_members(**sizes)
        self._read_members = axi.read_members(**sizes)
        super().__init__(
            {
                "axil": In(lite_signature(OFFSET_BITS)),
                "axi": Out(wiring.Signature(self._write_members | self._read_members)),
                "irq": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        control = Control(config)
        planner = Planner(config)
        reader = Reader(config)
        sequencer = Sequencer(config)
        engine = Matmul(config.engine)
        writer = Writer(config)
        m.submodules.control = shared(control)
        m.submodules.planner = shared(planner)
        m.submodules.reader = shared(reader)
        m.submodules.sequencer = shared(sequencer)
        m.submodules.engine = shared(engine)
        m.submodules.writer = shared(writer)

        wiring.connect(m, wiring.flipped(self.axil), control.axil)
        forward(m, self._read_members, outer=self.axi, inner=reader.axi)
        forward(m, self._write_members, outer=self.axi, inner=writer.axi)
        wiring.connect(m, reader.fault, control.read_fault)
        wiring.connect(m, writer.fault, control.write_fault)
        wiring.connect(m, reader.o, sequencer.lines)
        m.d.comb += [
            self.irq.eq(control.irq),
            *(part.clear.eq(control.clear) for part in (planner, reader, sequencer, writer)),
            *(part.stop.eq(control.stop) for part in (reader, writer)),
            *(part.job.eq(control.job) for part in (planner, reader)),
            sequencer.mode.eq(control.job.mode),
            writer.stride.eq(control.job.c.stride),
            reader.credit.eq(sequencer.credit),
            control.finished.eq(~planner.o.valid & writer.idle),
            control.bus_idle.eq(reader.bus_idle & writer.bus_idle),
            control.engine_idle.eq(engine.idle),
        ]
        self._fork(m, planner.o, reader.i, sequencer.i, writer.i)
        self._connect_engine(m, engine, sequencer, writer, flush=control.clear)
        return m

    @staticmethod
    def _fork(
        m: Module,
        chunks: stream.Interface,
        reads: stream.Interface,
        shapes: stream.Interface,
        blocks: stream.Interface,
    ) -> None:
        """The reader starts on a chunk once the other two have room, and they get it when it has finished."""
        chunk = chunks.payload
        m.d.comb += [
            reads.valid.eq(chunks.valid & shapes.ready & (blocks.ready | ~chunk.sizes.closes)),
            reads.payload.eq(chunk),
            chunks.ready.eq(reads.valid & reads.ready),
            shapes.valid.eq(chunks.ready),
            shapes.payload.eq(chunk.sizes),
            blocks.valid.eq(chunks.ready & chunk.sizes.closes),
            blocks.payload.address.eq(chunk.c),
            blocks.payload.last_row.eq(chunk.sizes.last_row),
            blocks.payload.last_column.eq(chunk.sizes.last_column),
        ]

    @staticmethod
    def _connect_engine(
        m: Module, engine: Matmul, sequencer: Sequencer, writer: Writer, *, flush: Signal
    ) -> None:
        """After a job that stopped early, `flush` feeds the engine's loads and discards its drains."""
        m.d.comb += [
            engine.i.valid.eq(sequencer.commands.valid & ~flush),
            engine.i.payload.eq(sequencer.commands.payload),
            sequencer.commands.ready.eq(engine.i.ready),
            engine.load.valid.eq(sequencer.load.valid | flush),
            engine.load.payload.eq(sequencer.load.payload),
            sequencer.load.ready.eq(engine.load.ready),
            writer.rows.valid.eq(engine.o.valid),
            writer.rows.payload.data.eq(engine.o.payload.data),
            engine.o.ready.eq(writer.rows.ready | flush),
        ]
