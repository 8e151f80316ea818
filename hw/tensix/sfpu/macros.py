"""The load macros' scheduler, which makes a step of each instruction and of those that are due with it."""

from typing import NamedTuple

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import delayed
from ..tiles import WORD_BITS
from . import isa
from .controls import ACCESS, STEP, WORD
from .isa import Opcode, Unit
from .ports import THREADS
from .settings import MACRO_CONFIG, TEMPLATE, steers_front_end

_DELAYS = 1 << isa.MACRO_STEP["delay"].width
_NOP = 2
_PLAIN_STORE = 3
_FIRST_TEMPLATE = 4
"""Values of a `MACRO_STEP`'s `source`."""

_SCHEDULED = {"source": 3, "staging": 1, "as_b": 1, "loaded": range(isa.GENERAL_REGISTERS)}
"""What a macro leaves for a sub-unit: its `MACRO_STEP`, and the register that it loaded."""


class _Due(NamedTuple):
    valid: Value
    what: data.View


def destination(word: Value) -> Value:
    """An instruction's `vd`."""
    is_high = isa.MEMORY(word).opcode.matches(Opcode.SFPLOAD, Opcode.SFPLOADI, Opcode.SFPSTORE, Opcode.SFPLUT)
    return Mux(is_high, isa.MEMORY(word).vd, isa.IMMEDIATE(word).vd)


