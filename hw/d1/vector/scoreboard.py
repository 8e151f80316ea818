"""Decides which of a thread's two oldest vector instructions could issue, and when the thread faults."""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...numeric.matmul.ports import OPERAND_FORMATS
from ..isa import REDUCTION_STEPS, REGISTERS
from ..scalar.ports import STOP, Cause
from .decode import DECODED, REGISTER_MASKS, SPAN, UNITS, Kind
from .queue import WINDOW, oldest_of
from .state import FORMAT_PAIR

STALL = data.StructLayout(
    {
        "dependency": 1,  # A register that it uses awaits a write, or a SIMD result's awaits a read.
        "order": 1,  # It is a load behind a store, or a store behind a load.
        "unit": 1,  # A unit that it needs is not free.
    }
)
"""Why an instruction cannot issue."""

_STORE_LIMIT = 16
"""More than the store unit holds."""


class _Outstanding(NamedTuple):
    """What a thread has issued that has yet to finish."""

    pending: Value
    """A bit for each register that awaits a write."""
    claimed: Value
    """A bit for each that a unit may have yet to read."""
    loading: Value
    """A bit for each that awaits a load."""
    stores: Value
    """How many stores there are."""
    store_span: data.View
    """A `SPAN` that covers every store since there were none."""


class VectorScoreboard(wiring.Component):
    """One thread's interlocks. `ready`, `take` and `stall` are combinational.

    There is no bypass, so an instruction waits for earlier writes to its registers. Only a SIMD instruction,
    which cannot stall later, also waits here for earlier reads of its result's register (a WAR hazard).
    A reduction issues once for each of its steps. After a fault, the thread's instructions are dropped, one a
    cycle.

    Each bank's instruction is checked where it lies, and only the verdicts are put in order of age.
    """

    start: Signal
    """Clears the fault."""
    window: list[data.View]
    """The oldest `DECODED` instruction of each bank of the thread's queue."""
    masks: list[data.View]
    """The `REGISTER_MASKS` of each."""
    formats: list[data.View]
    """The `FORMAT_PAIR` that each of them names."""
    present: Signal
    """A bit for each bank that has an instruction."""
    head: Signal
    """The bank with the older one."""
    oldest: data.View
    """That `DECODED` instruction."""
    free: data.View
    """The `UNITS` that can take an instruction."""
    ready: Signal
    """A bit for each of the two that may issue, oldest first, as a thermometer code."""
    issued: Signal
    """A bit for each bank whose instruction does issue."""
    take: Signal
    """A bit for each whose instruction leaves the queue."""
    step: Signal
    """The next step of the reduction that is `oldest`."""
    written: Signal
    """A bit for each of the thread's registers that no longer awaits a write from the next cycle on."""
    claimed: Signal
    """A bit for each that a unit has yet to read."""
    store_finished: Signal
    """The SRAM answers the last line of one of the thread's stores."""
    access_fault: data.View
    """The `STOP` of one of the thread's loads or stores, unless its cause is `NONE`."""
    stop: data.View
    """The thread's first fault, as a `STOP`."""
    stall: data.View
    """The `STALL` of `oldest`."""
    busy: Signal
    """A register write or a store is outstanding."""

    def __init__(self) -> None:
        super().__init__(
            {
                "start": In(1),
                "window": In(DECODED).array(WINDOW),
                "masks": In(REGISTER_MASKS).array(WINDOW),
                "formats": In(FORMAT_PAIR).array(WINDOW),
                "present": In(WINDOW),
                "head": In(1),
                "oldest": In(DECODED),
                "free": In(UNITS),
                "ready": Out(WINDOW),
                "issued": In(WINDOW),
                "take": Out(WINDOW),
                "step": Out(range(REDUCTION_STEPS)),
                "written": In(REGISTERS),
                "claimed": In(REGISTERS),
                "store_finished": In(1),
                "access_fault": In(STOP),
                "stop": Out(STOP),
                "stall": Out(STALL),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        outstanding = self._track(m)
        stalls = [self._find_hazards(m, bank, outstanding) for bank in range(WINDOW)]
        faulty = Signal(WINDOW)
        for bank, (op, formats) in enumerate(zip(self.window, self.formats, strict=True)):
            bad_format = op.control.product & ~(_is_matrix_format(formats.a) & _is_matrix_format(formats.b))
            m.d.comb += faulty[bank].eq((op.cause != Cause.NONE) | bad_format)

        stopped = self.stop.cause != Cause.NONE
        reduces = self.oldest.control.reduction
        more_steps = reduces & (self.step != REDUCTION_STEPS - 1)
        oldest_present = self.present.bit_select(self.head, 1)
        # The units' `free` comes late, so it is checked apart from the other hazards, and last.
        clear = Signal(WINDOW)
        units = (
            self.oldest.units.as_value(),
            self.window[0].units.as_value() | self.window[1].units.as_value(),
        )
        has_units = Cat(~(each & ~self.free.as_value()).any() for each in units)
        can_pair = ~Mux(self.head, self._cannot_pair(1, 0), self._cannot_pair(0, 1))
        m.d.comb += [
            clear.eq(
                Mux(
                    stopped, 0, self.present & ~faulty & ~Cat(each.dependency | each.order for each in stalls)
                )
            ),
            self.ready.eq(Cat(clear.bit_select(self.head, 1), clear.all() & can_pair) & has_units),
            self.take.eq(Mux(more_steps, 0, self.issued) | ((stopped & oldest_present) << self.head)),
            self.stall.eq(Mux(oldest_present & ~stopped, Mux(self.head, stalls[1], stalls[0]), 0)),
            self.busy.eq(outstanding.pending.any() | outstanding.stores.any()),
        ]
        with m.If(self.issued.any() & reduces):
            m.d.sync += self.step.eq(self.step + 1)  # It wraps to 0 after the last step.
        self._record_fault(m, oldest_present & faulty.bit_select(self.head, 1), stopped)
        return m

    def _track(self, m: Module) -> _Outstanding:
        pending = Signal(REGISTERS)
        loading = Signal(REGISTERS)
        issuing = list(zip(self.window, self.masks, self.issued, strict=True))
        awaited = [Mux(issued, masks.writes, 0) for _, masks, issued in issuing]
        awaited_from_load = [Mux(issued & _is_load(op), masks.writes, 0) for op, masks, issued in issuing]
        m.d.sync += [
            pending.eq((pending & ~self.written) | awaited[0] | awaited[1]),
            loading.eq((loading & ~self.written) | awaited_from_load[0] | awaited_from_load[1]),
        ]

        # A unit's claims show here a cycle late, so at first the instruction's registers stand in for them.
        claimed = Signal(REGISTERS, name="claimed_lately")
        claiming = [Mux(issued & ~op.units.simd, masks.uses, 0) for op, masks, issued in issuing]
        m.d.sync += claimed.eq(self.claimed | claiming[0] | claiming[1])

        # One growing range stands for all the outstanding stores, so a load needs only two comparisons.
        stores = Signal(range(_STORE_LIMIT))
        span = Signal(SPAN, name="store_span", reset_less=True)
        new = Signal(SPAN, name="new_store_span")
        are_stores = Cat(op.units.store for op in self.window)
        m.d.comb += new.eq(Mux(oldest_of(self.head, are_stores), self.window[1].span, self.window[0].span))
        m.d.sync += stores.eq(Mux(self.store_finished, stores - 1, stores))
        with m.If((self.issued & are_stores).any()):
            m.d.sync += [
                stores.eq(Mux(self.store_finished, stores, stores + 1)),
                span.first.eq(Mux(stores.any() & (span.first < new.first), span.first, new.first)),
                span.last.eq(Mux(stores.any() & (span.last > new.last), span.last, new.last)),
            ]
        return _Outstanding(pending, claimed, loading, stores, span)

    def _find_hazards(self, m: Module, bank: int, outstanding: _Outstanding) -> data.View:
        """The `STALL` of one instruction, against those that have issued."""
        op = self.window[bank]
        masks = self.masks[bank]
        span = outstanding.store_span
        overlaps = (op.span.first <= span.last) & (op.span.last >= span.first)
        load_after_store = _is_load(op) & outstanding.stores.any() & overlaps
        store_after_load = op.units.store & outstanding.loading.any()
        overwrites = op.units.simd & (masks.writes & outstanding.claimed).any()
        stall = Signal(STALL, name=f"stall_{bank}")
        m.d.comb += [
            stall.dependency.eq((masks.uses & outstanding.pending).any() | overwrites),
            stall.order.eq(load_after_store | store_after_load),
            stall.unit.eq((op.units.as_value() & ~self.free.as_value()).any()),
        ]
        return stall

    def _cannot_pair(self, older: int, younger: int) -> Value:
        """Whether the two instructions of the window must issue in different cycles."""
        first = self.window[older]
        second = self.window[younger]
        first_masks = self.masks[older]
        second_masks = self.masks[younger]
        dependent = second_masks.uses & first_masks.writes
        overwrites = second.units.simd & (second_masks.writes & first_masks.uses).any()
        same_unit = second.units.as_value() & first.units.as_value()
        load_and_store = (_is_load(first) & second.units.store) | (first.units.store & _is_load(second))
        issues_alone = [(op.control.kind == Kind.SETTING) | op.control.reduction for op in self.window]
        return Cat(dependent, overwrites, same_unit, load_and_store, *issues_alone).any()

    def _record_fault(self, m: Module, faulty: Value, stopped: Value) -> None:
        """Keeps the first fault: an access's, or that of the oldest instruction if it is `faulty`."""
        op = self.oldest
        formats = FORMAT_PAIR(Mux(self.head, self.formats[1], self.formats[0]))
        stop = self.stop
        with m.If(self.start):
            m.d.sync += [stop.eq(0), self.step.eq(0)]
        with m.Elif(~stopped & (self.access_fault.cause != Cause.NONE)):
            m.d.sync += stop.eq(self.access_fault)
        # It waits until the thread is not busy, as an earlier access could still fail, and come first.
        with m.Elif(~stopped & faulty & ~self.busy):
            m.d.sync += [
                stop.cause.eq(op.cause),
                stop.pc.eq(op.pc),
                stop.value.eq(op.scalar),
            ]
            with m.If(op.cause == Cause.NONE):  # Decode found nothing, so it is a product's format.
                m.d.sync += [
                    stop.cause.eq(Cause.BAD_FORMAT),
                    stop.value.eq(Mux(_is_matrix_format(formats.a), formats.b, formats.a)),
                ]


def _is_load(op: data.View) -> Value:
    return op.control.kind == Kind.LOAD


def _is_matrix_format(entry: data.View) -> Value:
    """Whether the matrix units take a format."""
    return entry.type.as_value().matches(*OPERAND_FORMATS)
