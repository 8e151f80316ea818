"""The `convert` block: lanes of format conversion behind a stream."""

from amaranth import Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.shared import shared
from ..config import ConvertConfig
from .decoder import Decoder
from .encoder import Encoder
from .formats import BIAS_BITS, FLAGS, FP32, SEED_BITS, Format, Rounding
from .random_source import RandomSource

LATENCY = 3
"""Cycles from a beat on `i` to its result on `o`, when `o` does not stall."""


def request_layout(config: ConvertConfig) -> data.StructLayout:
    """A beat of `i`. Each lane has 32 bits of `data`, and a narrower code sits in the low ones."""
    return data.StructLayout(
        {
            "source": Format,
            "source_bias": BIAS_BITS,
            "target": Format,
            "target_bias": BIAS_BITS,
            "rounding": Rounding,
            "reseed": 1,
            "seed": SEED_BITS,
            "data": data.ArrayLayout(FP32.bits, config.lanes),
        }
    )


def result_layout(config: ConvertConfig) -> data.StructLayout:
    """A beat of `o`. Each flag has a bit for each lane."""
    flags = {str(name): config.lanes for name in FLAGS.members}
    return data.StructLayout({"data": data.ArrayLayout(FP32.bits, config.lanes), **flags})


class Convert(wiring.Component):
    """Converts every lane of a beat from its `source` format to its `target` format, rounding once.

    Takes a beat a cycle, and gives its result `LATENCY` cycles later. The whole pipeline holds, and
    `i.ready` is low, in just the cycles when `o` stalls.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self, config: ConvertConfig) -> None:
        self._config = config
        super().__init__(
            {
                "i": In(stream.Signature(request_layout(config))),
                "o": Out(stream.Signature(result_layout(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.i.payload
        advance = Signal()
        m.d.comb += [advance.eq(self.o.ready | ~self.o.valid), self.i.ready.eq(advance)]

        def register(value: Value, name: str) -> Signal:
            """`value`, one stage later."""
            later = Signal.like(value, name=name, reset_less=True)
            with m.If(advance):
                m.d.sync += later.eq(value)
            return later

        align_valid = Signal()
        round_valid = Signal()
        with m.If(advance):
            m.d.sync += [
                align_valid.eq(self.i.valid),
                round_valid.eq(align_valid),
                self.o.valid.eq(round_valid),
            ]

        m.submodules.random = random = RandomSource(lanes=self._config.lanes)
        m.d.comb += [
            random.advance.eq(advance),
            random.reseed.eq(self.i.valid & request.reseed),
            random.seed.eq(request.seed),
            random.take.eq(self.i.valid & (request.rounding == Rounding.STOCHASTIC)),
        ]

        align_target = register(request.target, "align_target")
        align_bias = register(request.target_bias, "align_bias")
        align_rounding = register(request.rounding, "align_rounding")
        reserved = Signal(FLAGS)
        m.d.comb += reserved.invalid.eq(
            ~request.source.as_value().matches(*Format)
            | ~request.target.as_value().matches(*Format)
            | ~request.rounding.as_value().matches(*Rounding)
        )

        result = Signal(result_layout(self._config))
        for lane in range(self._config.lanes):
            decoder, encoder = Decoder(), Encoder()
            m.submodules[f"decoder{lane}"] = shared(decoder)
            m.submodules[f"encoder{lane}"] = shared(encoder)
            m.d.comb += [
                decoder.format.eq(request.source),
                decoder.bias.eq(request.source_bias),
                decoder.code.eq(request.data[lane]),
                encoder.advance.eq(advance),
                encoder.format.eq(align_target),
                encoder.bias.eq(align_bias),
                encoder.rounding.eq(align_rounding),
                encoder.value.eq(register(decoder.value, f"align_value{lane}")),
                encoder.draw.eq(random.draws[lane]),
                result.data[lane].eq(encoder.code),
            ]
            align_flags = register(decoder.flags.as_value() | reserved.as_value(), f"align_flags{lane}")
            flags = FLAGS(register(align_flags, f"round_flags{lane}") | encoder.flags.as_value())
            m.d.comb += [result[name][lane].eq(flags[name]) for name in FLAGS.members]

        m.d.comb += self.o.payload.eq(register(result.as_value(), "held_result"))
        return m
