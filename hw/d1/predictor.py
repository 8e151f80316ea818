"""Predicts where each fetch leads: a target buffer, direction counters and a return stack a thread."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..common.select import one_hot_select
from ..common.shared import shared
from ..config import ScalarConfig
from ..riscv.isa import FIELDS, INSTRUCTION_BYTES
from .pipeline import BLOCK, FETCH_BYTES, FETCH_WORDS, RESOLUTION, Transfer, transfer_kind
from .scalar_ports import PC_BITS, THREAD_BITS

STACK_DEPTH = 8
COUNTERS_A_TARGET = 4
PLACE = data.StructLayout(
    {"byte": 2, "word": exact_log2(FETCH_WORDS), "block": PC_BITS - exact_log2(FETCH_BYTES)}
)


class Column(wiring.Component):
    """The targets and counters of one word of every fetch block. Reads are combinational.

    A counter is signed, and predicts taken unless negative: a branch has a target only once it was taken.
    """

    block: Signal
    history: Signal
    known: Signal
    target: Signal
    likely: Signal
    learn: data.View

    def __init__(self, *, sets: int) -> None:
        self._sets = sets
        block, history = PLACE["block"].width, exact_log2(sets * COUNTERS_A_TARGET)
        lesson = {"conditional": 1, "taken": 1, "block": block, "history": history, "target": PC_BITS}
        outputs = {"known": Out(1), "target": Out(PC_BITS), "likely": Out(1)}
        super().__init__(
            {"block": In(block), "history": In(history), **outputs, "learn": In(data.StructLayout(lesson))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        learn, set_bits = self.learn, exact_log2(self._sets)
        layout = data.StructLayout({"valid": 1, "tag": len(self.block) - set_bits, "target": PC_BITS - 2})
        m.submodules.targets = targets = Memory(shape=layout.size, depth=self._sets, init=[])
        look, record = targets.read_port(domain="comb"), targets.write_port()
        found = layout(look.data)
        m.d.comb += [
            look.addr.eq(self.block),
            self.known.eq(found.valid & (found.tag == self.block[set_bits:])),
            self.target.eq(found.target << 2),
            record.en.eq(learn.taken),
            record.addr.eq(learn.block),
            record.data.eq(Cat(1, learn.block[set_bits:], learn.target[2:])),
        ]

        m.submodules.counters = counters = Memory(shape=2, depth=1 << len(self.history), init=[])
        ask, old, new = (
            counters.read_port(domain="comb"),
            counters.read_port(domain="comb"),
            counters.write_port(),
        )
        saturated = old.data.as_signed() == Mux(learn.taken, 1, -2)
        m.d.comb += [
            ask.addr.eq(self.block ^ self.history),
            self.likely.eq(~ask.data[-1]),
            old.addr.eq(learn.block ^ learn.history),
            new.addr.eq(old.addr),
            new.en.eq(learn.conditional & ~saturated),
            new.data.eq(old.data + Mux(learn.taken, 1, -1)),
        ]
        return m


class Predictor(wiring.Component):
    """Cuts the `words` fetched at `pc` after the first transfer that it expects taken. Combinational.

    `follow` says that fetch goes where `block` leads. A thread's history is a hash of its last taken
    transfers. It is kept twice, as is its return stack's top: as predicted, and as `resolved`. `flush`
    copies the second to the first.
    """

    thread: Signal
    pc: Signal
    words: data.View
    block: data.View
    follow: Signal
    resolved: data.View
    flush: Signal

    def __init__(self, config: ScalarConfig) -> None:
        self._threads, self._sets = config.threads, config.btb_entries // FETCH_WORDS
        super().__init__(
            {
                "thread": In(THREAD_BITS),
                "pc": In(PC_BITS),
                "words": In(BLOCK["words"].shape),
                "block": Out(BLOCK),
                "follow": In(1),
                "resolved": In(RESOLUTION),
                "flush": In(config.threads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        columns = [Column(sets=self._sets) for _ in range(FETCH_WORDS)]
        path = data.StructLayout({"history": len(columns[0].history), "top": range(STACK_DEPTH)})
        guessed, actual = (
            Array(Signal(path, name=f"{name}_{thread}") for thread in range(self._threads))
            for name in ("guessed", "actual")
        )
        before_fetch = Signal(path)
        before_resolve = Signal(path)
        m.d.comb += [before_fetch.eq(guessed[self.thread]), before_resolve.eq(actual[self.resolved.thread])]

        m.submodules.stacks = stacks = Memory(shape=PC_BITS, depth=STACK_DEPTH << THREAD_BITS, init=[])
        stack_top = stacks.read_port(domain="comb")
        m.d.comb += stack_top.addr.eq(Cat(before_fetch.top, self.thread))
        kind = self._predict(m, columns, before_fetch.history, stack_top.data)

        resolved, block = self.resolved, self.block
        last_pc = Cat(self.pc[:2], block.last, PLACE(self.pc).block)
        fetch_jumps, really_jumps = self.follow & block.taken, resolved.valid & resolved.taken
        resolved_kind = Transfer(transfer_kind(resolved.instruction))
        after_fetch = self._advance(m, "fetch", stacks, fetch_jumps, self.thread, before_fetch, kind, last_pc)
        # This push is needed if the call was not predicted, and otherwise repeats the first.
        after_resolve = self._advance(
            m, "resolve", stacks, really_jumps, resolved.thread, before_resolve, resolved_kind, resolved.pc
        )
        for thread in range(self._threads):
            settled = Mux(really_jumps & (resolved.thread == thread), after_resolve, actual[thread])
            m.d.sync += actual[thread].eq(settled)
            with m.If(self.flush[thread]):
                m.d.sync += guessed[thread].eq(settled)
            with m.Elif(fetch_jumps & (self.thread == thread)):
                m.d.sync += guessed[thread].eq(after_fetch)
        self._learn(m, columns, resolved_kind, before_resolve.history)
        return m

    def _predict(self, m: Module, columns: list[Column], history: Value, return_address: Value) -> Any:
        """Drives `block`, and returns the kind of its last instruction if that is taken."""
        place, kinds, jumps = PLACE(self.pc), [], []
        in_reach = Signal(FETCH_WORDS)
        m.d.comb += in_reach.eq(-1 << place.word)
        for word, column in enumerate(columns):
            m.submodules[f"column_{word}"] = shared(column)
            kind = Signal(Transfer, name=f"kind_{word}")
            m.d.comb += [
                column.block.eq(place.block),
                column.history.eq(history),
                kind.eq(transfer_kind(FIELDS(self.words[word]))),
            ]
            known = column.known & (kind != Transfer.NONE) & (column.likely | (kind != Transfer.CONDITIONAL))
            jumps.append((known | (kind == Transfer.RETURN)) & in_reach[word])
            kinds.append(kind.as_value())
        expected = Signal(FETCH_WORDS)
        first = Signal(FETCH_WORDS)
        kind = Signal(Transfer)
        m.d.comb += [
            expected.eq(Cat(jumps)),
            first.eq(expected & -expected),
            kind.eq(one_hot_select(first, kinds)),
            self.block.words.eq(self.words),
            self.block.pc.eq(self.pc),
            self.block.taken.eq(expected.any()),
            self.block.last.eq(
                Mux(expected.any(), one_hot_select(first, range(FETCH_WORDS)), FETCH_WORDS - 1)
            ),
            self.block.target.eq(
                Mux(
                    kind == Transfer.RETURN,
                    return_address,
                    one_hot_select(first, (c.target for c in columns)),
                )
            ),
        ]
        return kind

    @staticmethod
    def _advance(
        m: Module, name: str, stacks: Memory, jumps: Value, thread: Value, before: Any, kind: Any, pc: Value
    ) -> Any:
        """A thread's history and stack top after a taken transfer. A call's return address is pushed."""
        after, push = Signal.like(before, name=f"after_{name}"), stacks.write_port()
        m.d.comb += [
            after.history.eq(before.history << 2 ^ pc >> 2),
            after.top.eq(before.top + (kind == Transfer.CALL) - (kind == Transfer.RETURN)),
            push.en.eq(jumps & (kind == Transfer.CALL)),
            push.addr.eq(Cat(after.top, thread)),
            push.data.eq(pc + INSTRUCTION_BYTES),
        ]
        return after

    def _learn(self, m: Module, columns: list[Column], kind: Any, history: Value) -> None:
        """The tables take each lesson a cycle late, which keeps them off the branch's critical path."""
        resolved, place = self.resolved, PLACE(self.resolved.pc)
        lesson = Signal.like(columns[0].learn)
        word = Signal.like(place.word)
        m.d.sync += [
            lesson.conditional.eq(resolved.valid & (kind == Transfer.CONDITIONAL)),
            lesson.taken.eq(resolved.valid & resolved.taken),
        ]
        with m.If(resolved.valid):
            m.d.sync += [
                lesson.block.eq(place.block),
                lesson.history.eq(history),
                lesson.target.eq(resolved.target),
            ]
            m.d.sync += word.eq(place.word)
        for number, column in enumerate(columns):
            m.d.comb += column.learn.eq(lesson)
            m.d.comb += [
                column.learn[name].eq(lesson[name] & (word == number)) for name in ("conditional", "taken")
            ]
