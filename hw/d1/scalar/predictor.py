"""The branch predictor: a banked BTB, gshare direction counters, and return address stacks."""

from typing import NamedTuple

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.memory import Memory, WritePort
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import ScalarConfig
from ...riscv.isa import FIELDS, INSTRUCTION_BYTES
from .btb import BtbBank, valid_bits
from .pipeline import FETCH_BLOCK, FETCH_WORDS, PC_FIELDS, RESOLUTION, WORD_SHIFT, Transfer, transfer_kind
from .ports import PC_BITS, THREAD_BITS

STACK_DEPTH = 8
"""Return addresses kept for each thread. The stack is circular, so a deeper call overwrites the oldest."""

_HISTORY_SHIFT = 2
"""How far the path history moves up for each taken transfer."""


class _Jump(NamedTuple):
    """A control transfer, as predicted or as resolved."""

    taken: Value
    thread: Value
    pc: Value
    kind: "enum.EnumView[Transfer]"
    path: data.View
    """The thread's history and stack top, before this transfer."""


class Predictor(wiring.Component):
    """Cuts a fetch block after the first transfer that is predicted taken. Combinational.

    A thread's path is its history, a hash of its last taken transfers, and the top of its return stack. There
    are two copies: a speculative one that follows fetch, and a committed one that follows `resolved`. A flush
    repairs the first from the second. Reset empties every table.
    """

    thread: Signal
    """The thread that is fetching."""
    pc: Signal
    """Its PC."""
    words: data.View
    """The aligned instructions that hold `pc`."""
    block: data.View
    """Those words with their prediction, as a `FETCH_BLOCK`."""
    follow: Signal
    """Fetch goes where `block` leads, so the speculative path moves on."""
    resolved: data.View
    """A `RESOLUTION` from the control unit."""
    flush: Signal
    """A bit for each thread whose speculative path is to be repaired."""

    def __init__(self, config: ScalarConfig) -> None:
        self._threads = config.threads
        self._sets = config.btb_entries // FETCH_WORDS
        super().__init__(
            {
                "thread": In(THREAD_BITS),
                "pc": In(PC_BITS),
                "words": In(FETCH_BLOCK["words"].shape),
                "block": Out(FETCH_BLOCK),
                "follow": In(1),
                "resolved": In(RESOLUTION),
                "flush": In(config.threads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banks = [BtbBank(sets=self._sets) for _ in range(FETCH_WORDS)]
        threads = range(self._threads)
        path = data.StructLayout({"history": len(banks[0].history), "top": range(STACK_DEPTH)})
        speculative = Array(Signal(path, name=f"speculative_{thread}") for thread in threads)
        committed = Array(Signal(path, name=f"committed_{thread}") for thread in threads)
        fetch_path = Signal(path)
        resolve_path = Signal(path)
        m.d.comb += [
            fetch_path.eq(speculative[self.thread]),
            resolve_path.eq(committed[self.resolved.thread]),
        ]

        return_address = Signal(PC_BITS)
        predicted = _Jump(
            taken=self.follow & self.block.taken,
            thread=self.thread,
            pc=Cat(PC_FIELDS(self.pc).byte, self.block.last, PC_FIELDS(self.pc).block),
            kind=self._predict(m, banks, fetch_path.history, return_address),
            path=fetch_path,
        )
        resolved = _Jump(
            taken=self.resolved.valid & self.resolved.taken,
            thread=self.resolved.thread,
            pc=self.resolved.pc,
            kind=Transfer(transfer_kind(self.resolved.instruction)),
            path=resolve_path,
        )
        m.d.comb += return_address.eq(self._return_stacks(m, predicted, resolved))
        self._train(m, banks, resolved)

        after_fetch = _path_after(m, predicted, name="after_fetch")
        after_resolve = _path_after(m, resolved, name="after_resolve")
        for thread in threads:
            next_committed = Mux(
                resolved.taken & (resolved.thread == thread), after_resolve, committed[thread]
            )
            m.d.sync += committed[thread].eq(next_committed)
            # A mispredicted branch resolves in the cycle of its flush, so the repair has to include it.
            with m.If(self.flush[thread]):
                m.d.sync += speculative[thread].eq(next_committed)
            with m.Elif(predicted.taken & (predicted.thread == thread)):
                m.d.sync += speculative[thread].eq(after_fetch)
        return m

    def _predict(
        self, m: Module, banks: list[BtbBank], history: Value, return_address: Value
    ) -> "enum.EnumView[Transfer]":
        """Drives `block`, and returns the `Transfer` kind of its last instruction if that is taken."""
        pc = PC_FIELDS(self.pc)
        from_pc = Signal(FETCH_WORDS)  # The words before the PC are not on the path.
        m.d.comb += from_pc.eq(-1 << pc.word)

        kinds = []
        jumps = []
        targets = []
        for word, bank in enumerate(banks):
            m.submodules[f"bank_{word}"] = shared(bank)
            kind = Signal(Transfer, name=f"kind_{word}")
            m.d.comb += [
                bank.block.eq(pc.block),
                bank.history.eq(history),
                kind.eq(transfer_kind(FIELDS(self.words[word]))),
            ]
            hit = bank.hit & (kind != Transfer.NONE)
            predict_taken = bank.predict_taken | (kind != Transfer.CONDITIONAL)
            is_return = kind == Transfer.RETURN  # It takes its target from the stack, so needs no hit.
            kinds.append(kind.as_value())
            jumps.append(((hit & predict_taken) | is_return) & from_pc[word])
            # Each word has its target ready before the counters, which are slower, choose among them.
            targets.append(Mux(is_return, return_address, bank.target))

        taken = Signal(FETCH_WORDS)
        first_taken = Signal(FETCH_WORDS)
        taken_kind = Signal(Transfer)
        first_index = one_hot_select(first_taken, range(FETCH_WORDS))
        m.d.comb += [
            taken.eq(Cat(jumps)),
            first_taken.eq(Cat(taken[word] & ~taken[:word].any() for word in range(FETCH_WORDS))),
            taken_kind.eq(one_hot_select(first_taken, kinds)),
            self.block.words.eq(self.words),
            self.block.pc.eq(self.pc),
            self.block.taken.eq(taken.any()),
            self.block.last.eq(Mux(taken.any(), first_index, FETCH_WORDS - 1)),
            self.block.target.eq(one_hot_select(first_taken, targets)),
        ]
        return taken_kind

    @staticmethod
    def _return_stacks(m: Module, predicted: _Jump, resolved: _Jump) -> Value:
        """Keeps every thread's stack in one memory, and returns the top of the fetching thread's."""
        m.submodules.stacks = stacks = Memory(shape=PC_BITS, depth=STACK_DEPTH << THREAD_BITS, init=[])
        top = stacks.read_port(domain="comb")
        fetch_push = stacks.write_port()
        resolve_push = stacks.write_port()
        valid = valid_bits(m, "stacks_valid", fetch_push, resolve_push)
        _offer_push(m, fetch_push, predicted)
        _offer_push(m, resolve_push, resolved)

        # The resolved push is needed if the call was not predicted, and otherwise repeats the fetch's.
        # It has priority when both write one entry.
        collides = resolve_push.en & (resolve_push.addr == fetch_push.addr)
        m.d.comb += [
            top.addr.eq(Cat(predicted.path.top, predicted.thread)),
            resolve_push.en.eq(resolved.taken & (resolved.kind == Transfer.CALL)),
            fetch_push.en.eq(predicted.taken & (predicted.kind == Transfer.CALL) & ~collides),
        ]
        return Mux(valid.bit_select(top.addr, 1), top.data, 0)

    def _train(self, m: Module, banks: list[BtbBank], resolved: _Jump) -> None:
        """The banks take each update a cycle late, which keeps them off the branch's critical path."""
        pc = PC_FIELDS(resolved.pc)
        update = Signal.like(banks[0].update, name="update")
        update_bank = Signal.like(pc.word)
        m.d.sync += [
            update.conditional.eq(self.resolved.valid & (resolved.kind == Transfer.CONDITIONAL)),
            update.taken.eq(resolved.taken),
        ]
        with m.If(self.resolved.valid):
            m.d.sync += [
                update.block.eq(pc.block),
                update.history.eq(resolved.path.history),
                update.target.eq(self.resolved.target),
                update_bank.eq(pc.word),
            ]
        for number, bank in enumerate(banks):
            m.d.comb += [
                bank.update.eq(update),
                bank.update.conditional.eq(update.conditional & (update_bank == number)),
                bank.update.taken.eq(update.taken & (update_bank == number)),
            ]


def _path_after(m: Module, jump: _Jump, *, name: str) -> data.View:
    """A thread's history and stack top, once it has taken `jump`."""
    before = jump.path
    after = Signal.like(before, name=name)
    m.d.comb += [
        after.history.eq((before.history << _HISTORY_SHIFT) ^ (jump.pc >> WORD_SHIFT)),
        after.top.eq(before.top + (jump.kind == Transfer.CALL) - (jump.kind == Transfer.RETURN)),
    ]
    return after


def _offer_push(m: Module, port: WritePort, jump: _Jump) -> None:
    """Gives a write port of the stacks what `jump` would push if it were a call."""
    top = jump.path.top
    above_top = (top + 1)[: len(top)]
    m.d.comb += [
        port.addr.eq(Cat(above_top, jump.thread)),
        port.data.eq(jump.pc + INSTRUCTION_BYTES),
    ]
