"""Switch allocation: decides which waiting flit each output of a switch sends."""

from collections.abc import Sequence

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ..link.flit import TIME_BITS
from ..link.slots import first_in_order
from ..topology import Turn
from .arbiter import Oldest, RotatingOrder, order_layout, rows


class OutputStage(wiring.Component):
    """Chooses the turn to which an output offers itself. Combinational.

    `contenders` gives the number of turns into each of the output's virtual channels. The choices within
    the channels, and the choice among them, are made in parallel.
    """

    waiting: list[Signal]
    """For each channel, a bit for each of its contenders that has a flit."""
    orders: list[data.View]
    """For each channel, the `order_layout` of its contenders."""
    has_credit: Signal
    """A bit for each channel."""
    channel_order: data.View
    """The `order_layout` of the channels."""
    leaders: list[Signal]
    """As `waiting`, with only the first of each channel's contenders."""
    chosen: Signal
    """One-hot or zero: the channel whose leader gets the offer."""

    def __init__(self, contenders: Sequence[int]) -> None:
        # A channel with fewer contenders than the most leaves its upper bits unused.
        self._contenders = tuple(contenders)
        channels = len(contenders)
        most = max(contenders)
        super().__init__(
            {
                "waiting": In(most).array(channels),
                "orders": In(order_layout(most)).array(channels),
                "has_credit": In(channels),
                "channel_order": In(order_layout(channels)),
                "leaders": Out(most).array(channels),
                "chosen": Out(channels),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        waiting = [bits[:count] for bits, count in zip(self.waiting, self._contenders, strict=True)]
        eligible = Signal.like(self.has_credit, name="eligible")
        m.d.comb += [
            eligible.eq(Cat(bits.any() for bits in waiting) & self.has_credit),
            self.chosen.eq(first_in_order(eligible, rows(self.channel_order))),
        ]
        for channel, bits in enumerate(waiting):
            m.d.comb += self.leaders[channel].eq(
                first_in_order(bits, rows(self.orders[channel])[: len(bits)])
            )
        return m


class InputStage(wiring.Component):
    """Chooses the offer that a read port accepts. Combinational.

    `outputs` numbers the output of each of the read port's turns, from 0.
    """

    offers: Signal
    """A bit for each turn, and at most one for an output."""
    order: data.View
    """The `order_layout` of the outputs."""
    take: Signal
    """At most one of `offers`."""

    def __init__(self, outputs: Sequence[int]) -> None:
        self._outputs = tuple(outputs)
        order = order_layout(1 + max(outputs))
        super().__init__({"offers": In(len(outputs)), "order": In(order), "take": Out(len(outputs))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ahead = rows(self.order)
        ahead_of_turn = [Cat(ahead[own][other] for other in self._outputs) for own in self._outputs]
        m.d.comb += self.take.eq(first_in_order(self.offers, ahead_of_turn))
        return m


class Allocator(wiring.Component):
    """A separable, output-first switch allocator. It grants at most one turn an output, and one a read port.

    First each output picks a virtual channel that has a flit and a credit, round-robin, and offers itself
    to the input whose flit in that channel was oldest in the cycle before. Then each read port accepts one
    of its offers, round-robin. There is one iteration, within the cycle. As in iSLIP, an output's priority
    moves on only when its offer is accepted.

    Every port has an element for each of `turns`.
    """

    waiting: Signal
    """The turn's queue has a flit."""
    births: list[Signal]
    """The birth of the flit at its head."""
    has_credit: Signal
    """The turn's output has a credit in its `next_channel`."""
    leads: Signal
    """The turn is first among those into its output's channel."""
    channel_chosen: Signal
    """Its output has chosen that channel. It then sends the leading turn's flit, or else nothing."""
    take: Signal
    """The grants: the head of the turn's queue crosses the switch in this cycle."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = tuple(turns)
        count = len(turns)
        super().__init__(
            {
                "waiting": In(count),
                "births": In(TIME_BITS).array(count),
                "has_credit": In(count),
                "leads": Out(count),
                "channel_chosen": Out(count),
                "take": Out(count),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        offers = {turn: Signal(name=f"offer_{_label(turn)}") for turn in self._turns}
        takes = {turn: Signal(name=f"take_{_label(turn)}") for turn in self._turns}
        for output in sorted({turn.output for turn in self._turns}):
            self._output_stage(m, output, takes)
        for source, read_port in sorted({(turn.input, turn.read_port) for turn in self._turns}):
            self._input_stage(m, source, read_port, offers, takes)
        m.d.comb += [
            Cat(offers.values()).eq(self.leads & self.channel_chosen),
            self.take.eq(Cat(takes.values())),
        ]
        return m

    def _output_stage(self, m: Module, output: int, takes: dict[Turn, Signal]) -> None:
        """Offers an output to one of the turns that lead to it."""
        turns = [turn for turn in self._turns if turn.output == output]
        channels = sorted({turn.next_channel for turn in turns})
        groups = [[turn for turn in turns if turn.next_channel == channel] for channel in channels]
        stage = OutputStage([len(contenders) for contenders in groups])
        m.submodules[f"output_{output}"] = shared(stage)
        for number, contenders in enumerate(groups):
            indices = [self._turns.index(turn) for turn in contenders]
            m.d.comb += [
                stage.waiting[number].eq(Cat(self.waiting[index] for index in indices)),
                # The contenders share one credit counter, so the first speaks for all.
                stage.has_credit[number].eq(self.has_credit[indices[0]]),
                Cat(self.leads[index] for index in indices).eq(stage.leaders[number]),
                *(self.channel_chosen[index].eq(stage.chosen[number]) for index in indices),
            ]
            served = Cat(takes[turn] for turn in contenders)
            name = f"output_{output}_channel_{channels[number]}"
            order = self._age_order(m, name, indices, stage.leaders[number], served)
            m.d.comb += [stage.orders[number][row].eq(order[row]) for row in range(len(contenders))]

        m.submodules[f"output_{output}_order"] = channel_order = RotatingOrder(len(channels))
        m.d.comb += [
            channel_order.grant.eq(stage.chosen),
            channel_order.used.eq(Cat(takes[turn] for turn in turns).any()),
            stage.channel_order.eq(channel_order.order),
        ]

    def _age_order(self, m: Module, name: str, indices: list[int], leader: Value, served: Value) -> data.View:
        """The priorities among the turns `indices`, which contend for one channel of an output."""
        oldest = Oldest(len(indices))
        m.submodules[f"{name}_ages"] = shared(oldest)
        m.submodules[f"{name}_order"] = order = RotatingOrder(len(indices))
        m.d.comb += [
            birth.eq(self.births[index]) for birth, index in zip(oldest.births, indices, strict=True)
        ]
        m.d.comb += [
            oldest.requests.eq(Cat(self.waiting[index] for index in indices)),
            order.favoured.eq(oldest.oldest),
            order.grant.eq(leader),
            order.used.eq(served.any()),
        ]
        return order.order

    def _input_stage(
        self, m: Module, source: int, read_port: int, offers: dict[Turn, Signal], takes: dict[Turn, Signal]
    ) -> None:
        """Accepts one of the offers to a read port of the input `source`."""
        turns = [turn for turn in self._turns if turn.input == source and turn.read_port == read_port]
        outputs = sorted({turn.output for turn in turns})
        if len(outputs) == 1:
            m.d.comb += [takes[turn].eq(offers[turn]) for turn in turns]
            return
        name = f"input_{source}_read_{read_port}"
        stage = InputStage([outputs.index(turn.output) for turn in turns])
        m.submodules[name] = shared(stage)
        m.submodules[f"{name}_order"] = order = RotatingOrder(len(outputs))
        served = [Cat(takes[turn] for turn in turns if turn.output == output).any() for output in outputs]
        m.d.comb += [
            stage.offers.eq(Cat(offers[turn] for turn in turns)),
            stage.order.eq(order.order),
            Cat(takes[turn] for turn in turns).eq(stage.take),
            order.grant.eq(Cat(served)),
            order.used.eq(1),
        ]


def _label(turn: Turn) -> str:
    """A turn, as it appears in the names of signals."""
    return f"{turn.input}_{turn.channel}_{turn.output}_{turn.next_channel}"
