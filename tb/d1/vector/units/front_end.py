"""Unit tests of the instruction decoder and the scheduler, against their reference models.

Every bit of every operand is random, and spans lie anywhere in the largest SRAM.
"""

from itertools import product
from random import Random

from .....hw.config import VectorConfig
from .....hw.d1.isa import FORMAT_ENTRIES, REGISTERS, TABLE, VECTOR_TABLE, Load, Setting, Simd, Store
from .....hw.d1.scalar.ports import DISPATCH_CREDITS, DISPATCH_WIDTH, PC_BITS, STOP, XLEN
from .....hw.d1.vector.decode import InstructionDecoder
from .....hw.d1.vector.ports import FORMAT_ENTRY, VECTOR_FLAGS
from .....hw.d1.vector.scalar_results import ScalarResults
from .....hw.d1.vector.scheduler import VectorScheduler
from .....hw.numeric.formats import BIASES, Format, Rounding
from .....hw.numeric.matmul.ports import OPERAND_FORMATS
from .....sim.golden.bit_fields import split
from .....sim.golden.d1.elements import Entry
from ....kit import Rig, case
from ....kit.pins import Pins, sparse_or_dense
from ....kit.side_by_side import SideBySide
from ..ops import Op, shape
from .decoded import LARGEST_SRAM, PRODUCTS, SPAN_LINES, Fields, any_word, predecode, prefixed
from .scheduler_model import NO_STOP, UNIT_NAMES, Completion, Context, Queued, Scheduler, suits_a_product

MOST_STORES = 15
"""How many of a thread's stores the scoreboard can count."""
KINDS = [
    [row for row in VECTOR_TABLE if isinstance(row.function, kind)]
    for kind in (*dict.fromkeys(type(row.function) for row in VECTOR_TABLE), Simd, Load, Store, Setting)
] + [[TABLE["vload"]]] * 2
"""Groups of instructions that are drawn equally often, so that every unit has work."""


class FrontEnd(SideBySide):
    """The top level for these tests, and for that of the scalar results."""

    def __init__(self, config: VectorConfig) -> None:
        super().__init__(
            decoder=InstructionDecoder(sets=config.sets),
            results=ScalarResults(),
            scheduler=VectorScheduler(threads=config.vector_threads),
        )


def _number(random: Random, bits: int) -> int:
    """Noise, a small number, or a small number with one more bit."""
    small = random.getrandbits(random.randrange(7))
    return random.choice((random.getrandbits(bits), small, small | 1 << random.randrange(bits)))


@case(cycles=10_000, top=FrontEnd)
async def the_decoder_gives_each_instructions_operands_units_span_and_fault(rig: Rig[VectorConfig]) -> None:
    random, pins = rig.new_random(), Pins(rig, "decoder_")
    address_bits = (LARGEST_SRAM - 1).bit_length()
    for row in (*VECTOR_TABLE * 30, *[TABLE["mstore"]] * 600, *[TABLE["vformat"], TABLE["vload"]] * 200):
        address, stride = (
            sparse_or_dense(random, address_bits) | (random.random() < 0.3) << random.randrange(32)
            for _ in range(2)
        )
        word = any_word(random, row) ^ (random.random() < 0.2) << random.randrange(32)
        rs2 = shape(stride, _number(random, 16), _number(random, 16))
        op, pc = Op(word, random.getrandbits(32) << 32 | address, rs2), random.getrandbits(PC_BITS)
        pins.offer(random, i_instruction=op.word, i_rs1=op.rs1, i_rs2=op.rs2, i_pc=pc)
        await rig.step()
        try:
            pins.expect(prefixed("o", predecode(op, pc, rig.config.sets)))
        except AssertionError as error:
            raise AssertionError(f"{error}, for {op}") from None


