"""Decodes a client's command into a transfer, and finds the faults that can be seen before it acts."""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..faults import Cause
from ..noc_ports import ATOMICS, COMMAND, NOC_ADDRESS, PLACE_BITS, SEMAPHORE_BYTES, SEMAPHORE_WAITS, Op
from ..torus.packet import L1_ADDRESS_BITS, Kind
from ..torus.routing import POSITION_PORTS
from .packetiser import CHUNK_OFFSET_BITS
from .tracker import TRANSFER

WORD_OFFSET_BITS = exact_log2(SEMAPHORE_BYTES)
PACKET_KINDS = {op: Kind[op.name] for op in (Op.READ, Op.WRITE, *ATOMICS)}
"""The ops that become transfers, and the kind of each one's packets."""
SEMAPHORE_OPS = (Op.SEMAPHORE_SET, *SEMAPHORE_WAITS)

DECODED = data.StructLayout(
    {
        "op": Op,
        "noc": 1,
        "transfer": TRANSFER,  # A semaphore op uses its `local` and `operands` too.
        "empty": 1,  # There is nothing to send: no bytes, or no receiver.
        "cause": Cause,
        "address": NOC_ADDRESS.size,  # The one that `cause` blames, or else the command's main one.
    }
)


def is_one_of(op: ValueLike, *choices: Op) -> Value:
    return Value.cast(op).matches(*choices)


class _Flags(NamedTuple):
    """What sort of command it is."""

    is_copy: Signal
    """A READ or a WRITE."""
    is_atomic: Signal
    is_semaphore: Signal
    is_multicast: Signal
    no_receiver: Signal
    """A multicast to its sender alone, without `loopback`."""


class _Span(NamedTuple):
    """A multicast's rectangle, along one axis."""

    places: Signal
    """How many places it covers."""
    covers_here: Signal
    """This node's coordinate is among them."""


