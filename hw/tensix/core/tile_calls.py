"""The calls on the tile engine."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream
from amaranth.lib.wiring import Out

from ...config import L1_SIZES
from ..faults import Cause
from ..isa import Group
from ..math.ports import CallInterface, call_signature
from ..tile_commands import decode_placement
from ..tiles import THRESHOLD_SHIFT, TILE
from ..torus.packet import L1_ADDRESS_BITS
from .calls import Service, is_call


class TileCalls(Service):
    """Queues a tile for an unpacker or the packer. It takes two cycles, and sleeps while the queue is full.

    The first cycle checks that the tile is aligned and lies in L1. L1 would refuse it only later, and this
    way the fault has its own call's `pc`. If that fault is tolerated, the tile is still queued. A tile whose
    rows have a stride takes one more cycle, to find its last row.
    """

    commands: list[stream.Interface]
    """Of `command`: one for each of `functions`, in their order."""

    def __init__(
        self, group: Group, functions: tuple[int, ...], command: data.StructLayout, *, l1_size: int
    ) -> None:
        self._group = group
        self._functions = functions
        self._l1_size = l1_size
        super().__init__({"commands": Out(stream.Signature(command)).array(len(functions))})

    def serves(self, call: data.View) -> Value:
        return is_call(call, self._group, *self._functions)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call = self.call
        layout = self.commands[0].payload.shape()["options"].shape
        options = layout(call.b[: layout.size])
        placement = decode_placement(m, options)
        geometry = placement.o
        measured = Signal()
        checked = Signal()
        bad_address = Signal()  # High only in the cycle after a check that fails.
        too_wide = Signal()
        offering = Signal()
        m.d.comb += [
            too_wide.eq(call.a[L1_ADDRESS_BITS:].any()),
            offering.eq(self.active & checked & ~bad_address),
            self.waiting.eq(offering & ~self.done),
            self.idle.eq(checked | ~self.active),
        ]

        # From the tile's first row to its last. It is 0 between calls, and so for a tile in faces.
        last_row = Signal(range(TILE << len(geometry.pitch)))
        misaligned = (call.a & geometry.ignored).any()
        overruns = call.a[:L1_ADDRESS_BITS] + last_row + placement.extent > self._l1_size
        m.d.sync += bad_address.eq(0)
        with m.If(self.done):
            m.d.sync += [measured.eq(0), checked.eq(0), last_row.eq(0)]
        with m.Elif(self.active & geometry.strided & ~measured):
            all_rows = geometry.pitch << geometry.face_shift << geometry.has_lower
            m.d.sync += [measured.eq(1), last_row.eq(all_rows - geometry.pitch)]
        with m.Elif(self.active & ~checked):
            m.d.sync += [checked.eq(1), bad_address.eq(too_wide | misaligned | overruns)]
        with m.If(bad_address):
            m.d.comb += [self.cause.eq(Cause.BAD_TILE_ADDRESS), self.address.eq(call.a)]

        for function, command in zip(self._functions, self.commands, strict=True):
            m.d.comb += [
                command.valid.eq(offering & (call.function == function)),
                # Truncating an address could bring it back into L1, so it becomes one beyond the largest.
                command.payload.address.eq(Mux(too_wide, L1_SIZES[-1], call.a)),
                command.payload.options.eq(options),
            ]
            if "threshold" in command.payload.shape().members:
                m.d.comb += command.payload.threshold.eq(self.held[THRESHOLD_SHIFT:])
            with m.If(command.valid & command.ready):
                m.d.comb += self.done.eq(1)
        return m


class EngineCalls(Service):
    """Passes `group`'s calls that are among `ops`, and vector instructions, to the math block at once."""

    port: CallInterface
    """To the math block's `math` or `drain`."""

    def __init__(self, group: Group, ops: type[enum.Enum]) -> None:
        self._group = group
        self._ops = ops
        super().__init__({"port": Out(call_signature(ops))})

    def serves(self, call: data.View) -> Value:
        ops = (op for op in self._ops if op.name != "VECTOR")
        return is_call(call, self._group, *ops) | is_call(call, Group.VECTOR, 0)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call = self.call
        port = self.port
        m.d.comb += [
            port.valid.eq(self.active),
            Value.cast(port.op).eq(Mux(call.group == Group.VECTOR.value, self._ops["VECTOR"], call.function)),
            port.a.eq(call.a),
            port.b.eq(call.b),
            self.done.eq(self.active & port.ready),
            self.waiting.eq(self.active & ~port.ready),
            self.ends_at_once.eq(is_call(call, Group.VECTOR, 0) & port.room),
        ]
        with m.If(self.done):
            m.d.comb += self.cause.eq(port.cause)
        with m.If(self.cause == Cause.DST_INDEX):
            # TILES names two tiles. If either is out of range, the greater is.
            blames_b = (port.op == self._ops["TILES"]) & (call.b > call.a)
            m.d.comb += self.address.eq(Mux(blames_b, call.b, call.a))
        return m
