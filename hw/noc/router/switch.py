"""An input-buffered crossbar switch with virtual channels, for any topology and any routing."""

from collections import defaultdict
from collections.abc import Sequence

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import Slots
from ..link.flit import LinkInterface, link_signature
from ..link.sender import Credits
from ..topology import Turn
from .allocator import Allocator
from .buffer import FlitParts, InputBuffer, QueueSpec, fields_of


class Multiplexer(wiring.Component):
    """An AND-OR multiplexer: one column of a crossbar. Combinational."""

    select: Signal
    """One-hot or zero."""
    i: list[Signal]
    o: Signal
    """The selected input, or zero."""

    def __init__(self, *, width: int, inputs: int) -> None:
        super().__init__({"select": In(inputs), "i": In(width).array(inputs), "o": Out(width)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.o.eq(one_hot_select(self.select, self.i))
        return m


def _select(m: Module, name: str, selects: Sequence[Value], values: Sequence[Value]) -> Signal:
    """The value whose select is high, by a `Multiplexer`."""
    multiplexer = Multiplexer(width=len(values[0]), inputs=len(values))
    m.submodules[name] = shared(multiplexer)
    m.d.comb += multiplexer.select.eq(Cat(selects))
    m.d.comb += [port.eq(value) for port, value in zip(multiplexer.i, values, strict=True)]
    return multiplexer.o


class Switch(wiring.Component):
    """Moves flits from links `i` to links `o` by the given turns, in one cycle if nothing is in the way.

    A flit is routed as it is buffered. In the next cycle it can be allocated an output and cross the
    crossbar, which has crosspoints only for `turns`. The links' outputs depend on registers alone.

    The next router has to route the flit in that same cycle. So the fields that it needs, `routed`, have a
    crossbar of their own, which is set by the allocator's first stage and waits for no read port.

    `input_slots` gives each input's buffer, and `output_slots` the one at the far end of each output.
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
        self,
        flit: data.StructLayout,
        *,
        routed: Sequence[str],
        channels: int,
        input_slots: Sequence[Slots],
        output_slots: Sequence[Slots],
        turns: Sequence[Turn],
    ) -> None:
        if list(turns) != sorted(turns):
            raise ValueError("turns must be sorted, so that each input's are together")
        self._flit = flit
        self._routed = tuple(routed)
        self._channels = channels
        self._input_slots = tuple(input_slots)
        self._output_slots = tuple(output_slots)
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
        tags = [tag for buffer in buffers for tag in buffer.tags]
        available = [self._output(m, number, allocator, buffers) for number in range(len(self.o))]
        # The turns are sorted by input, so the buffers' queues, end to end, are in the order of the turns.
        m.d.comb += [
            Cat(buffer.route for buffer in buffers).eq(self.route),
            Cat(buffer.take for buffer in buffers).eq(allocator.take),
            allocator.waiting.eq(Cat(buffer.waiting for buffer in buffers)),
            *(birth.eq(tag.birth) for birth, tag in zip(allocator.births, tags, strict=True)),
            allocator.has_credit.eq(Cat(available[turn.output][turn.next_channel] for turn in self._turns)),
            self.overflow.eq(Cat(buffer.overflow for buffer in buffers)),
            self.idle.eq(Cat(buffer.idle for buffer in buffers).all()),
        ]
        return m

    def _input(self, m: Module, number: int) -> InputBuffer:
        queues = [QueueSpec(turn.channel, turn.read_port) for turn in self._turns if turn.input == number]
        buffer = InputBuffer(
            self._flit,
            routed=self._routed,
            channels=self._channels,
            slots=self._input_slots[number],
            queues=queues,
        )
        m.submodules[f"input_{number}"] = shared(buffer)
        wiring.connect(m, wiring.flipped(self.i[number]), buffer.i)
        return buffer

    def _output(self, m: Module, number: int, allocator: Allocator, buffers: list[InputBuffer]) -> Signal:
        """One column of the crossbar, and its credit counters. Returns which channels have a credit."""
        link = self.o[number]
        credits = Credits(channels=self._channels, slots=self._output_slots[number])
        m.submodules[f"credits_{number}"] = shared(credits)
        wiring.connect(m, wiring.flipped(link.credit), credits.returned)

        indices = [index for index, turn in enumerate(self._turns) if turn.output == number]
        offers_by_port: dict[tuple[int, int], list[Value]] = defaultdict(list)
        takes_by_channel: list[list[Value]] = [[] for _ in range(self._channels)]
        for index in indices:
            turn = self._turns[index]
            offer = allocator.leads[index] & allocator.channel_chosen[index]
            offers_by_port[turn.input, turn.read_port].append(offer)
            takes_by_channel[turn.next_channel].append(allocator.take[index])

        # An offer that is refused leaves `valid` low, so the offers can set the crossbar.
        bodies = [buffers[source].bodies[read_port] for source, read_port in offers_by_port]
        body = _select(
            m, f"body_column_{number}", [Cat(each).any() for each in offers_by_port.values()], bodies
        )

        parts = FlitParts.of(self._flit, self._routed)
        flit = link.flit.payload
        m.d.comb += [
            credits.spend.eq(Cat(Cat(takes).any() for takes in takes_by_channel)),
            link.flit.valid.eq(credits.spend.any()),
            Cat(fields_of(flit, parts.tag), flit.channel).eq(self._tag(m, number, allocator, buffers)),
            fields_of(flit, parts.body).eq(body),
            self.stalled[number].eq(
                Cat(allocator.waiting[index] for index in indices).any() & ~link.flit.valid
            ),
        ]
        return credits.available

    def _tag(self, m: Module, output: int, allocator: Allocator, buffers: list[InputBuffer]) -> Signal:
        """The tag of the flit that an output is offered, and above that its channel.

        Each channel's leading tag is selected while the output is still choosing among its channels.
        """
        tags = [tag.as_value() for buffer in buffers for tag in buffer.tags]
        by_channel: dict[int, list[int]] = defaultdict(list)
        for index, turn in enumerate(self._turns):
            if turn.output == output:
                by_channel[turn.next_channel].append(index)
        leading = []
        for channel, indices in by_channel.items():
            leads = [allocator.leads[index] for index in indices]
            tag = _select(m, f"tag_{output}_{channel}", leads, [tags[index] for index in indices])
            leading.append(Cat(tag, Const(channel, range(self._channels))))
        chosen = [allocator.channel_chosen[indices[0]] for indices in by_channel.values()]
        return _select(m, f"tag_column_{output}", chosen, leading)
