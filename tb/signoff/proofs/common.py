"""Proofs of the queue, the copied registers, the arbiter, the ECC and the SRAM."""

from itertools import combinations
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value

from ....hw.common.arbiter import RoundRobin
from ....hw.common.multiport import Write, flop_regfile, lvt_regfile
from ....hw.common.queue import BypassQueue
from ....hw.common.sram.arbiter import BankArbiter
from ....hw.common.sram.ecc import CODE_BITS, DATA_BITS, EccDecoder, EccEncoder
from ....hw.common.sram.protocol import WORD_BYTES, Fault, Op
from ....hw.common.sram.top import Sram
from ....hw.config import SramConfig
from .harness import Harness


def queue_of(m: Module, name: str, depth: int, *, push: Any, value: Value, pop: Any) -> tuple[Signal, Value]:
    """The plainest queue, as a reference. Gives its count, and its oldest value or else `value`."""
    count = Signal(range(depth + 2), name=f"{name}_count")
    slots = [Signal(len(value), name=f"{name}_{slot}") for slot in range(depth)]
    joined = [Mux(count == slot, value, held) for slot, held in enumerate([*slots, value])]
    m.d.sync += count.eq(count + push - pop)
    m.d.sync += [held.eq(Mux(pop, joined[slot + 1], joined[slot])) for slot, held in enumerate(slots)]
    return count, joined[0]


class QueueKeepsOrder(Harness):
    """A queue of three gives every beat once and in order, at once, and keeps the promise of `room`."""

    DEPTH = 3

    def build(self, m: Module) -> None:
        m.submodules.queue = queue = BypassQueue(3, depth=self.DEPTH)
        i, o = queue.i, queue.o
        m.d.comb += [i.valid.eq(self.free("valid")), i.payload.eq(self.free("data", 3))]
        m.d.comb += o.ready.eq(self.free("ready"))
        enters, leaves = i.valid & i.ready, o.valid & o.ready
        count, oldest = queue_of(m, "model", self.DEPTH, push=enters, value=i.payload, pop=leaves)
        promised = Signal()
        m.d.sync += promised.eq(queue.room)

        self.claim("none_lost_or_made_up", (count <= self.DEPTH) & (o.valid == (count.any() | i.valid)))
        self.claim("in_order", ~o.valid | (o.payload == oldest))
        self.claim("room", ~promised | i.ready)
        self.cover("full", count == self.DEPTH)
        self.cover("bypassed", leaves & (count == 0))


class CopiesReadAsOneMemory(Harness):
    """A memory that is copied for each of three write ports reads as a single one does."""

    DEPTH, PORTS = 4, 3

    def build(self, m: Module) -> None:
        places = range(self.DEPTH)
        writes = [
            Write(self.free(f"enable_{n}"), self.free(f"address_{n}", places), self.free(f"data_{n}", 2))
            for n in range(self.PORTS)
        ]
        for first, second in combinations(writes, 2):
            self.assume(~(first.enable & second.enable & (first.address == second.address)))
        addresses = [self.free(f"source_{n}", places) for n in range(2)]
        one, copies = (Cat(build(m, self.DEPTH, writes, addresses)) for build in (flop_regfile, lvt_regfile))

        self.claim("same_words", one == copies)
        self.cover("all_write_at_once", Cat(write.enable for write in writes).all())
        self.cover("two_words_differ", one[:2] != one[2:])


class ArbiterIsFair(Harness):
    """An arbiter of five grants one request whenever there is any, and a steady one within four turns."""

    COUNT = 5

    def build(self, m: Module) -> None:
        m.submodules.arbiter = arbiter = RoundRobin(self.COUNT)
        requests, grant = arbiter.requests, arbiter.grant
        m.d.comb += [requests.eq(self.free("requests", self.COUNT)), arbiter.hold.eq(self.free("hold"))]
        held = Signal.like(grant)
        m.d.sync += held.eq(Mux(arbiter.hold, grant, 0))

        self.claim("one_of_those_asking", grant == Mux(requests.any(), (1 << arbiter.winner) & requests, 0))
        self.claim("never_idle", grant.any() == requests.any())
        self.claim("hold_wins_again", ~(held & requests).any() | (grant == held))
        for number in range(self.COUNT):
            passed = Signal(range(self.COUNT + 1), name=f"passed_{number}")
            m.d.sync += passed.eq(Mux(requests[number] & ~grant[number], passed + ~arbiter.hold, 0))
            self.claim(f"bound_{number}", passed < self.COUNT)
            self.cover(f"longest_wait_{number}", passed == self.COUNT - 1)


