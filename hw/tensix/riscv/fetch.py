"""A processor's first stage, which looks instructions up in its cache."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import port_signature
from ...config import LINE_BYTES
from ...riscv.icache import InstructionCache
from ...riscv.isa import FIELDS, INSTRUCTION_BYTES

FETCHED = data.StructLayout({"pc": 32, "instruction": FIELDS})
CODE_ADDRESS = data.StructLayout({"byte": 2, "word": range(LINE_BYTES // INSTRUCTION_BYTES), "line": 26})


class Fetch(wiring.Component):
    """Offers consecutive instructions, one a cycle. After a `redirect`, the next cycle's is at `target`.

    An instruction that is not taken at once moves to a register, so that the cache rests during a stall.
    """

    enable: Signal
    redirect: Signal
    target: Signal
    flush: Signal
    o: Any
    memory: Any
    idle: Signal

    def __init__(self, *, icache_size: int) -> None:
        self._icache_size = icache_size
        super().__init__(
            {
                "enable": In(1),
                "redirect": In(1),
                "target": In(32),
                "flush": In(1),
                "o": Out(stream.Signature(FETCHED)),
                "memory": Out(port_signature(LINE_BYTES)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.icache = icache = InstructionCache(size=self._icache_size, address_bits=32)
        wiring.connect(m, icache.memory, wiring.flipped(self.memory))

        pc = Signal(32)
        answered = Signal()
        holding = Signal()
        held = Signal(32, reset_less=True)
        found = Signal(32)
        taken = Signal()
        m.d.comb += [
            found.eq(icache.line.word_select(CODE_ADDRESS(pc).word, len(found))),
            self.o.valid.eq(holding | answered & icache.hit),
            self.o.payload.pc.eq(pc),
            self.o.payload.instruction.eq(Mux(holding, held, found)),
            taken.eq(self.o.valid & self.o.ready),
            icache.read.eq(self.redirect | self.enable & (self.o.ready | ~self.o.valid)),
            icache.next_address.eq(Mux(self.redirect, self.target, Mux(taken, pc + INSTRUCTION_BYTES, pc))),
            icache.refill.eq(self.enable & answered & ~icache.hit & ~icache.busy & ~self.redirect),
            icache.flush.eq(self.flush),
            self.idle.eq(~icache.busy & ~answered & (holding | ~self.enable)),
        ]
        m.d.sync += [answered.eq(icache.read & ~icache.filled), holding.eq(self.o.valid & ~icache.read)]
        with m.If(icache.read):
            m.d.sync += pc.eq(icache.next_address)
        with m.Elif(answered):
            m.d.sync += held.eq(found)
        return m
