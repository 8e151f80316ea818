"""Proofs of the circular buffers."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from ....hw.common.arbiter import RoundRobin
from ....hw.config import CircularBufferConfig
from ....hw.tensix.circular_buffer.ports import PAGE_BITS, Op
from ....hw.tensix.circular_buffer.top import CircularBuffers
from .harness import Harness

CONFIG = CircularBufferConfig(buffers=1, clients=2, l1_size=2048, transfers=1, faults=False)
PAGES, BASE, PAGE_SIZE = 3, 64, 16


def _one_buffer(m: Module) -> tuple[Any, Signal]:
    """The block, and whether its buffer has been set up."""
    m.submodules.buffers = buffers = CircularBuffers(CONFIG)
    setup, is_set_up = buffers.setup, Signal(name="is_set_up")
    m.d.comb += [setup.valid.eq(~is_set_up), setup.payload.pages.eq(PAGES)]
    m.d.comb += [setup.payload.base.eq(BASE), setup.payload.page_size.eq(PAGE_SIZE)]
    m.d.sync += is_set_up.eq(is_set_up | setup.ready)
    return buffers, is_set_up


class CountersWrap(Harness):
    """The level is all pages pushed less all popped, modulo 2^16, for any counts and in any cycles.

    That is the difference of silicon's two counters, wherever they have wrapped.
    """

    def build(self, m: Module) -> None:
        buffers, is_set_up = _one_buffer(m)
        # The harness acts in the same cycle as the block, so that the invariant is a plain equality.
        m.submodules.turns = turns = RoundRobin(2)
        moved = []
        for number, op in enumerate((Op.PUSH, Op.POP)):
            command, pages = buffers.command[number], Signal(PAGE_BITS, name=f"moved_{number}")
            asks = self.free(f"asks_{number}") & is_set_up & buffers.setup.ready
            m.d.comb += [command.valid.eq(asks), command.payload.op.eq(op)]
            m.d.comb += command.payload.pages.eq(self.free(f"pages_{number}", PAGE_BITS))
            m.d.comb += buffers.response[number].ready.eq(self.free(f"takes_{number}"))
            queued = Signal(name=f"queued_{number}")
            stages = Signal(2, name=f"stages_{number}")
            m.d.comb += turns.requests[number].eq(queued | (command.valid & command.ready))
            m.d.sync += [
                queued.eq(turns.requests[number] & ~turns.grant[number]),
                stages.eq(Cat(turns.grant[number], stages)),
            ]
            with m.If(command.valid & command.ready):
                m.d.sync += pages.eq(command.payload.pages)
            moved.append(Mux(stages[-1], pages, 0))
        level, (pushed, popped) = Signal(PAGE_BITS), moved
        m.d.sync += level.eq(level + pushed - popped)

        self.claim("level", buffers.levels[0] == level)
        self.cover("wraps_up", level + pushed - popped >= 2**PAGE_BITS)
        self.cover("wraps_down", level + pushed < popped)
        self.cover("both_at_once", turns.requests.all())


class PointersWrap(Harness):
    """A producer and a consumer that wait for each other go round three pages in order, and never pass."""

    def build(self, m: Module) -> None:
        buffers, is_set_up = _one_buffer(m)
        pushed = self._client(m, buffers, 0, (Op.RESERVE, Op.PUSH), is_set_up)
        popped = self._client(m, buffers, 1, (Op.WAIT, Op.POP), is_set_up)
        held = Signal(range(-1, PAGES + 2))
        m.d.sync += held.eq(held + pushed - popped)
        self.claim("never_overtake", (held >= 0) & (held <= PAGES))
        self.cover("full", held == PAGES)

    def _client(self, m: Module, buffers: Any, number: int, ops: tuple[Op, Op], is_set_up: Signal) -> Value:
        """Waits for a page and then moves it, at any pace. Gives whether it moves one now."""
        command, response = buffers.command[number], buffers.response[number]
        page = Signal(range(PAGES), name=f"page_{number}")
        busy, moving = Signal(name=f"busy_{number}"), Signal(name=f"moving_{number}")
        m.d.comb += [
            command.valid.eq(self.free(f"asks_{number}") & is_set_up & ~busy),
            command.payload.op.eq(Mux(moving, ops[1], ops[0])),
            command.payload.pages.eq(1),
            response.ready.eq(self.free(f"takes_{number}")),
        ]
        with m.If(command.valid & command.ready):
            m.d.sync += busy.eq(1)
        with m.If(response.valid & response.ready):
            m.d.sync += [busy.eq(0), moving.eq(~moving)]
            self.claim(f"pointer_{number}", busy & (response.payload.address == BASE + PAGE_SIZE * page))
            with m.If(moving):
                m.d.sync += page.eq(Mux(page == PAGES - 1, 0, page + 1))
                self.cover(f"wraps_{number}", page == PAGES - 1)
        return command.valid & command.ready & moving


class PointersAreAssigned(Harness):
    """Each pointer of each client is the last address in L1 that it assigned, whatever the other does."""

    def build(self, m: Module) -> None:
        buffers, is_set_up = _one_buffer(m)
        for number in range(CONFIG.clients):
            self._client(m, buffers, number, is_set_up)

    def _client(self, m: Module, buffers: Any, number: int, is_set_up: Signal) -> None:
        """Assigns and queries either pointer, in any order and at any pace."""
        command, response = buffers.command[number], buffers.response[number]
        address = self.free(f"address_{number}", len(command.payload.address))
        reads, assigns = self.free(f"reads_{number}"), self.free(f"assigns_{number}")
        assignment = Mux(reads, Op.SET_READ_POINTER, Op.SET_WRITE_POINTER)
        m.d.comb += [
            command.valid.eq(self.free(f"asks_{number}") & is_set_up),
            command.payload.op.eq(Mux(assigns, assignment, Mux(reads, Op.READ_POINTER, Op.WRITE_POINTER))),
            command.payload.address.eq(address),
            response.ready.eq(self.free(f"takes_{number}")),
        ]
        expected = Signal.like(address, name=f"expected_{number}")
        for side, name in enumerate(("write", "read")):
            pointer = Signal(len(address), name=f"{name}_pointer_{number}", init=BASE)
            with m.If(command.valid & command.ready & (reads == side)):
                m.d.sync += expected.eq(pointer)
                with m.If(assigns & (address <= CONFIG.l1_size)):
                    m.d.sync += pointer.eq(address)
        with m.If(response.valid):
            self.claim(f"pointer_{number}", response.payload.address == expected)
            self.cover(f"below_its_buffer_{number}", expected < BASE)
