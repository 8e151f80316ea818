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
    """A beat of `i`."""
    return data.StructLayout(
        {
            "source": Format,
            "source_bias": BIAS_BITS,  # Only a configurable format reads its bias.
            "target": Format,
            "target_bias": BIAS_BITS,
            "rounding": Rounding,
            "reseed": 1,  # The random numbers start afresh from `seed`, with this beat.
            "seed": SEED_BITS,
            "data": data.ArrayLayout(FP32.bits, config.lanes),  # A narrower code is in a lane's low bits.
        }
    )


def result_layout(config: ConvertConfig) -> data.StructLayout:
    """A beat of `o`. Each flag has a bit for each lane."""
    flags = {str(name): config.lanes for name in FLAGS.members}
    return data.StructLayout({"data": data.ArrayLayout(FP32.bits, config.lanes), **flags})


class Convert(wiring.Component):
    """Converts every lane of a beat from its `source` format to its `target` format, rounding once.

    Every conversion goes through FP32, which holds each of the other formats exactly. The three stages
    decode to FP32, align to the target's last place, and round.

    Takes a beat a cycle, and gives its result `LATENCY` cycles later. The whole pipeline holds, and
    `i.ready` is low, in just the cycles when `o` stalls.
    """

    i: stream.Interface
    """Of `request_layout`."""
    o: stream.Interface
    """Of `result_layout`, from a register."""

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
        advance = Signal()  # The enable of every pipeline register.
        m.d.comb += [advance.eq(self.o.ready | ~self.o.valid), self.i.ready.eq(advance)]

        # A register's prefix is the stage that reads it.
        align_valid = Signal()
        round_valid = Signal()
        with m.If(advance):
            m.d.sync += [
                align_valid.eq(self.i.valid),
                round_valid.eq(align_valid),
                self.o.valid.eq(round_valid),
            ]

        # Its two cycles bring a beat's draws to the rounding stage together with the beat.
        m.submodules.random = random = RandomSource(lanes=self._config.lanes)
        m.d.comb += [
            random.advance.eq(advance),
            random.reseed.eq(self.i.valid & request.reseed),
            random.seed.eq(request.seed),
            random.take.eq(self.i.valid & (request.rounding == Rounding.STOCHASTIC)),
        ]

        result = self._convert_lanes(m, advance, random.draws)
        m.d.comb += self.o.payload.eq(_register(m, advance, result.as_value(), "output_result"))
        return m

    def _convert_lanes(self, m: Module, advance: Signal, draws: data.View) -> data.View:
        """Builds a decoder and an encoder for each lane. Gives the result of the beat that is rounding."""
        request = self.i.payload
        align_target = _register(m, advance, request.target, "align_target")
        align_bias = _register(m, advance, request.target_bias, "align_bias")
        align_rounding = _register(m, advance, request.rounding, "align_rounding")

        # A reserved format or rounding mode raises `invalid` in every lane.
        request_flags = Signal(FLAGS)
        m.d.comb += request_flags.invalid.eq(
            ~request.source.as_value().matches(*Format)
            | ~request.target.as_value().matches(*Format)
            | ~request.rounding.as_value().matches(*Rounding)
        )

        result = Signal(result_layout(self._config))
        for lane in range(self._config.lanes):
            decoder = Decoder()
            encoder = Encoder()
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
                encoder.value.eq(_register(m, advance, decoder.value, f"align_value{lane}")),
                encoder.draw.eq(draws[lane]),
                result.data[lane].eq(encoder.code),
            ]
            # The decoder's flags travel beside the value, and join the encoder's as it rounds.
            decode_flags = decoder.flags.as_value() | request_flags.as_value()
            align_flags = _register(m, advance, decode_flags, f"align_flags{lane}")
            round_flags = _register(m, advance, align_flags, f"round_flags{lane}")
            flags = FLAGS(round_flags | encoder.flags.as_value())
            m.d.comb += [result[name][lane].eq(flags[name]) for name in FLAGS.members]
        return result


def _register(m: Module, enable: Value, value: Value, name: str) -> Signal:
    """A pipeline register with no reset: `value`, one stage later."""
    register = Signal.like(value, name=name, reset_less=True)
    with m.If(enable):
        m.d.sync += register.eq(value)
    return register
