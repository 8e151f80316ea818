"""An input-buffered crossbar switch with virtual channels, for any topology and any routing."""

from collections import defaultdict
from collections.abc import Sequence

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ..link.flit import LinkInterface, link_signature
from ..link.sender import Credits
from ..topology import Turn
from .allocator import Allocator
from .buffer import InputBuffer, QueueSpec


class Switch(wiring.Component):
    """Moves flits from links `i` to links `o` by the given turns, in one cycle if nothing is in the way.

    A flit is routed as it is buffered. In the next cycle it can be allocated an output and cross the
    crossbar, which has crosspoints only for `turns`. The links' outputs depend on registers alone.

    `slots` gives, by port, each channel's room at its input and at the far end of its output.
    """

    i: list[LinkInterface]
    o: list[LinkInterface]
    route: Signal
    """A bit for each turn: the flit that is arriving at the turn's input, in its channel, goes that way.

    A flit with several bits forks, and one with none is dropped.
    """
    overflow: Signal
    """A bit for each input: the arriving flit has no slot, and is dropped."""
    stalled: Signal
    """A bit for each output: a flit waits for it, and it sends none."""
    idle: Signal
    """It holds no flit and owes no credit."""

    def __init__(
        self, flit: data.StructLayout, *, channels: int, slots: Sequence[int], turns: Sequence[Turn]
    ) -> None:
        if list(turns) != sorted(turns):
            raise ValueError("turns must be sorted, so that each input's are together")
        self._flit = flit
        self._channels = channels
        self._slots = tuple(slots)
        self._turns = tuple(turns)
        inputs = 1 + max(turn.input for turn in turns)
        outputs = 1 + max(turn.output for turn in turns)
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
        buffers = [self._input(m, number) for number in range(len(self.i))]
        available = [self._output(m, number, allocator, buffers) for number in range(len(self.o))]
        # The turns are sorted by input, so the buffers' queues, end to end, are in the order of the turns.
        m.d.comb += [
            Cat(buffer.route for buffer in buffers).eq(self.route),
            Cat(buffer.take for buffer in buffers).eq(allocator.take),
            allocator.waiting.eq(Cat(buffer.waiting for buffer in buffers)),
            allocator.next_waiting.eq(Cat(buffer.next_waiting for buffer in buffers)),
            allocator.next_births.eq(Cat(buffer.next_births for buffer in buffers)),
            allocator.has_credit.eq(Cat(available[turn.output][turn.next_channel] for turn in self._turns)),
            self.overflow.eq(Cat(buffer.overflow for buffer in buffers)),
            self.idle.eq(Cat(buffer.idle for buffer in buffers).all()),
        ]
        return m

    def _input(self, m: Module, number: int) -> InputBuffer:
        queues = [QueueSpec(turn.channel, turn.read_port) for turn in self._turns if turn.input == number]
        buffer = InputBuffer(self._flit, channels=self._channels, slots=self._slots[number], queues=queues)
        m.submodules[f"input_{number}"] = shared(buffer)
        wiring.connect(m, wiring.flipped(self.i[number]), buffer.i)
        return buffer

    def _output(self, m: Module, number: int, allocator: Allocator, buffers: list[InputBuffer]) -> Signal:
        """One column of the crossbar, and its credit counters. Returns which channels have a credit."""
        link = self.o[number]
        credits = Credits(channels=self._channels, slots=self._slots[number])
        m.submodules[f"credits_{number}"] = credits
        wiring.connect(m, wiring.flipped(link.credit), credits.returned)

        # The grants for this output, grouped by where the flit comes from and by the channel that it takes.
        by_source: dict[tuple[int, int], list[Value]] = defaultdict(list)
        by_channel: list[list[Value]] = [[] for _ in range(self._channels)]
        waiting = []
        for index, turn in enumerate(self._turns):
            if turn.output == number:
                by_source[turn.input, turn.read_port].append(allocator.take[index])
                by_channel[turn.next_channel].append(allocator.take[index])
                waiting.append(allocator.waiting[index])

        sources = sorted(by_source)
        selects = [Cat(by_source[source]).any() for source in sources]
        flits = [buffers[source].read[read_port] for source, read_port in sources]
        m.d.comb += [
            credits.spend.eq(Cat(Cat(takes).any() for takes in by_channel)),
            link.flit.valid.eq(credits.spend.any()),
            link.flit.payload.eq(one_hot_select(selects, flits)),
            link.flit.payload.channel.eq(one_hot_select(list(credits.spend), range(self._channels))),
            self.stalled[number].eq(Cat(waiting).any() & ~link.flit.valid),
        ]
        return credits.available
