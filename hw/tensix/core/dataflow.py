"""The calls on the circular buffers and the NoCs."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from .. import noc_ports
from ..circular_buffer.ports import COMMAND, PAGE_BITS, RESPONSE, Op
from ..faults import REPORT, Cause
from ..isa import NOC_FUNCTION, Group, Processor
from .calls import Service, is_call

NOC_FAULT_LATENCY = 2
"""Cycles from a command's handshake until the NoC shows its fault, even if the command then sleeps."""

_WAITS_FOR_TILES = {Processor.UNPACK: [Op.POP], Processor.PACK: [Op.PUSH]}
"""These hand pages to another processor, so the tile engine must first have finished with them."""


class _CommandService(Service):
    """A service that sends a block one command for each call, and is done with its response."""

    def _transact(
        self, m: Module, command: stream.Interface, response: stream.Interface, *, allowed: Value
    ) -> Signal:
        """Sends the command when `allowed`. Returns whether it has gone, and awaits its response."""
        outstanding = Signal()
        m.d.comb += [
            command.valid.eq(self.active & ~outstanding & allowed),
            response.ready.eq(1),
            self.done.eq(response.valid),
        ]
        m.d.sync += outstanding.eq((command.valid & command.ready) | (outstanding & ~response.valid))
        return outstanding


class BufferCalls(_CommandService):
    """The BUFFER calls. One whose operands would not fit in a command is answered here."""

    command: stream.Interface
    """Of `COMMAND`, to the circular buffers."""
    response: stream.Interface
    """Of `RESPONSE`."""
    asleep: Signal
    """The circular buffers hold the command until there are pages, or room for them."""
    tiles_busy: Signal
    """The processor's tiles have yet to be read or written. UNPACK's POP and PACK's PUSH sleep meanwhile."""

    def __init__(self, processor: Processor) -> None:
        self._waits_for_tiles = _WAITS_FOR_TILES.get(processor, [])
        super().__init__(
            {
                "command": Out(stream.Signature(COMMAND)),
                "response": In(stream.Signature(RESPONSE)),
                "asleep": In(1),
                "tiles_busy": In(1),
            }
        )

    def serves(self, call: data.View) -> Value:
        return is_call(call, Group.BUFFER, *Op)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call = self.call
        command = self.command.payload
        response = self.response.payload
        op = call.function[: len(Value.cast(command.op))]
        is_pointer = Signal()
        is_assignment = Signal()
        is_query = Signal()
        is_blocking = Signal()
        no_such_buffer = Signal()
        too_wide = Signal()
        waits_for_tiles = Signal()
        m.d.comb += [
            Value.cast(command.op).eq(op),
            command.buffer.eq(call.a),
            command.pages.eq(call.b),
            command.address.eq(call.b),
            is_pointer.eq(op.matches(Op.WRITE_POINTER, Op.READ_POINTER)),
            is_assignment.eq(op.matches(Op.SET_WRITE_POINTER, Op.SET_READ_POINTER)),
            is_query.eq(op.matches(Op.RESERVABLE, Op.AVAILABLE)),
            is_blocking.eq(op.matches(Op.RESERVE, Op.WAIT)),
            no_such_buffer.eq(call.a[len(command.buffer) :].any()),
            too_wide.eq(
                Mux(is_assignment, call.b[len(command.address) :], call.b[PAGE_BITS:]).any() & ~is_pointer
            ),
            waits_for_tiles.eq(op.matches(*self._waits_for_tiles) & self.tiles_busy),
            self.waiting.eq((self.active & waits_for_tiles) | self.asleep),
        ]
        may_send = ~no_such_buffer & ~too_wide & ~waits_for_tiles
        outstanding = self._transact(m, self.command, self.response, allowed=may_send)

        # A command's cause shows as it is answered, or as it falls asleep.
        was_asleep = Signal()
        m.d.sync += was_asleep.eq(self.asleep)
        m.d.comb += self.idle.eq(Mux(outstanding, self.asleep & was_asleep, ~self.command.valid))
        fault_due = (self.response.valid | self.asleep) & ~was_asleep
        # A sleeping command can fault a second time, if a setup takes its buffer away.
        buffer_removed = self.response.valid & (response.cause == Cause.NO_SUCH_BUFFER)
        with m.If(fault_due | buffer_removed):
            m.d.comb += self.cause.eq(response.cause)
        with m.If(self.response.valid & (response.cause == Cause.NONE)):
            m.d.comb += self.result.eq(Mux(is_pointer, response.address, is_query & response.enough))
        with m.If(self.active & (no_such_buffer | too_wide)):
            # No buffer has that many pages, nor L1 that address. To a query it is no fault: the answer is 0.
            pages_cause = Mux(is_query, Cause.NONE, Mux(is_blocking, Cause.NEVER_MET, Cause.PAST_END))
            m.d.comb += [
                self.done.eq(1),
                self.cause.eq(Mux(no_such_buffer, Cause.NO_SUCH_BUFFER, pages_cause)),
            ]
        with m.If(self.cause != Cause.NONE):
            m.d.comb += [
                self.buffer.eq(call.a),
                self.address.eq(Mux(self.cause == Cause.NO_SUCH_BUFFER, call.a, call.b)),
            ]
        return m


