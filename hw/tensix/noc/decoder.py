"""Works out what a client's command asks for, and what is wrong with it."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...noc.link.flit import COORDINATE_BITS
from ..faults import Cause
from ..noc_ports import (
    ATOMICS,
    CHUNK_BYTES,
    COMMAND,
    NOC_ADDRESS,
    PLACE_BITS,
    SEMAPHORE_BYTES,
    SEMAPHORE_WAITS,
    Op,
)
from ..torus.packet import L1_ADDRESS_BITS, Kind
from .tracker import TRANSFER

PINS = dict.fromkeys(("x", "y", "columns", "rows"), In(COORDINATE_BITS))
CHUNK_OFFSET_BITS, WORD_OFFSET_BITS = exact_log2(CHUNK_BYTES), exact_log2(SEMAPHORE_BYTES)
KINDS = {op: Kind[op.name] for op in (Op.READ, Op.WRITE, *ATOMICS)}

DECODED = data.StructLayout(
    {"op": Op, "noc": 1, "transfer": TRANSFER, "empty": 1, "cause": Cause, "address": NOC_ADDRESS.size}
)
"""An `empty` command has nothing to do. `address` is the one that `cause` blames, or else its main one."""


def among(op: data.View | Value, *ops: Op) -> Value:
    return Value.cast(op).matches(*ops)


class Decoder(wiring.Component):
    """Combinational. An incongruent source takes its destination's low bits, and a word loses its own."""

    x: Signal
    y: Signal
    columns: Signal
    rows: Signal
    command: data.View
    decoded: data.View

    def __init__(self, *, l1_size: int, faults: bool) -> None:
        self._l1_size, self._faults = l1_size, faults
        super().__init__({**PINS, "command": In(COMMAND), "decoded": Out(DECODED)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        command, decoded, transfer = self.command, self.decoded, self.decoded.transfer
        copies, atomic, semaphore, multicast, alone = (
            Signal(name=name) for name in ("copies", "atomic", "semaphore", "multicast", "alone")
        )
        width, in_columns = self._span(m, "x", self.columns)
        height, in_rows = self._span(m, "y", self.rows)
        remote = NOC_ADDRESS(command.remote)
        corners = Cat(
            remote.start_x == self.x, remote.x == self.x, remote.start_y == self.y, remote.y == self.y
        )
        m.d.comb += [
            copies.eq(among(command.op, Op.READ, Op.WRITE)),
            atomic.eq(among(command.op, *ATOMICS)),
            semaphore.eq(among(command.op, Op.SEMAPHORE_SET, *SEMAPHORE_WAITS)),
            multicast.eq(command.multicast & (copies | atomic)),
            alone.eq(multicast & ~command.loopback & corners.all()),
            decoded.op.eq(command.op),
            decoded.noc.eq(command.noc),
            decoded.empty.eq(alone | copies & (command.length[:L1_ADDRESS_BITS] == 0)),
            decoded.address.eq(Mux(copies | atomic, command.remote, Mux(semaphore, command.local, 0))),
            transfer.remote.eq(command.remote),
            transfer.local.eq(command.local),
            transfer.length.eq(Mux(copies, command.length, SEMAPHORE_BYTES)),
            transfer.operands.eq(Cat(command.value, command.compare)),
            transfer.fetch.eq(command.fetch & atomic),
            transfer.multicast.eq(multicast),
            transfer.skip_source.eq(multicast & ~command.loopback & in_columns & in_rows),
            transfer.width.eq(Mux(multicast, width, 1)),
            transfer.height.eq(Mux(multicast, height, 1)),
            transfer.num_dests.eq(command.num_dests),
        ]
        for op, kind in KINDS.items():
            with m.If(command.op == op):
                m.d.comb += transfer.kind.eq(kind)
        with m.If(command.op == Op.READ):
            m.d.comb += transfer.remote.address[:CHUNK_OFFSET_BITS].eq(command.local)
        with m.If(atomic):
            m.d.comb += transfer.remote.address[:WORD_OFFSET_BITS].eq(0)
        if self._faults:
            self._check(m, copies, atomic, semaphore, multicast, alone)
        return m

    def _span(self, m: Module, axis: str, size: Signal) -> tuple[Signal, Signal]:
        """How many places a multicast covers on one ring, and whether this node's is among them."""
        remote, here = NOC_ADDRESS(self.command.remote), getattr(self, axis)
        start, end = remote[f"start_{axis}"], remote[axis]
        low, high = (Signal(PLACE_BITS, name=f"{axis}_{name}") for name in ("low", "high"))
        places, covered = Signal(PLACE_BITS + 1, name=f"{axis}_places"), Signal(name=f"{axis}_covered")
        m.d.comb += [
            low.eq(Mux(self.command.noc, end, start)),
            high.eq(Mux(self.command.noc, start, end)),
            places.eq(Mux(low <= high, high - low + 1, high - low + 1 + size)),
            covered.eq(Mux(low <= high, (low <= here) & (here <= high), (low <= here) | (here <= high))),
        ]
        return places, covered

    def _check(
        self, m: Module, copies: Signal, atomic: Signal, semaphore: Signal, multicast: Signal, alone: Signal
    ) -> None:
        command, cause, remote = self.command, self.decoded.cause, NOC_ADDRESS(self.command.remote)
        local, length = command.local[:L1_ADDRESS_BITS], command.length[:L1_ADDRESS_BITS]
        start = Cat(remote.start_x, remote.start_y)
        bad_start = Mux(
            multicast, (remote.start_x >= self.columns) | (remote.start_y >= self.rows), start.any()
        )
        no_node = (remote.x >= self.columns) | (remote.y >= self.rows) | bad_start | remote.reserved.any()
        past_l1 = Mux(
            semaphore,
            local >= self._l1_size,
            command.length[L1_ADDRESS_BITS:].any() | (local + length > self._l1_size),
        )
        # The far node checks each flit, but would take those that had wrapped round to address 0.
        wraps = remote.address[L1_ADDRESS_BITS:].all() & (
            remote.address[:L1_ADDRESS_BITS] + length > 1 << L1_ADDRESS_BITS
        )
        incongruent = (
            copies & (command.local ^ remote.address)[:CHUNK_OFFSET_BITS].any()
            | atomic & remote.address[:WORD_OFFSET_BITS].any()
            | semaphore & command.local[:WORD_OFFSET_BITS].any()
        )
        unknown = command.op.as_value() >= len(Op)
        with m.If(unknown | multicast & ((command.op == Op.READ) | atomic & command.fetch)):
            m.d.comb += cause.eq(Cause.ILLEGAL_COMMAND)
        with m.Elif((copies | atomic) & no_node):
            m.d.comb += cause.eq(Cause.NO_SUCH_NODE)
        with m.Elif((copies | semaphore) & (command.local[L1_ADDRESS_BITS:].any() | past_l1)):
            m.d.comb += [cause.eq(Cause.NO_SUCH_ADDRESS), self.decoded.address.eq(command.local)]
        with m.Elif(copies & wraps):
            m.d.comb += cause.eq(Cause.NO_SUCH_ADDRESS)
        with m.Elif(alone & command.num_dests.any()):
            m.d.comb += cause.eq(Cause.MULTICAST_COUNT)
        with m.Elif(incongruent):
            m.d.comb += cause.eq(Cause.INCONGRUENT)
