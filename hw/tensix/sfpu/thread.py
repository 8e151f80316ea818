"""A thread's front end: the replay buffer, and the counter by which it addresses Dst."""

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.queue import BypassQueue
from ..tiles import WORD_BITS
from . import isa
from .isa import Opcode, Setting

_WORDS = stream.Signature(WORD_BITS)


class Replay(wiring.Component):
    """Records and plays instructions. It gives one a cycle, from a register, and a REPLAY costs no cycle."""

    i: stream.Interface
    o: stream.Interface
    pad: Signal
    """Gives an SFPNOP whenever there is nothing else."""
    busy: Signal
    """It has words still to give, or may have. It comes from registers."""

    def __init__(self, *, queue: int) -> None:
        self._queue = queue
        super().__init__({"i": In(_WORDS), "o": Out(_WORDS), "pad": In(1), "busy": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = BypassQueue(WORD_BITS, depth=self._queue)
        wiring.connect(m, wiring.flipped(self.i), queue.i)
        word = queue.o.payload
        fields = isa.REPLAY(word)

        words = Array(Signal(WORD_BITS, name=f"word_{n}", reset_less=True) for n in range(isa.REPLAY_WORDS))
        is_recorded = Signal(isa.REPLAY_WORDS)  # A place that is not plays as a word that does nothing.
        place = Signal(range(isa.REPLAY_WORDS))
        left = Signal.like(fields.count)  # Modulo 64, as the instruction's is.
        playing = Signal()
        recording = Signal()
        executing = Signal()
        source = Signal.like(place)
        played = Signal(WORD_BITS)
        may_be_queued = Signal()
        advances = ~self.o.valid | self.o.ready
        m.d.comb += [
            source.eq(Mux(playing, place, fields.start)),
            played.eq(Mux(is_recorded.bit_select(source, 1), words[source], 0)),
            queue.o.ready.eq(advances & ~playing),
            self.busy.eq(may_be_queued | playing | self.o.valid),
        ]
        m.d.sync += may_be_queued.eq(queue.o.valid)

        with m.If(recording & queue.o.valid & advances):
            m.d.sync += is_recorded.eq(is_recorded | 1 << place)
            for number, recorded in enumerate(words):
                with m.If(place == number):
                    m.d.sync += recorded.eq(word)
        with m.If(advances):
            m.d.sync += self.o.valid.eq(playing | queue.o.valid | self.pad)
            with m.If(playing):
                m.d.sync += [self.o.payload.eq(played), place.eq(place + 1), left.eq(left - 1)]
                m.d.sync += playing.eq(left != 1)
            with m.Elif(~queue.o.valid):
                m.d.sync += self.o.payload.eq(Opcode.SFPNOP << 24)
            with m.Elif(recording):
                m.d.sync += [place.eq(place + 1), left.eq(left - 1)]
                m.d.sync += [recording.eq(left != 1), self.o.payload.eq(word), self.o.valid.eq(executing)]
            with m.Elif(fields.opcode != Opcode.REPLAY):
                m.d.sync += self.o.payload.eq(word)
            with m.Elif(fields.record):
                m.d.sync += [place.eq(fields.start), left.eq(fields.count), self.o.valid.eq(0)]
                m.d.sync += [recording.eq(1), executing.eq(fields.execute)]
            with m.Else():
                m.d.sync += [self.o.payload.eq(played), place.eq(fields.start + 1), left.eq(fields.count - 1)]
                m.d.sync += playing.eq(fields.count != 1)
        return m


class DstCounter(wiring.Component):
    """Adds the counter and the offset to each load's or store's address, in the same cycle.

    It also executes the instructions that set those, and passes them on like any other.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self) -> None:
        super().__init__({"i": In(_WORDS), "o": Out(_WORDS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = self.i.payload
        access = isa.MEMORY(word)
        change = isa.COUNTER(word)
        setting = isa.SETTING(word)

        counter = Signal(isa.ADDRESS_BITS)
        carriage_return = Signal(isa.ADDRESS_BITS)
        offset = Signal(isa.ADDRESS_BITS)
        modifiers = [
            Signal(isa.ADDRESS_MODIFIER.size, name=f"modifier_{n}") for n in range(isa.ADDRESS_MODIFIERS)
        ]
        modifier = Signal(isa.ADDRESS_MODIFIER)
        m.d.comb += modifier.eq(Array(modifiers)[access.modifier])

        is_access = access.opcode.matches(Opcode.SFPLOAD, Opcode.SFPLOADMACRO, Opcode.SFPSTORE)
        counted = Mux(access.mod == isa.Format.INT32_ALL, counter[:2], counter)
        address = (access.address + offset + counted)[: isa.ADDRESS_BITS]
        m.d.comb += [
            self.o.payload.eq(Mux(is_access, Cat(address, word[isa.ADDRESS_BITS :]), word)),
            self.o.valid.eq(self.i.valid),
            self.i.ready.eq(self.o.ready),
        ]

        # Every change is a step from the counter, from its carriage return value, or from zero.
        move = Signal(isa.ADDRESS_MODIFIER)
        moves = Signal()
        from_zero = Signal()
        with m.If(is_access):
            m.d.comb += [moves.eq(1), move.eq(modifier), from_zero.eq(modifier.clear)]
        with m.Else():
            m.d.comb += [move.step.eq(change.dst), move.from_return.eq(change.from_return)]
            with m.If(change.opcode == Opcode.SETRWC):
                m.d.comb += [
                    moves.eq(change.set_dst | change.from_counter),
                    move.to_return.eq(change.from_counter),
                ]
                m.d.comb += from_zero.eq(~change.from_counter & ~change.from_return)
            with m.Else():
                m.d.comb += moves.eq(change.opcode == Opcode.INCRWC)
        start = Mux(from_zero, 0, Mux(move.from_return & ~move.to_return, carriage_return, counter))
        moved = start + Mux(move.clear, 0, move.step)

        with m.If(self.i.valid & self.i.ready):
            with m.If(moves):
                m.d.sync += counter.eq(moved)
                with m.If(from_zero | move.from_return | move.to_return):
                    m.d.sync += carriage_return.eq(moved)
            settings = {Setting.DST_OFFSET: offset} | dict(enumerate(modifiers, Setting.ADDRESS_MODIFIER))
            for index, register in settings.items():
                with m.If((setting.opcode == Opcode.SETC16) & (setting.index == index)):
                    m.d.sync += register.eq(setting.value)
        return m