class NocCalls(_CommandService):
    """The NOC_0 and NOC_1 calls.

    It also watches the NoC's reports, and claims those about the call in hand, so that they carry that
    call's `pc`. The core reports the others as late.
    """

    client: noc_ports.NocClientInterface
    """To the NoC."""
    dests: Signal
    """The processor's last DESTS."""
    linked: Signal
    """That DESTS links its multicasts."""
    stall: Signal
    """No command may be sent in this cycle."""
    fault: data.View
    """The NoC's `REPORT` of a fault in this cycle, for any client."""
    warning: data.View
    """The same for a warning."""
    owns_fault: Signal
    """`fault` is about the call in hand, and is reported as its `cause`."""
    owns_warning: Signal
    """The same for `warning`."""
    last_transfer_pc: Signal
    """That of the latest read, write or atomic, which a late incident is given."""

    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        super().__init__(
            {
                "client": Out(noc_ports.CLIENT),
                "dests": In(noc_ports.DESTS_BITS),
                "linked": In(1),
                "stall": In(1),
                "fault": In(REPORT),
                "warning": In(REPORT),
                "owns_fault": Out(1),
                "owns_warning": Out(1),
                "last_transfer_pc": Out(32),
            }
        )

    def serves(self, call: data.View) -> Value:
        op_exists = Value.cast(NOC_FUNCTION(call.function).op) < len(noc_ports.Op)
        return call.group.matches(Group.NOC_0.value, Group.NOC_1.value) & op_exists

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call = self.call
        function = NOC_FUNCTION(call.function)
        command = self.client.command
        response = self.client.response
        # An op ignores the fields that it does not use, so each register can drive two.
        m.d.comb += [
            command.payload.local.eq(call.a),
            command.payload.compare.eq(call.a),
            command.payload.length.eq(call.b),
            command.payload.value.eq(call.b),
            *(command.payload[name].eq(function[name]) for name in NOC_FUNCTION.members),
            command.payload.noc.eq(call.group[0]),  # The bit in which NOC_0 and NOC_1 differ.
            command.payload.remote.eq(self.held),
            command.payload.num_dests.eq(self.dests),
            command.payload.linked.eq(self.linked),
        ]
        self._transact(m, command, response, allowed=~self.stall)
        sent_history = Signal(NOC_FAULT_LATENCY)
        m.d.sync += sent_history.eq(Cat(command.valid & command.ready, sent_history[:-1]))
        m.d.comb += [
            self.idle.eq(~command.valid & ~sent_history.any()),
            self.waiting.eq(self.client.wait.blocked),
            self.result.eq(Mux(response.valid, response.payload.value, 0)),
        ]

        transfer_ops = (noc_ports.Op.READ, noc_ports.Op.WRITE, *noc_ports.ATOMICS)
        is_transfer = Value.cast(function.op).matches(*transfer_ops)
        with m.If(command.valid & is_transfer):
            m.d.sync += self.last_transfer_pc.eq(call.pc)
        self._claim_reports(m, sent_history[-1], is_transfer)
        return m

    def _claim_reports(self, m: Module, fault_due: Value, is_transfer: Value) -> None:
        """Drives `cause`, for a refusal in the response or for a warning about this command."""
        response = self.client.response
        refusal = response.payload.cause
        fault = self.fault
        warning = self.warning
        # A warning is not in the response, so it is known by its cycle, its client and its address.
        warns_this_client = fault_due & (warning.cause != Cause.NONE) & (warning.client == self._processor)
        address_matches = (warning.address == self.call.a) | (is_transfer & (warning.address == self.held))
        with m.If(response.valid & (refusal != Cause.NONE)):
            m.d.comb += [
                self.owns_fault.eq((fault.client == self._processor) & (fault.cause == refusal)),
                self.cause.eq(refusal),
                self.address.eq(Mux(self.owns_fault, fault.address, self.held)),
            ]
        with m.Elif(warns_this_client & address_matches):
            m.d.comb += [
                self.owns_warning.eq(1),
                self.cause.eq(warning.cause),
                self.address.eq(warning.address),
            ]