class Decoder(wiring.Component):
    """Decodes and checks a command. Combinational.

    If INCONGRUENT is tolerated, a copy's source takes its destination's low bits, and a word loses its own.
    """

    # See `POSITION_PORTS`.
    x: Signal
    y: Signal
    columns: Signal
    rows: Signal

    command: data.View
    """A `COMMAND`."""
    decoded: data.View
    """Its `DECODED` form, with the transfer's `client` left zero."""

    def __init__(self, *, l1_size: int, faults: bool) -> None:
        self._l1_size = l1_size
        self._faults = faults
        super().__init__({**POSITION_PORTS, "command": In(COMMAND), "decoded": Out(DECODED)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        command = self.command
        decoded = self.decoded
        transfer = decoded.transfer
        flags = self._classify(m)
        across = self._span(m, "x", self.x, self.columns)
        down = self._span(m, "y", self.y, self.rows)
        no_bytes = flags.is_copy & (command.length[:L1_ADDRESS_BITS] == 0)
        semaphore_address = Mux(flags.is_semaphore, command.local, 0)
        skips_sender = flags.is_multicast & ~command.loopback
        m.d.comb += [
            decoded.op.eq(command.op),
            decoded.noc.eq(command.noc),
            decoded.empty.eq(flags.no_receiver | no_bytes),
            decoded.address.eq(Mux(flags.is_copy | flags.is_atomic, command.remote, semaphore_address)),
            transfer.remote.eq(command.remote),
            transfer.local.eq(command.local),
            transfer.length.eq(Mux(flags.is_copy, command.length, SEMAPHORE_BYTES)),
            transfer.operands.eq(Cat(command.value, command.compare)),
            transfer.fetch.eq(command.fetch & flags.is_atomic),
            transfer.multicast.eq(flags.is_multicast),
            transfer.skip_source.eq(skips_sender & across.covers_here & down.covers_here),
            transfer.width.eq(Mux(flags.is_multicast, across.places, 1)),
            transfer.height.eq(Mux(flags.is_multicast, down.places, 1)),
            transfer.num_dests.eq(command.num_dests),
            transfer.linked.eq(command.linked),
        ]
        for op, kind in PACKET_KINDS.items():
            with m.If(command.op == op):
                m.d.comb += transfer.kind.eq(kind)

        # These change only an incongruent command. For a WRITE, the packetiser ignores `local`'s low bits.
        with m.If(command.op == Op.READ):
            m.d.comb += transfer.remote.address[:CHUNK_OFFSET_BITS].eq(command.local)
        with m.If(flags.is_atomic):
            m.d.comb += transfer.remote.address[:WORD_OFFSET_BITS].eq(0)
        if self._faults:
            self._check(m, flags)
        return m

    def _classify(self, m: Module) -> _Flags:
        command = self.command
        remote = NOC_ADDRESS(command.remote)
        is_copy = Signal()
        is_atomic = Signal()
        is_semaphore = Signal()
        is_multicast = Signal()
        no_receiver = Signal()
        only_here = Cat(
            remote.start_x == self.x, remote.x == self.x, remote.start_y == self.y, remote.y == self.y
        ).all()
        m.d.comb += [
            is_copy.eq(is_one_of(command.op, Op.READ, Op.WRITE)),
            is_atomic.eq(is_one_of(command.op, *ATOMICS)),
            is_semaphore.eq(is_one_of(command.op, *SEMAPHORE_OPS)),
            is_multicast.eq(command.multicast & (is_copy | is_atomic)),
            no_receiver.eq(is_multicast & ~command.loopback & only_here),
        ]
        return _Flags(is_copy, is_atomic, is_semaphore, is_multicast, no_receiver)

    def _span(self, m: Module, axis: str, here: Signal, size: Signal) -> _Span:
        remote = NOC_ADDRESS(self.command.remote)
        start = remote[f"start_{axis}"]
        end = remote[axis]
        low = Signal(PLACE_BITS, name=f"{axis}_low")
        high = Signal(PLACE_BITS, name=f"{axis}_high")
        places = Signal(PLACE_BITS + 1, name=f"{axis}_places")
        covers_here = Signal(name=f"{axis}_covers_here")
        unwrapped = low <= high
        from_low = low <= here
        up_to_high = here <= high
        m.d.comb += [
            # NoC 1 travels towards lower coordinates, so its corners are swapped.
            low.eq(Mux(self.command.noc, end, start)),
            high.eq(Mux(self.command.noc, start, end)),
            places.eq(Mux(unwrapped, high - low + 1, high - low + 1 + size)),
            covers_here.eq(Mux(unwrapped, from_low & up_to_high, from_low | up_to_high)),
        ]
        return _Span(places, covers_here)

    def _check(self, m: Module, flags: _Flags) -> None:
        """Gives `cause` the first fault that applies."""
        command = self.command
        remote = NOC_ADDRESS(command.remote)
        local = command.local[:L1_ADDRESS_BITS]
        length = command.length[:L1_ADDRESS_BITS]

        unknown_op = command.op.as_value() >= len(Op)
        returns_data = (command.op == Op.READ) | flags.is_atomic & command.fetch

        start_outside = (remote.start_x >= self.columns) | (remote.start_y >= self.rows)
        bad_start = Mux(flags.is_multicast, start_outside, Cat(remote.start_x, remote.start_y).any())
        end_outside = (remote.x >= self.columns) | (remote.y >= self.rows)
        no_node = end_outside | bad_start | remote.reserved.any()

        copy_past_l1 = command.length[L1_ADDRESS_BITS:].any() | (local + length > self._l1_size)
        past_l1 = Mux(flags.is_semaphore, local >= self._l1_size, copy_past_l1)
        bad_local = command.local[L1_ADDRESS_BITS:].any() | past_l1

        # The far node checks each flit, but would take those that had wrapped round to address 0.
        carries_out = remote.address[:L1_ADDRESS_BITS] + length > 1 << L1_ADDRESS_BITS
        remote_wraps = remote.address[L1_ADDRESS_BITS:].all() & carries_out

        incongruent = (
            flags.is_copy & (command.local ^ remote.address)[:CHUNK_OFFSET_BITS].any()
            | flags.is_atomic & remote.address[:WORD_OFFSET_BITS].any()
            | flags.is_semaphore & command.local[:WORD_OFFSET_BITS].any()
        )

        cause = self.decoded.cause
        with m.If(unknown_op | flags.is_multicast & returns_data):
            m.d.comb += cause.eq(Cause.ILLEGAL_COMMAND)
        with m.Elif((flags.is_copy | flags.is_atomic) & no_node):
            m.d.comb += cause.eq(Cause.NO_SUCH_NODE)
        with m.Elif((flags.is_copy | flags.is_semaphore) & bad_local):
            m.d.comb += [cause.eq(Cause.NO_SUCH_ADDRESS), self.decoded.address.eq(command.local)]
        with m.Elif(flags.is_copy & remote_wraps):
            m.d.comb += cause.eq(Cause.NO_SUCH_ADDRESS)
        # Such a multicast is never sent, so the tracker cannot count its receivers.
        with m.Elif(flags.no_receiver & command.num_dests.any()):
            m.d.comb += cause.eq(Cause.MULTICAST_COUNT)
        with m.Elif(incongruent):
            m.d.comb += cause.eq(Cause.INCONGRUENT)