class BanksAreSharedFairly(Harness):
    """Each bank that is asked for goes to one port, and no port passes a waiting one twice."""

    PORTS = 4

    def build(self, m: Module) -> None:
        m.submodules.arbiter = arbiter = BankArbiter(ports=self.PORTS, banks=2)
        requests, grants, banks = arbiter.requests, arbiter.grants, arbiter.banks
        served = grants & ~arbiter.locks
        unfinished = Signal(self.PORTS)
        held = Signal(self.PORTS)
        m.d.sync += [unfinished.eq(requests & ~served), held.eq(grants & arbiter.locks)]
        m.d.comb += [
            requests.eq(self.free("requests", self.PORTS) | unfinished),
            arbiter.locks.eq(self.free("locks", self.PORTS)),
        ]
        self.claim("lock_wins_again", (held & ~grants) == 0)
        for port, bank in enumerate(banks):
            last_bank = Signal(name=f"last_bank_{port}")
            m.d.comb += bank.eq(Mux(unfinished[port], last_bank, self.free(f"bank_{port}")))
            m.d.sync += last_bank.eq(bank)
            rivals = Cat(other == bank for other in banks)
            winners = sum(grants[other] & rivals[other] for other in range(self.PORTS))
            self.claim(f"one_winner_{port}", Mux(requests[port], winners == 1, ~grants[port]))
            passed_by = Signal(self.PORTS, name=f"passed_by_{port}")
            m.d.sync += passed_by.eq(Mux(requests[port] & ~grants[port], passed_by | (served & rivals), 0))
            self.claim(f"passed_once_{port}", (passed_by & served & rivals) == 0)
            self.cover(f"longest_wait_{port}", (passed_by | 1 << port).all())


class EccCorrectsOneAndDetectsTwo(Harness):
    """For any 64 bits, one flip among the 72 is corrected, and two are reported."""

    def build(self, m: Module) -> None:
        m.submodules.encoder, m.submodules.decoder = encoder, decoder = EccEncoder(), EccDecoder()
        data = self.free("data", DATA_BITS)
        first, second = (self.free(name, range(CODE_BITS)) for name in ("first", "second"))
        self.assume((first != second) | (first >= CODE_BITS))
        flips = Cat((first == bit) | (second == bit) for bit in range(CODE_BITS))
        count = (first < CODE_BITS) + (second < CODE_BITS)
        m.d.comb += [encoder.data.eq(data), decoder.code.eq(Cat(data, encoder.check) ^ flips)]

        self.claim("corrects", (count == 2) | (decoder.data == data))
        self.claim("reports", (decoder.corrected == (count == 1)) & (decoder.uncorrectable == (count == 2)))
        for errors in range(3):
            self.cover(f"{errors}_errors", count == errors)


class SramReturnsTheLastWrite(Harness):
    """On two ports and two banks, under any contention and stalls, a read gives the last value written.

    It watches the low bit of any one byte.
    """

    CONFIG = SramConfig(size=256, banks=2, ports=(WORD_BYTES, WORD_BYTES))
    OWED = 2

    def build(self, m: Module) -> None:
        m.submodules.sram = sram = Sram(self.CONFIG)
        byte, word = self.fixed("byte", 3), self.fixed("word", 5)
        last, written, writer = Signal(name="last"), Signal(name="written"), Signal(name="writer")

        def watched(data: Value) -> Value:
            return Array(data[::8])[byte]

        for number in range(len(self.CONFIG.ports)):
            request, response = sram.port(number).request, sram.port(number).response
            self._drive(m, number, request)
            m.d.comb += response.ready.eq(self.free(f"ready_{number}"))
            commits, answers = request.valid & request.ready, response.valid & response.ready
            there, writes = request.payload.address[3:8] == word, request.payload.op == Op.WRITE
            with m.If(commits & there & writes & request.payload.mask.bit_select(byte, 1)):
                m.d.sync += [last.eq(watched(request.payload.data)), written.eq(1), writer.eq(number)]
            due = Cat(there & ~writes & written, last)
            owed, oldest = queue_of(m, f"owed_{number}", self.OWED, push=commits, value=due, pop=answers)

            self.claim(f"one_response_each_{number}", (owed <= self.OWED) & (response.valid == owed.any()))
            with m.If(response.valid):
                self.claim(f"no_fault_{number}", response.payload.fault == Fault.NONE)
                self.claim(f"last_value_{number}", ~oldest[0] | (watched(response.payload.data) == oldest[1]))
            self.cover(f"reads_the_other_{number}", answers & oldest.all() & (writer != number))
            self.cover(f"loses_the_bank_{number}", request.valid & ~request.ready & (owed == 0))

    def _drive(self, m: Module, number: int, request: Any) -> None:
        """Any aligned reads and writes, each unchanged until it is taken."""
        choice = self.free(f"request_{number}", 23)
        kept, waits = Signal.like(choice, name=f"kept_{number}"), Signal(name=f"waits_{number}")
        now = Mux(waits, kept, choice)
        m.d.sync += [kept.eq(now), waits.eq(request.valid & ~request.ready)]
        payload = request.payload
        fields = Cat(
            request.valid, payload.op.as_value()[0], payload.address[3:8], payload.mask, payload.data[::8]
        )
        m.d.comb += fields.eq(now)
