"""The branch predictor: gshare direction counters, a BTB for indirect jumps, and return address stacks."""

from typing import NamedTuple

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory, WritePort
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...config import ScalarConfig
from ...riscv.decoder import immediate
from ...riscv.isa import FIELDS, INSTRUCTION_BYTES, Form, Opcode
from .pipeline import FETCH_BLOCK, FETCH_BYTES, FETCH_WORDS, PC_FIELDS, RESOLUTION, WORD_SHIFT
from .ports import PC_BITS, THREAD_BITS
from .predictor_table import PredictorTable

STACK_DEPTH = 8
"""Return addresses kept for each thread. The stack is circular, so a deeper call overwrites the oldest."""
COUNTER_ROWS_PER_TARGET = 4
"""Rows of direction counters for each entry of the BTB. A row has a counter for each word of a block."""

_LINK_REGISTERS = (1, 5)
"""ra and t0, which the RISC-V specification makes the hints for a return address stack."""
_HISTORY_SHIFT = 2
"""How far the path history moves up for each taken transfer."""
_JAL_BIT = 3
"""The bit of the opcode that tells `jal` from a branch."""

_COUNTER = signed(2)
"""A two-bit saturating counter. Unless it is negative, the branch agrees with its static prediction."""
_STRONGLY_AGREES = 1
_STRONGLY_DISAGREES = -2
_COUNTER_ROW = data.ArrayLayout(_COUNTER, FETCH_WORDS)
_BTB_ENTRY = data.StructLayout({"valid": 1, "target": PC_BITS - WORD_SHIFT})


class _Kind(NamedTuple):
    """What predecoding finds in an instruction."""

    branch: Value
    """A conditional branch."""
    backward: Value
    """If it is one, it goes backwards, so that its static prediction is taken."""
    jal: Value
    indirect: Value
    """A `jalr` that is not a return."""
    calls: Value
    """A jump that writes a link register."""
    returns: Value
    """Any other jump through a link register."""


def _predecode(m: Module, fields: data.View, *, name: str) -> _Kind:
    is_jal = fields.opcode == Opcode.JAL
    is_jalr = fields.opcode == Opcode.JALR
    links = fields.rd.matches(*_LINK_REGISTERS)
    looks_like_return = ~links & fields.rs1.matches(*_LINK_REGISTERS)
    found = _Kind(
        branch=fields.opcode == Opcode.BRANCH,
        backward=fields.funct7[-1],
        jal=is_jal,
        indirect=is_jalr & ~looks_like_return,
        calls=(is_jal | is_jalr) & links,
        returns=is_jalr & looks_like_return,
    )
    kind = _Kind(*(Signal(name=f"{name}_{field}") for field in _Kind._fields))
    m.d.comb += [signal.eq(value) for signal, value in zip(kind, found, strict=True)]
    return kind


class _Jump(NamedTuple):
    """A control transfer, as predicted or as resolved."""

    taken: Value
    thread: Value
    pc: Value
    link: Value
    """The PC after it."""
    calls: Value
    returns: Value
    path: data.View
    """The thread's history and stack top, before this transfer."""