class Scheduler(wiring.Component):
    """Keeps a shift register of what is scheduled for each sub-unit. Instructions move it, and time does not.

    A step comes out a cycle after its instruction. A word that is not a vector instruction makes a step only
    if its thread has something scheduled. After an SFPCONFIG that `steers_front_end`, it waits for that.
    """

    i: stream.Interface
    o: stream.Interface
    hold: Signal
    """Takes no instruction."""
    config: data.View
    no_backdoor: Signal
    configured: Signal
    """The SFPCONFIG that it waits for executes in this cycle."""
    template: data.View
    """An instruction that becomes a template, and does not execute."""
    owners: Signal
    """The threads that have added to the schedule since it was last empty."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(WORD)),
                "o": Out(stream.Signature(STEP)),
                "hold": In(1),
                "config": In(MACRO_CONFIG),
                "no_backdoor": In(1),
                "configured": In(1),
                "template": Out(TEMPLATE),
                "owners": Out(THREADS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = self.i.payload.word
        opcode = isa.IMMEDIATE(word).opcode
        is_vector = Signal()
        is_template = Signal()
        executes = Signal()
        makes_step = Signal()
        steps = Signal()
        configuring = Signal()
        may_be_template = ~opcode.matches(Opcode.SFPCONFIG, Opcode.SFPLOADMACRO) & ~self.no_backdoor
        m.d.comb += [
            is_vector.eq(opcode.matches(*isa.VECTOR_OPCODES)),
            is_template.eq(is_vector & may_be_template & (destination(word) >= isa.BACKDOOR)),
            executes.eq(is_vector & ~is_template),
            makes_step.eq(is_vector | self.owners.bit_select(self.i.payload.thread, 1)),
            self.i.ready.eq(~self.hold & ~configuring & (~makes_step | ~self.o.valid | self.o.ready)),
            steps.eq(self.i.valid & self.i.ready & makes_step),
            self.template.valid.eq(steps & is_template),
            self.template.number.eq(destination(word)),
            self.template.word.eq(word),
        ]

        access = Signal(ACCESS)
        memory = isa.MEMORY(word)
        loaded = Cat(memory.vd[:2], memory.address[0])
        m.d.comb += access.eq(Cat(memory.address, self.i.payload.thread, memory.mod))
        due = self._schedule(m, steps=steps, is_vector=is_vector, loaded=loaded, access=access)

        step = Signal(STEP)
        self._fill_load(m, step.load, executes=executes, loaded=loaded)
        for unit, slot in ((Unit.SIMPLE, step.simple), (Unit.MAD, step.mad), (Unit.ROUND, step.round)):
            self._fill(m, slot, due[unit], executes=executes & opcode.matches(*isa.UNIT_OPCODES[unit]))
        self._fill_store(
            m, step.store, due[Unit.STORE], access, executes=executes & (opcode == Opcode.SFPSTORE)
        )

        simple = isa.IMMEDIATE(step.simple.word)
        is_barrier = (simple.opcode == Opcode.SFPCONFIG) & (
            step.simple.scheduled | steers_front_end(simple.vd)
        )
        with m.If(self.configured):
            m.d.sync += configuring.eq(0)
        m.d.comb += self.o.payload.eq(delayed(m, step, 1, name="last_step", enable=steps))
        with m.If(steps):
            m.d.sync += self.o.valid.eq(1)
            m.d.sync += configuring.eq(step.simple.valid & is_barrier)
        with m.Elif(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        return m

    def _schedule(
        self, m: Module, *, steps: Value, is_vector: Value, loaded: Value, access: data.View
    ) -> list[_Due]:
        """Counts the delays down at each step, adds what a macro schedules, and gives what is due."""
        memory = isa.MEMORY(self.i.payload.word)
        is_macro = memory.opcode == Opcode.SFPLOADMACRO
        macro = memory.vd[2:]
        options = self.config.options
        sequence = Signal(data.ArrayLayout(isa.MACRO_STEP, len(Unit)))
        waiting = Signal(len(Unit))
        will_wait = Signal(len(Unit))
        counts = Signal()
        m.d.comb += [
            sequence.eq(self.config.sequences[macro]),
            counts.eq(is_vector | ~(waiting & options.counts_instructions).any()),
        ]
        with m.If(steps):
            owners = self.owners | Mux(is_macro, 1 << self.i.payload.thread, 0)
            m.d.sync += [waiting.eq(will_wait), self.owners.eq(Mux(will_wait.any(), owners, 0))]

        due = []
        for unit in Unit:
            name = unit.name.lower()
            part = sequence[unit]
            layout = data.StructLayout(_SCHEDULED | ({"access": ACCESS} if unit == Unit.STORE else {}))
            new = Signal(layout, name=f"{name}_new")
            m.d.comb += [new[field].eq(part[field]) for field in ("source", "staging", "as_b")]
            m.d.comb += new.loaded.eq(loaded)
            if unit == Unit.STORE:
                m.d.comb += new.access.eq(access)
                with m.If(~options.store_as_loaded.bit_select(macro, 1)):
                    m.d.comb += new.access.format.eq(options.store_format)

            # A macro that schedules nothing still cancels what has its delay, unless that is 0.
            replaced = Signal(_DELAYS, name=f"{name}_replaced")
            occupied = Signal(_DELAYS, name=f"{name}_occupied")
            will_be_occupied = Signal(_DELAYS, name=f"{name}_will_be_occupied")
            kept = Mux(counts, occupied[1:], Cat(0, occupied[1:]))
            m.d.comb += [
                replaced.eq(Mux(is_macro & (part.source.any() | part.delay.any()), 1 << part.delay, 0)),
                will_be_occupied.eq(Mux(part.source >= _NOP, kept | replaced, kept & ~replaced)),
                will_wait[unit].eq(will_be_occupied.any()),
            ]
            places = [
                Signal(layout, name=f"{name}_delay_{delay}", reset_less=True) for delay in range(_DELAYS)
            ]
            with m.If(steps):
                m.d.sync += occupied.eq(will_be_occupied)
                for delay, (place, later) in enumerate(zip(places, [*places[1:], new], strict=True)):
                    with m.If(counts & will_be_occupied[delay]):
                        m.d.sync += place.eq(Mux(replaced[delay], new, later))
            due.append(_Due(occupied[0], places[0]))
        return due

    def _template(self, m: Module, due: _Due) -> Value:
        word = Signal(WORD_BITS, name="due_template")
        m.d.comb += word.eq(Array(self.config.templates)[due.what.source[:2]])
        return word

    def _fill_load(self, m: Module, load: data.View, *, executes: Value, loaded: Value) -> None:
        """A macro's own load becomes an SFPLOAD."""
        word = isa.MEMORY(load.word)
        opcode = isa.MEMORY(self.i.payload.word).opcode
        m.d.comb += [
            load.valid.eq(executes & opcode.matches(Opcode.SFPLOAD, Opcode.SFPLOADI, Opcode.SFPLOADMACRO)),
            load.word.eq(self.i.payload.word),
            load.thread.eq(self.i.payload.thread),
        ]
        with m.If(opcode == Opcode.SFPLOADMACRO):
            m.d.comb += [word.opcode.eq(Opcode.SFPLOAD), word.vd.eq(loaded)]

    def _fill(self, m: Module, slot: data.View, due: _Due, *, executes: Value) -> None:
        """What is due takes the sub-unit, even if it does nothing, and the thread's instruction is lost."""
        template = self._template(m, due)
        m.d.comb += [slot[field].eq(due.what[field]) for field in ("loaded", "staging", "as_b")]
        with m.If(due.valid):
            m.d.comb += [
                slot.valid.eq(due.what.source >= _FIRST_TEMPLATE),
                slot.word.eq(template),
                slot.scheduled.eq(1),
            ]
        with m.Else():
            m.d.comb += [slot.valid.eq(executes), slot.word.eq(self.i.payload.word)]

    def _fill_store(
        self, m: Module, store: data.View, due: _Due, access: data.View, *, executes: Value
    ) -> None:
        template = isa.MEMORY(self._template(m, due))
        has_template = due.what.source >= _FIRST_TEMPLATE
        own_register = Mux(has_template, template.vd, 0)
        with m.If(due.valid):
            m.d.comb += [
                store.valid.eq(
                    Mux(has_template, template.opcode == Opcode.SFPSTORE, due.what.source == _PLAIN_STORE)
                ),
                store.source.eq(
                    Mux(
                        due.what.staging,
                        isa.Register.STAGING,
                        Mux(due.what.as_b, own_register, due.what.loaded),
                    )
                ),
                store.access.eq(due.what.access),
            ]
        with m.Else():
            m.d.comb += [
                store.valid.eq(executes),
                store.source.eq(isa.MEMORY(self.i.payload.word).vd),
                store.access.eq(access),
            ]