class Traffic:
    """Plays the scalar core and the units, at rates that `vary` draws."""

    def __init__(self, rig: Rig[VectorConfig]) -> None:
        self._random = rig.new_random()
        self._pins = Pins(rig, "scheduler_")
        self._sets = rig.config.sets
        self.vary()

    def vary(self) -> None:
        random = self._random
        self._free_rate = random.choice((0.5, 0.9, 1))
        self._finish_rate = random.choice((0.03, 0.3, 0.8))
        self._fault_rate = random.choice((0, 0, 0.05))
        self._kinds = random.choice((KINDS, KINDS, [[TABLE["vload"], *[TABLE["vstoref"]] * 2]]))

    def _instruction(self, context: Context) -> Fields:
        random = self._random
        row = random.choice(random.choice(self._kinds))
        rs1, operands = random.getrandbits(XLEN), {}
        if row.function is Setting.LENGTH:
            rs1 = _number(random, XLEN)
        if random.random() >= 4 * self._fault_rate:
            operands["set"] = random.randrange(self._sets)
            if row.function is Setting.FORMAT:
                type = random.choice((*OPERAND_FORMATS, *Format))
                entry = Entry(type, random.choice(list(Rounding)), random.choice(BIASES))
                rs1 = rs1 >> FORMAT_ENTRY.size << FORMAT_ENTRY.size | entry.bits
            suitable = [n for n in range(FORMAT_ENTRIES) if suits_a_product(context.table[n])]
            if row.function in PRODUCTS and suitable:
                operands |= {name: random.choice(suitable) for name in ("format", "format_b")}
        op = Op(any_word(random, row, **operands), rs1, random.getrandbits(XLEN))
        return predecode(op, random.getrandbits(PC_BITS), self._sets) | self._span(context)

    def _span(self, context: Context) -> Fields:
        """Its ends equal those of the outstanding stores, or first differ from them in any one bit."""
        random, bits = self._random, SPAN_LINES.bit_length() - 1
        place = random.randrange(bits + 2)
        near = (
            random.choice(context.store_span) ^ 1 << place >> 2 ^ random.getrandbits(place) >> 2
        ) % SPAN_LINES
        first, last = sorted((near, random.choice((near, near, random.getrandbits(bits)))))
        return {"span_first": first, "span_last": last}

    def _completion(self, thread: int, context: Context) -> Completion:
        random = self._random
        completion = Completion(
            written=context.pending & random.getrandbits(REGISTERS),
            claimed=random.getrandbits(REGISTERS) & random.getrandbits(REGISTERS) * (random.random() < 0.3),
            store_finished=context.stores > 0 and random.random() < self._finish_rate,
            flags=(random.random() < 0.2) << random.randrange(VECTOR_FLAGS.size),
            fault=split(STOP, random.getrandbits(STOP.size))
            if random.random() < self._fault_rate
            else NO_STOP,
        )
        fields = {"written": completion.written, "claimed": completion.claimed}
        fields["store_finished"] = completion.store_finished
        fields |= prefixed("flags", split(VECTOR_FLAGS, completion.flags)) | prefixed(
            "fault", completion.fault
        )
        self._pins.write(**prefixed(f"completions_{thread}", fields))
        return completion

    def drive(self, model: Scheduler) -> Fields:
        """Drives one cycle's inputs, and returns the outputs that the model expects."""
        random, pins, contexts = self._random, self._pins, model.contexts
        free = {unit for unit in UNIT_NAMES if random.random() < self._free_rate}
        if any(context.stores == MOST_STORES for context in contexts):
            free.discard("store")
        pins.write(**{f"{unit}_free": unit in free for unit in UNIT_NAMES})
        starting = [
            not each.busy and random.random() < (0.3 if each.stop["cause"] else 0.002) for each in contexts
        ]
        pins.write(start=sum(starts << thread for thread, starts in enumerate(starting)))
        room = [DISPATCH_CREDITS - len(context.queue) for context in contexts]
        outputs = model.clock(free, [self._completion(*each) for each in enumerate(contexts)])

        arriving = [0] * len(contexts)
        for lane in range(DISPATCH_WIDTH):
            thread = random.randrange(len(contexts))
            if room[thread] > arriving[thread].bit_count() and random.random() < 0.8:
                fields = self._instruction(contexts[thread])
                pins.write(**prefixed(f"decoded_{lane}", fields))
                contexts[thread].queue.append(Queued(fields, model.cycle - 1))
                arriving[thread] |= 1 << lane
        for thread, context in enumerate(contexts):
            pins.write(**{f"arriving_{thread}": arriving[thread]})
            if starting[thread]:
                context.start()
        return outputs


@case(cycles=20_000, top=FrontEnd)
async def the_scheduler_issues_in_the_very_cycle_that_the_rules_allow(rig: Rig[VectorConfig]) -> None:
    """Each run ends in a reset in mid-traffic."""
    traffic, pins = Traffic(rig), Pins(rig, "scheduler_")
    for length, _ in product((450, 100, 20, 20, 20), range(8)):
        model = Scheduler(rig.config.vector_threads)
        for cycle in range(length):
            if cycle % 60 == 0:
                traffic.vary()
            expected = traffic.drive(model)
            await rig.step()
            pins.expect(expected)
        await rig.reset()
