"""Predicts where each fetch leads: a target buffer, direction counters and a return stack a thread."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import ScalarConfig
from ...riscv.isa import FIELDS, INSTRUCTION_BYTES
from .pipeline import BLOCK, FETCH_BYTES, FETCH_WORDS, RESOLUTION, Transfer, transfer_kind
from .ports import PC_BITS, THREAD_BITS

STACK_DEPTH = 8
COUNTERS_A_TARGET = 4
PLACE = data.StructLayout(
    {"byte": 2, "word": exact_log2(FETCH_WORDS), "block": PC_BITS - exact_log2(FETCH_BYTES)}
)


def _valid_bits(m: Module, name: str, *ports: Any) -> Signal:
    """A bit for each row of a memory, which reset clears and a write by any of `ports` sets."""
    valid = Signal(1 << len(ports[0].addr), name=name)
    with m.If(Cat(port.en for port in ports).any()):
        m.d.sync += valid.eq(reduce(or_, (Mux(port.en, 1 << port.addr, 0) for port in ports), valid))
    return valid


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
        layout = data.StructLayout({"tag": len(self.block) - set_bits, "target": PC_BITS - 2})
        m.submodules.targets = targets = Memory(shape=layout.size, depth=self._sets, init=[])
        look, record = targets.read_port(domain="comb"), targets.write_port()
        found, valid = layout(look.data), _valid_bits(m, "targets_valid", record)
        m.d.comb += [
            look.addr.eq(self.block),
            self.known.eq(valid.bit_select(look.addr, 1) & (found.tag == self.block[set_bits:])),
            self.target.eq(found.target << 2),
            record.en.eq(learn.taken),
            record.addr.eq(learn.block),
            record.data.eq(Cat(learn.block[set_bits:], learn.target[2:])),
        ]
        self._count(m)
        return m

    def _count(self, m: Module) -> None:
        """The counters lie in rows that share a valid bit. A row counts as zeros until its first update."""
        learn, row = self.learn, data.ArrayLayout(signed(2), COUNTERS_A_TARGET)
        index = data.StructLayout({"counter": exact_log2(COUNTERS_A_TARGET), "row": exact_log2(self._sets)})
        m.submodules.counters = counters = Memory(shape=row.size, depth=self._sets, init=[])
        ask, old = (counters.read_port(domain="comb") for _ in range(2))
        new = counters.write_port()
        valid = _valid_bits(m, "counters_valid", new)
        asked = Signal(index)
        updated = Signal(index)
        old_row = Signal(row)
        counter = Signal(row.elem_shape)
        m.d.comb += [
            asked.eq(self.block ^ self.history),
            ask.addr.eq(asked.row),
            self.likely.eq(~(valid.bit_select(asked.row, 1) & row(ask.data)[asked.counter][-1])),
            updated.eq(learn.block ^ learn.history),
            old.addr.eq(updated.row),
            old_row.eq(Mux(valid.bit_select(updated.row, 1), old.data, 0)),
            counter.eq(old_row[updated.counter]),
            new.addr.eq(updated.row),
            new.en.eq(learn.conditional & (counter != Mux(learn.taken, 1, -2))),
        ]
        stepped = counter + Mux(learn.taken, 1, -1)
        for number in range(COUNTERS_A_TARGET):
            m.d.comb += row(new.data)[number].eq(Mux(updated.counter == number, stepped, old_row[number]))


class Predictor(wiring.Component):
    """Cuts the `words` fetched at `pc` after the first transfer that it expects taken. Combinational.

    `follow` says that fetch goes where `block` leads. A thread's history is a hash of its last taken
    transfers. It is kept twice, as is its return stack's top: as predicted, and as `resolved`. `flush`
    copies the second to the first. Reset empties every table.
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
        fetch_push, resolve_push = stacks.write_port(), stacks.write_port()
        pushed = _valid_bits(m, "stacks_valid", fetch_push, resolve_push)
        m.d.comb += stack_top.addr.eq(Cat(before_fetch.top, self.thread))
        return_address = Mux(pushed.bit_select(stack_top.addr, 1), stack_top.data, 0)
        kind = self._predict(m, columns, before_fetch.history, return_address)

        resolved, block = self.resolved, self.block
        last_pc = Cat(self.pc[:2], block.last, PLACE(self.pc).block)
        fetch_jumps, really_jumps = self.follow & block.taken, resolved.valid & resolved.taken
        resolved_kind = Transfer(transfer_kind(resolved.instruction))
        after_fetch = self._advance(m, "fetch", fetch_push, self.thread, before_fetch, kind, last_pc)
        after_resolve = self._advance(
            m, "resolve", resolve_push, resolved.thread, before_resolve, resolved_kind, resolved.pc
        )
        # The resolved push is needed if the call was not predicted, and otherwise repeats the fetch's.
        # It has priority when both write one entry.
        collides = resolve_push.en & (resolve_push.addr == fetch_push.addr)
        m.d.comb += [
            resolve_push.en.eq(really_jumps & (resolved_kind == Transfer.CALL)),
            fetch_push.en.eq(fetch_jumps & (kind == Transfer.CALL) & ~collides),
        ]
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
        place, kinds, jumps, targets = PLACE(self.pc), [], [], []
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
            # Each word has its target ready before the counters, which are slower, choose among them.
            targets.append(Mux(kind == Transfer.RETURN, return_address, column.target))
        expected = Signal(FETCH_WORDS)
        first = Signal(FETCH_WORDS)
        kind = Signal(Transfer)
        m.d.comb += [
            expected.eq(Cat(jumps)),
            first.eq(Cat(expected[word] & ~expected[:word].any() for word in range(FETCH_WORDS))),
            kind.eq(one_hot_select(first, kinds)),
            self.block.words.eq(self.words),
            self.block.pc.eq(self.pc),
            self.block.taken.eq(expected.any()),
            self.block.last.eq(
                Mux(expected.any(), one_hot_select(first, range(FETCH_WORDS)), FETCH_WORDS - 1)
            ),
            self.block.target.eq(one_hot_select(first, targets)),
        ]
        return kind

    @staticmethod
    def _advance(m: Module, name: str, push: Any, thread: Value, before: Any, kind: Any, pc: Value) -> Any:
        """A thread's history and stack top after a taken transfer. It gives `push` what a call would push."""
        after = Signal.like(before, name=f"after_{name}")
        m.d.comb += [
            after.history.eq(before.history << 2 ^ pc >> 2),
            after.top.eq(before.top + (kind == Transfer.CALL) - (kind == Transfer.RETURN)),
            push.addr.eq(Cat((before.top + 1)[: len(before.top)], thread)),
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
