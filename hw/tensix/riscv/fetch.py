"""A processor's first stage, which looks instructions up in its cache."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import SramInterface, port_signature
from ...config import LINE_BYTES
from ...riscv.icache import InstructionCache
from ...riscv.isa import FIELDS, INSTRUCTION_BYTES

FETCHED = data.StructLayout({"pc": 32, "instruction": FIELDS})
CODE_ADDRESS = data.StructLayout({"byte": 2, "word": range(LINE_BYTES // INSTRUCTION_BYTES), "line": 26})


class Fetch(wiring.Component):
    """Offers consecutive instructions, one a cycle while they hit. So every branch is predicted not taken.

    An instruction that `o` does not take at once moves to a skid register, so that the cache is not read
    during a stall.
    """

    enable: Signal
    """The processor is running."""
    redirect: Signal
    """Drops the instruction on offer. The next cycle's is at `target`."""
    target: Signal
    """Read with `redirect`."""
    flush: Signal
    """Invalidates the whole cache."""
    o: stream.Interface
    """Of `FETCHED`."""
    memory: SramInterface
    """The cache's refills from L1."""
    idle: Signal
    """No lookup or refill is under way, and none starts until an input changes."""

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
        lookup_valid = Signal()  # The cache's `hit` and `line` are those of `pc`.
        skid_valid = Signal()
        skid_word = Signal(32, reset_less=True)
        cache_word = Signal(32)
        accepted = Signal()
        m.d.comb += [
            cache_word.eq(icache.line.word_select(CODE_ADDRESS(pc).word, len(cache_word))),
            self.o.valid.eq(skid_valid | (lookup_valid & icache.hit)),
            self.o.payload.pc.eq(pc),
            self.o.payload.instruction.eq(Mux(skid_valid, skid_word, cache_word)),
            accepted.eq(self.o.valid & self.o.ready),
        ]

        # After a miss, the same `pc` is looked up in every cycle until its line has come.
        next_pc = Mux(accepted, pc + INSTRUCTION_BYTES, pc)
        has_room = self.o.ready | ~self.o.valid
        misses = self.enable & lookup_valid & ~icache.hit
        m.d.comb += [
            icache.read.eq(self.redirect | (self.enable & has_room)),
            icache.next_address.eq(Mux(self.redirect, self.target, next_pc)),
            icache.refill.eq(misses & ~icache.busy & ~self.redirect),
            icache.flush.eq(self.flush),
            self.idle.eq(~icache.busy & ~lookup_valid & (skid_valid | ~self.enable)),
        ]
        m.d.sync += [
            # The cache has one port, so a line that arrives displaces that cycle's lookup.
            lookup_valid.eq(icache.read & ~icache.filled),
            skid_valid.eq(self.o.valid & ~icache.read),
        ]
        with m.If(icache.read):
            m.d.sync += pc.eq(icache.next_address)
        with m.Elif(lookup_valid):
            m.d.sync += skid_word.eq(cache_word)
        return m