class Predictor(wiring.Component):
    """Cuts a fetch block after the first transfer that is predicted taken.

    The tables are read beside the instruction cache, and the prediction is made in the next cycle, from the
    instructions themselves. So a branch or a `jal` needs no stored target, and is predicted at first sight.

    Directions come from an agree predictor: a counter says whether a branch follows the static rule that
    only backward ones are taken. The counters are gshare, indexed by the block's number XOR the history.
    Other jumps take their targets from a return stack, or from a direct-mapped BTB. That has no tags, as a
    wrong target costs no more than none.

    A thread's path is its history, a hash of its last taken transfers, and the top of its return stack. There
    are two copies: a speculative one that follows fetch, and a committed one that follows `resolved`. A
    redirect repairs the first from the second.

    Reset does not reach a RAM, so after it each `read` clears a row of the tables. Until the last, they
    predict nothing and learn nothing.
    """

    read: Signal
    """Reads the tables, for a prediction in the next cycle."""
    next_thread: Signal
    """The thread that will be fetching."""
    next_pc: Signal
    """Its PC."""
    thread: Signal
    """The last cycle's `next_thread`."""
    pc: Signal
    """The last cycle's `next_pc`."""
    words: data.View
    """The aligned instructions that hold `pc`."""
    block: data.View
    """Those words with their prediction, as a `FETCH_BLOCK`."""
    follow: Signal
    """Fetch goes where `block` leads, so the speculative path moves on."""
    resolved: data.View
    """A `RESOLUTION` from the control unit."""
    redirect: Signal
    """Repairs the speculative path of `resolved.thread`, whether or not `resolved` is valid."""
    starting: Signal
    """A bit for each thread that starts, with an empty path. It is not fetching or resolving."""

    def __init__(self, config: ScalarConfig) -> None:
        self._threads = config.threads
        self._entries = config.btb_entries
        self._rows = config.btb_entries * COUNTER_ROWS_PER_TARGET
        super().__init__(
            {
                "read": In(1),
                "next_thread": In(THREAD_BITS),
                "next_pc": In(PC_BITS),
                "thread": In(THREAD_BITS),
                "pc": In(PC_BITS),
                "words": In(FETCH_BLOCK["words"].shape),
                "block": Out(FETCH_BLOCK),
                "follow": In(1),
                "resolved": In(RESOLUTION),
                "redirect": In(1),
                "starting": In(config.threads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        threads = range(self._threads)
        path = data.StructLayout({"history": range(self._rows), "top": range(STACK_DEPTH)})
        speculative = Array(Signal(path, name=f"speculative_{thread}") for thread in threads)
        committed = Array(Signal(path, name=f"committed_{thread}") for thread in threads)
        fetch_path = Signal(path)
        resolve_path = Signal(path)
        m.d.comb += [
            fetch_path.eq(speculative[self.thread]),
            resolve_path.eq(committed[self.resolved.thread]),
        ]

        kind = _predecode(m, self.resolved.instruction, name="resolving")
        resolved = _Jump(
            taken=self.resolved.valid & self.resolved.taken,
            thread=self.resolved.thread,
            pc=self.resolved.pc,
            link=self.resolved.pc + INSTRUCTION_BYTES,
            calls=self.resolved.valid & kind.calls,
            returns=self.resolved.valid & kind.returns,
            path=resolve_path,
        )
        next_history = Signal.like(fetch_path.history)
        return_address = Signal(PC_BITS)
        btb, signs, counters = self._tables(m)
        self._targets(m, btb, kind)
        self._train(m, counters, kind, resolve_path.history)
        # Fetch and training each need a read port, so fetch has a copy of the counters' signs.
        m.d.comb += [
            signs.read.eq(self.read),
            signs.read_row.eq(PC_FIELDS(self.next_pc).block ^ next_history),
            signs.write.eq(counters.write),
            signs.write_row.eq(counters.write_row),
            signs.write_data.eq(Cat(counter[-1] for counter in _COUNTER_ROW(counters.write_data))),
        ]
        predicted = self._predict(m, signs.read_data, _BTB_ENTRY(btb.read_data), return_address, fetch_path)
        m.d.comb += return_address.eq(self._return_stacks(m, predicted, resolved))

        after_fetch = _path_after(m, predicted, name="after_fetch")
        after_resolve = _path_after(m, resolved, name="after_resolve")

        def next_path(thread: Value | int) -> Value:
            followed = Mux(self.follow & (predicted.thread == thread), after_fetch, speculative[thread])
            return Mux(self.redirect & (resolved.thread == thread), after_resolve, followed)

        m.d.comb += next_history.eq(path(next_path(self.next_thread)).history)
        for thread in threads:
            m.d.sync += speculative[thread].eq(next_path(thread))
            with m.If(self.resolved.valid & (resolved.thread == thread)):
                m.d.sync += committed[thread].eq(after_resolve)
            with m.If(self.starting[thread]):
                m.d.sync += [speculative[thread].eq(0), committed[thread].eq(0)]
        return m

    def _tables(self, m: Module) -> list[PredictorTable]:
        """The BTB, the counters' signs and the counters, with the sweep that clears them."""
        tables = {
            "btb": PredictorTable(rows=self._entries, width=_BTB_ENTRY.size, purpose="btb_ram"),
            "signs": PredictorTable(rows=self._rows, width=_COUNTER_ROW.length, purpose="direction_ram"),
            "counters": PredictorTable(rows=self._rows, width=_COUNTER_ROW.size, purpose="counter_ram"),
        }
        cleared_rows = Signal(range(self._rows + 1))
        clearing = ~cleared_rows[-1]
        with m.If(clearing & self.read):
            m.d.sync += cleared_rows.eq(cleared_rows + 1)
        for name, table in tables.items():
            m.submodules[name] = table
            m.d.comb += [table.clearing.eq(clearing), table.clear_row.eq(cleared_rows)]
        return list(tables.values())

    def _predict(
        self, m: Module, disagrees: Value, btb: data.View, return_address: Value, path: data.View
    ) -> _Jump:
        """Drives `block`, and returns its last instruction."""
        pc = PC_FIELDS(self.pc)
        from_pc = Signal(FETCH_WORDS)  # The words before the PC are not on the path.
        m.d.comb += from_pc.eq(-1 << pc.word)

        kinds = []
        jumps = []
        direct_targets = []
        for word in range(FETCH_WORDS):
            bits = self.words[word]
            kind = _predecode(m, FIELDS(bits), name=f"word_{word}")
            branches = kind.branch & (kind.backward ^ disagrees[word])
            offset = Mux(bits[_JAL_BIT], immediate(Form.JUMP, bits), immediate(Form.BRANCH, bits))
            target = Signal(PC_BITS - WORD_SHIFT, name=f"word_{word}_target")
            m.d.comb += target.eq(Cat(Const(word, len(pc.word)), pc.block) + (offset >> WORD_SHIFT))
            kinds.append(kind)
            jumps.append(branches | kind.jal | kind.returns | kind.indirect)
            direct_targets.append(target << WORD_SHIFT)

        taken = Signal(FETCH_WORDS)
        first_taken = Signal(FETCH_WORDS)
        next_block = Signal(PC_BITS)
        m.d.comb += [
            taken.eq(Cat(jumps) & from_pc),
            first_taken.eq(Cat(taken[word] & ~taken[:word].any() for word in range(FETCH_WORDS))),
            next_block.eq((pc.block + 1) * FETCH_BYTES),
        ]
        is_direct = first_taken & Cat(kind.branch | kind.jal for kind in kinds)
        is_indirect = (first_taken & Cat(kind.indirect for kind in kinds)).any()
        returns = (first_taken & Cat(kind.returns for kind in kinds)).any()
        target = one_hot_select(
            (~taken.any(), is_indirect, returns, *is_direct),
            (
                next_block,
                Mux(btb.valid, btb.target << WORD_SHIFT, next_block),
                return_address,
                *direct_targets,
            ),
        )
        m.d.comb += [
            self.block.words.eq(self.words),
            self.block.pc.eq(self.pc),
            self.block.taken.eq(taken.any()),
            self.block.last.eq(Mux(taken.any(), one_hot_select(first_taken, range(FETCH_WORDS)), -1)),
            self.block.target.eq(target),
        ]
        word_after = one_hot_select(first_taken[:-1], range(1, FETCH_WORDS))
        return _Jump(
            taken=self.block.taken,
            thread=self.thread,
            pc=Cat(pc.byte, self.block.last, pc.block),
            link=Mux(first_taken[-1], next_block, Cat(Const(0, WORD_SHIFT), word_after, pc.block)),
            calls=(first_taken & Cat(kind.calls for kind in kinds)).any(),
            returns=returns,
            path=path,
        )

    def _targets(self, m: Module, btb: PredictorTable, kind: _Kind) -> None:
        """The BTB has the last target of an indirect jump, by the low bits of its block's number."""
        m.d.comb += [
            btb.read.eq(self.read),
            btb.read_row.eq(PC_FIELDS(self.next_pc).block),
            btb.write.eq(self.resolved.valid & kind.indirect),
            btb.write_row.eq(PC_FIELDS(self.resolved.pc).block),
            btb.write_data.eq(Cat(1, self.resolved.target[WORD_SHIFT:])),
        ]

    def _train(self, m: Module, counters: PredictorTable, kind: _Kind, history: Value) -> None:
        """Reads a branch's row of counters as it resolves, and writes that back in the next cycle."""
        pc = PC_FIELDS(self.resolved.pc)
        m.d.comb += [
            counters.read.eq(self.resolved.valid & kind.branch),
            counters.read_row.eq(pc.block ^ history),
        ]
        training = Signal()
        agreed = Signal()
        column = Signal.like(pc.word)
        m.d.sync += [training.eq(counters.read), agreed.eq(self.resolved.taken == kind.backward)]
        with m.If(counters.read):
            m.d.sync += [counters.write_row.eq(counters.read_row), column.eq(pc.word)]

        old = Signal(_COUNTER)
        limit = Mux(agreed, _STRONGLY_AGREES, _STRONGLY_DISAGREES)
        m.d.comb += [
            old.eq(_COUNTER_ROW(counters.read_data)[column]),
            counters.write.eq(training & (old != limit)),  # A counter saturates by not being written.
            counters.write_data.eq(counters.read_data),
            _COUNTER_ROW(counters.write_data)[column].eq(old + Mux(agreed, 1, -1)),
        ]

    def _return_stacks(self, m: Module, predicted: _Jump, resolved: _Jump) -> Value:
        """Keeps every thread's stack in one memory, and returns the top of the fetching thread's."""
        depth = STACK_DEPTH * self._threads
        m.submodules.stacks = stacks = Memory(shape=PC_BITS - WORD_SHIFT, depth=depth, init=[])
        top = stacks.read_port(domain="comb")
        fetch_push = stacks.write_port()
        resolve_push = stacks.write_port()
        _offer_push(m, fetch_push, predicted)
        _offer_push(m, resolve_push, resolved)

        # The resolved push repeats the fetch's, which a wrong path may have overwritten. It has priority.
        collides = resolve_push.en & (resolve_push.addr == fetch_push.addr)
        m.d.comb += [
            top.addr.eq(Cat(predicted.path.top, predicted.thread)),
            resolve_push.en.eq(resolved.calls),
            fetch_push.en.eq(self.follow & predicted.calls & ~collides),
        ]

        # Reset does not reach a memory's contents, so an entry reads as 0 until it is written.
        stacks_valid = Signal(depth)
        pushed = [Mux(port.en, 1 << port.addr, 0) for port in (fetch_push, resolve_push)]
        m.d.sync += stacks_valid.eq(stacks_valid | pushed[0] | pushed[1])
        return Mux(stacks_valid.bit_select(top.addr, 1), top.data << WORD_SHIFT, 0)


def _path_after(m: Module, jump: _Jump, *, name: str) -> data.View:
    """A thread's history and stack top after `jump`, which may not be taken."""
    before = jump.path
    after = Signal.like(before, name=name)
    hashed = (before.history << _HISTORY_SHIFT) ^ (jump.pc >> WORD_SHIFT)
    m.d.comb += [
        after.history.eq(Mux(jump.taken, hashed, before.history)),
        after.top.eq(Mux(jump.calls, before.top + 1, Mux(jump.returns, before.top - 1, before.top))),
    ]
    return after


def _offer_push(m: Module, port: WritePort, jump: _Jump) -> None:
    """Gives a write port of the stacks what `jump` would push if it were a call."""
    top = jump.path.top
    above_top = (top + 1)[: len(top)]
    m.d.comb += [
        port.addr.eq(Cat(above_top, jump.thread)),
        port.data.eq(jump.link[WORD_SHIFT:]),
    ]
