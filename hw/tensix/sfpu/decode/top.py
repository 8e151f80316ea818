"""The decode stage."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...tiles import DST_MODE
from .. import isa
from ..controls import (
    CONFIGURE,
    CONTROLS,
    DECODED,
    LOAD,
    MAD,
    ROUND,
    SIMPLE,
    SLOW_ROUNDS,
    STEP,
    STORE,
    Factor,
    Simple,
)
from ..settings import MACRO_CONFIG, macro_words
from .operands import mask_of
from .simple import SimpleDecoder
from .units import decode_load, decode_mad, decode_round, decode_store

_GENERAL = 0xFF
_LOWER = 0x0F
_UPPER = 0xF0
_SELECTOR = 1 << 7
"""Masks of registers. Register 7 names an indirect one."""


class Decoder(wiring.Component):
    """Decodes a step in a cycle, and lists the registers that it uses."""

    i: stream.Interface
    o: stream.Interface
    mode: data.View
    macros: data.View
    lane_config: data.View
    """Of the first column, which steers all loads and stores."""
    tracks_index: Signal
    """Some column has `track_index`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(STEP)),
                "o": Out(stream.Signature(DECODED)),
                "mode": In(DST_MODE),
                "macros": In(MACRO_CONFIG),
                "lane_config": In(isa.LANE_CONFIG),
                "tracks_index": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        step = self.i.payload
        load = Signal(LOAD)
        simple = Signal(SIMPLE)
        mad = Signal(MAD)
        round = Signal(ROUND)
        store = Signal(STORE)
        configure = Signal(CONFIGURE)
        decode_load(m, step.load, load, mode=self.mode, odd=self.lane_config.load_odd)
        SimpleDecoder(m, step.simple, simple, macro_words(self.macros)).decode(configure)
        decode_mad(m, step.mad, mad)
        decode_round(m, step.round, round)
        decode_store(m, step.store, store, mode=self.mode, odd=self.lane_config.store_odd)

        controls = CONTROLS(Cat(load, simple, mad, round, store))
        decoded = self.o.payload
        is_slow = round.function.as_value().matches(*SLOW_ROUNDS)
        m.d.comb += self.i.ready.eq(~self.o.valid | self.o.ready)
        with m.If(self.i.ready):
            m.d.sync += self.o.valid.eq(self.i.valid)
        with m.If(self.i.ready & self.i.valid):
            for name in CONTROLS.members:
                with m.If(step[name].valid):
                    m.d.sync += decoded.controls[name].eq(controls[name])
                m.d.sync += decoded.controls[name].valid.eq(controls[name].valid)
            m.d.sync += [
                decoded.configure.eq(configure),
                decoded.uses.eq(self._uses(controls)),
                decoded.addend.eq(Mux(mad.valid, mask_of(mad.c), 0)),
                decoded.mad_targets.eq(Mux(mad.valid, Mux(mad.indirect, _GENERAL, mad.target), 0)),
                decoded.slow_targets.eq(
                    Mux(simple.valid & (simple.function == Simple.TO_FLOAT), simple.target, 0)
                    | Mux(round.valid & is_slow, round.target, 0)
                ),
            ]
        return m

    def _uses(self, controls: data.View) -> Value:
        """What each sub-unit reads or writes. The MAD's write is always the last, so it need not wait."""
        load = controls.load
        simple = controls.simple
        mad = controls.mad
        round = controls.round
        swaps = (simple.function == Simple.SWAP) | (simple.function == Simple.SORT)
        by_load = load.target | Mux(self.tracks_index, load.target[:4].shift_left(4), 0)
        by_simple = (mask_of(simple.b) | mask_of(simple.c) | simple.target) | (
            Mux(swaps & self.tracks_index, _UPPER, 0) | Mux(simple.function == Simple.TRANSPOSE, _GENERAL, 0)
        )
        is_direct = mad.factor == Factor.DIRECT
        by_table = Mux(mad.factor == Factor.INDIRECT, _GENERAL, _GENERAL & ~_SELECTOR)
        by_mad = Mux(is_direct, mask_of(mad.a), by_table) | mask_of(mad.b) | Mux(mad.indirect, _SELECTOR, 0)
        by_round = mask_of(round.b) | mask_of(round.c) | round.target | Mux(round.copies, _LOWER, 0)
        return (
            Mux(load.valid, by_load, 0)
            | Mux(simple.valid, by_simple, 0)
            | Mux(mad.valid, by_mad, 0)
            | Mux(round.valid, by_round, 0)
            | Mux(controls.store.valid, mask_of(controls.store.source), 0)
        )
