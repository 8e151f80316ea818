"""What the circular buffers keep for one client: its command, its private pointers, and its response."""

from typing import Protocol

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...common.shared import shared
from ...common.sram.bank import Bank
from ...config import CircularBufferConfig
from ..faults import BUFFER_BITS, Cause
from .ports import COMMAND, PAGE_BITS, RESPONSE, WAIT, Need, at_front
from .table import address_bits, buffer_init_signature, buffer_rows


def result_layout(config: CircularBufferConfig) -> data.StructLayout:
    """What the pipeline's last stage tells all the clients."""
    return data.StructLayout(
        {
            "buffer": BUFFER_BITS,
            "moves": 1,  # A push or a pop takes effect. This comes late, after the checks.
            "held": PAGE_BITS,  # The pages that the buffer holds if it does.
            "free": PAGE_BITS,  # And those that it then has room for.
            # The rest is for the command's own client.
            "response": RESPONSE,  # Its `pages` and `enough` are as they were before any move.
            "sleeps": 1,
            "sets_pointer": 1,
            "pointer": address_bits(config),
        }
    )


class PipelinePort(Interface, Protocol):
    """A client's place in the shared pipeline."""

    request: stream.Interface
    """Of `COMMAND`. `ready` is the arbiter's grant."""
    pointer: Signal
    """In the cycle after the grant: the client's pointer at that command's side of its buffer."""
    finishing: Signal
    """In the cycle after that: the pipeline's `result` is this client's."""


def pipeline_port_signature(config: CircularBufferConfig) -> wiring.Signature:
    """A `PipelinePort`, as the client sees it."""
    request = stream.Signature(COMMAND)
    return wiring.Signature(
        {"request": Out(request), "pointer": Out(address_bits(config)), "finishing": In(1)}
    )


class Client(wiring.Component):
    """Takes one command at a time to the pipeline, and offers the response.

    A RESERVE or a WAIT that finds too few pages sleeps here. It snoops the other clients' pushes and pops, so
    it takes no further turn in the pipeline. `command` stalls until the response has been taken.
    """

    command: stream.Interface
    """Of `COMMAND`."""
    response: stream.Interface
    """Of `RESPONSE`: one for each command."""
    wait: data.View
    """A `WAIT`: what the client sleeps for."""
    idle: Signal
    """It has no command, or is asleep."""
    pipeline: PipelinePort
    result: data.View
    """The pipeline's `result_layout`, for whichever client."""
    buffer_init: stream.Interface
    """Of `buffer_init_signature`: resets both pointers of a buffer, and ends a sleep on it."""
    aborted: Signal
    """`buffer_init` is ending a sleep."""
    tolerates_abort: Signal
    """That is only a warning."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "command": In(stream.Signature(COMMAND)),
                "response": Out(stream.Signature(RESPONSE)),
                "wait": Out(WAIT),
                "idle": Out(1),
                "pipeline": Out(pipeline_port_signature(config)),
                "result": In(result_layout(config)),
                "buffer_init": In(buffer_init_signature(config)),
                "aborted": Out(1),
                "tolerates_abort": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        command = Signal(COMMAND, name="current", reset_less=True)
        front = Signal(reset_less=True)
        occupied = Signal()
        queued = Signal()  # The command has yet to be granted its turn.
        asleep = Signal()
        request = self.pipeline.request
        accepting = self.command.valid & self.command.ready
        answered = self.response.valid & self.response.ready
        m.d.comb += [
            self.command.ready.eq(~occupied),
            request.valid.eq(accepting | queued),
            request.payload.eq(Mux(occupied, command, self.command.payload)),
            self.idle.eq(~occupied | asleep),
        ]
        m.d.sync += [
            occupied.eq(accepting | (occupied & ~answered)),
            queued.eq(request.valid & ~request.ready),
        ]
        with m.If(accepting):
            m.d.sync += [command.eq(self.command.payload), front.eq(at_front(self.command.payload.op))]

        self._keep_pointers(m, command, front)
        self._respond(m, command, front, asleep)
        with m.If(asleep):
            m.d.comb += [
                self.wait.need.eq(Mux(front, Need.DATA, Need.SPACE)),
                self.wait.buffer.eq(command.buffer),
                self.wait.wanted.eq(command.pages),
                self.wait.present.eq(self.response.payload.pages),
            ]
        return m

    def _keep_pointers(self, m: Module, command: data.View, front: Signal) -> None:
        """A row of the RAM has a buffer's write pointer, and above it the read pointer.

        One port is enough: the client has one command, and nothing is in the pipeline at a `buffer_init`.
        """
        bits = address_bits(self._config)
        ram = Bank(rows=buffer_rows(self._config), width=2 * bits, mask_bits=2, purpose="pointer_ram")
        m.submodules.pointers = shared(ram)
        init = self.buffer_init
        request = self.pipeline.request
        stores = self.pipeline.finishing & self.result.sets_pointer
        m.d.comb += [
            ram.enable.eq(init.valid | stores | request.ready),
            ram.write.eq(init.valid | self.pipeline.finishing),
            ram.row.eq(Mux(init.valid, init.payload.buffer, request.payload.buffer)),
            ram.mask.eq(Mux(init.valid, 0b11, Cat(~front, front))),
            ram.write_data.eq(Mux(init.valid, init.payload.base, self.result.pointer).replicate(2)),
            self.pipeline.pointer.eq(Mux(front, ram.read_data[bits:], ram.read_data[:bits])),
        ]

    def _respond(self, m: Module, command: data.View, front: Signal, asleep: Signal) -> None:
        """The response is a register. While the client sleeps, its `pages` follow the buffer."""
        result = self.result
        init = self.buffer_init
        finishing = self.pipeline.finishing
        always_zero = () if self._config.faults else ("cause", "refused")
        kept = {
            name: Signal(field.width, name=f"kept_{name}", reset_less=True)
            for name, field in RESPONSE
            if name not in always_zero
        }
        m.d.comb += [Value.cast(self.response.payload[name]).eq(register) for name, register in kept.items()]
        present = Signal(PAGE_BITS)  # After a move: held pages at the front, or free ones at the back.
        enough = Signal()
        sees_move = Signal()
        wakes = Signal()
        m.d.comb += [
            present.eq(Mux(front, result.held, result.free)),
            enough.eq(present >= command.pages),
            sees_move.eq(result.moves & (finishing | (asleep & (result.buffer == command.buffer)))),
            self.aborted.eq(asleep & init.valid & (init.payload.buffer == command.buffer)),
            wakes.eq((asleep & sees_move & enough) | self.aborted),
        ]
        stalled = self.response.valid & ~self.response.ready
        m.d.sync += [
            asleep.eq((finishing & result.sleeps) | (asleep & ~wakes)),
            self.response.valid.eq((finishing & ~result.sleeps) | wakes | stalled),
        ]
        with m.If(finishing):
            m.d.sync += [register.eq(result.response[name]) for name, register in kept.items()]
        with m.If(sees_move):
            m.d.sync += [kept["pages"].eq(present), kept["enough"].eq(enough)]
        if self._config.faults:
            with m.If(self.aborted):
                m.d.sync += [
                    kept["cause"].eq(Cause.NO_SUCH_BUFFER),
                    kept["refused"].eq(~self.tolerates_abort),
                ]
