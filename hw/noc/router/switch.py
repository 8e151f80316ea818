"""Buffering and switching, for any topology and any routing."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ..link.flit import link_signature
from ..link.sender import Credits
from ..topology import Turn
from .allocator import Allocator
from .buffer import InputBuffer


class Switch(wiring.Component):
    """Moves flits from links `i` to links `o` by the given turns, in one cycle if nothing is in the way.

    `route` has a bit for each turn, which sends that way the flit that is now arriving at the turn's
    input in the turn's channel. A flit with several bits forks, and one with none is dropped. The links'
    outputs depend on registers alone. `stalled` marks outputs that have a flit waiting and send none.
    `slots` gives, by port, each channel's room at its input and at the far end of its output.
    """

    i: Any
    o: Any
    route: Signal
    overflow: Signal
    stalled: Signal
    idle: Signal

    def __init__(
        self, flit: data.StructLayout, *, channels: int, slots: Sequence[int], turns: Sequence[Turn]
    ) -> None:
        if list(turns) != sorted(turns):
            raise ValueError("turns must be sorted, so that each input's are together")
        self._flit, self._channels, self._slots, self._turns = flit, channels, tuple(slots), tuple(turns)
        inputs, outputs = 1 + max(turn.input for turn in turns), 1 + max(turn.output for turn in turns)
        link = link_signature(flit, channels)
        super().__init__(
            {
                "i": In(link).array(inputs),
                "o": Out(link).array(outputs),
                "route": In(len(turns)),
                "overflow": Out(inputs),
                "stalled": Out(outputs),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        allocator = Allocator(self._turns)
        m.submodules.allocator = shared(allocator)
        buffers = []
        for number, link in enumerate(self.i):
            queues = [(turn.channel, turn.read_port) for turn in self._turns if turn.input == number]
            buffer = InputBuffer(
                self._flit, channels=self._channels, slots=self._slots[number], queues=queues
            )
            m.submodules[f"input_{number}"] = shared(buffer)
            wiring.connect(m, wiring.flipped(link), buffer.i)
            buffers.append(buffer)
        credits = [self._output(m, number, allocator, buffers) for number in range(len(self.o))]
        m.d.comb += [
            Cat(buffer.route for buffer in buffers).eq(self.route),
            Cat(buffer.take for buffer in buffers).eq(allocator.take),
            allocator.waiting.eq(Cat(buffer.waiting for buffer in buffers)),
            allocator.staying.eq(Cat(buffer.staying for buffer in buffers)),
            allocator.births.eq(Cat(buffer.births for buffer in buffers)),
            allocator.credited.eq(Cat(credits[turn.output][turn.next_channel] for turn in self._turns)),
            self.overflow.eq(Cat(buffer.overflow for buffer in buffers)),
            self.idle.eq(Cat(buffer.idle for buffer in buffers).all()),
        ]
        return m

    def _output(self, m: Module, number: int, allocator: Allocator, buffers: list[InputBuffer]) -> Signal:
        """One column of the crossbar. Returns which of its channels have a credit."""
        link = self.o[number]
        turns = {index: turn for index, turn in enumerate(self._turns) if turn.output == number}

        def taking(**fields: int) -> Value:
            matching = [i for i, turn in turns.items() if fields.items() <= turn._asdict().items()]
            return Cat(allocator.take[index] for index in matching).any()

        m.submodules[f"credits_{number}"] = credits = Credits(
            channels=self._channels, slots=self._slots[number]
        )
        wiring.connect(m, wiring.flipped(link.credit), credits.returned)
        sources = sorted({(turn.input, turn.read_port) for turn in turns.values()})
        flit = one_hot_select(
            [taking(input=source, read_port=port) for source, port in sources],
            [buffers[source].read[port] for source, port in sources],
        )
        m.d.comb += [
            credits.spend.eq(Cat(taking(next_channel=channel) for channel in range(self._channels))),
            link.flit.valid.eq(credits.spend.any()),
            link.flit.payload.eq(flit),
            link.flit.payload.channel.eq(one_hot_select(list(credits.spend), range(self._channels))),
            self.stalled[number].eq(
                Cat(allocator.waiting[index] for index in turns).any() & ~link.flit.valid
            ),
        ]
        return credits.available
