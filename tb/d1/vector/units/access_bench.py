"""The environment of a load or store unit: a guard, and an SRAM of 2^32 bytes that may refuse any line."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from .....hw.common.sram.protocol import ADDRESS_BITS, Fault
from .....hw.config import LINE_BYTES, VectorConfig
from .....hw.d1.guard import GUARD, LINE_BITS
from .....hw.d1.isa import LANES, VECTOR_BYTES, Instruction
from .....hw.d1.scalar.ports import PC_BITS, Cause
from .....hw.d1.vector.ports import FORMAT_ENTRY, THREADS, VECTOR_BITS, VECTOR_FLAGS
from .....hw.numeric.formats import BIASES, Format, Rounding
from .....sim.golden.bit_fields import join, split
from .....sim.golden.d1.elements import Entry, Line
from .....sim.golden.d1.guard import Guard
from .....sim.golden.d1.simd import EVERY_ELEMENT
from ....kit import Beat, Rig
from ....kit.pins import Pins, sparse_or_dense
from ..ops import Op
from .decoded import Fields, any_word, chosen_operands, predecode, prefixed
from .offered import Issuer

REFUSALS = {Fault.OUT_OF_RANGE: Cause.ACCESS_OUT_OF_RANGE, Fault.UNCORRECTABLE: Cause.UNCORRECTABLE}


class Access(NamedTuple):
    """A load or a store, with the state that it issues with."""

    operands: Fields
    fields: Fields
    """Of `ISSUE`."""
    address: int
    mask: int
    entry: Entry | None
    """The format, if it converts."""


class Answer(NamedTuple):
    """The SRAM's response to one line, and what the unit must make of it."""

    response: Beat
    outputs: Fields


class AccessBench(ABC):
    """Checks a unit's requests, faults, `accessed` and `idle`. A subclass adds the instructions and data."""

    def __init__(self, rig: Rig[VectorConfig], unit: str, read_ports: Sequence[str]) -> None:
        self.rig, self.unit, self.random = rig, unit, rig.new_random()
        self.pins = Pins(rig, f"{unit}_")
        self._read_ports = read_ports
        self._requests = rig.scoreboard(f"{unit}_memory_request")
        self._accessed = rig.scoreboard(f"{unit}_accessed")
        self._responses = rig.source(f"{unit}_memory_response")
        self._guard = Guard()
        self._forget()
        rig.monitor(f"{unit}_memory_request").on_beat(self._answer)
        rig.each_cycle(self._clock)

    def _forget(self) -> None:
        self.issuer = Issuer(self.rig, f"{self.unit}_", self.random, self._read_ports)
        self.finished = self.lines_expected = self.lines_answered = 0
        self._unrequested: deque[Answer] = deque()
        self._unanswered: deque[Answer] = deque()

    @abstractmethod
    def send(self) -> None:
        """Queues one random instruction, and what is expected of it."""

    @abstractmethod
    def check(self) -> None:
        """Checks the cycle that has just ended, and counts what `finished` in it."""

    async def run(self, batches: int, length: int) -> None:
        """Each batch has its own guard and stalls. Some are cut short by a reset."""
        random, rig = self.random, self.rig
        for _ in range(batches):
            bounds = [random.getrandbits(random.choice((0, LINE_BITS, LINE_BITS))) for _ in GUARD.members]
            bounds = sorted(bounds) if random.random() < 0.8 else bounds
            self._guard = Guard(*(LINE_BYTES * line for line in bounds))
            self.pins.write(
                **{f"guard_{name}": line for name, line in zip(GUARD.members, bounds, strict=True)}
            )
            rates = random.choices((0, 0, 0.3, 0.6), k=4)
            self.issuer.gaps, self.issuer.refusals, self._responses.idle, stall = rates
            rig.sink(f"{self.unit}_memory_request", stall=stall)
            total = self.finished + length
            for _ in range(length):
                self.send()
            if random.random() < 0.2:
                await rig.step(random.randrange(4, 20))
                self.pins.write(issue_valid=0)
                await rig.reset()
                self._forget()
            else:
                await rig.until(lambda total=total: self.finished == total)
                await rig.drain()

    def access(self, row: Instruction, rs2: int) -> Access:
        """Its address is anywhere, or first differs from one of the guard's bounds in any one bit."""
        random, guard = self.random, self._guard
        bound = random.choice((guard.null_end, guard.read_only_start, guard.read_only_end))
        place = random.randrange(ADDRESS_BITS)
        near = bound ^ 1 << place ^ random.getrandbits(place)
        address = random.choice((near, near, sparse_or_dense(random, ADDRESS_BITS)))
        address -= address % random.choice((1, 1, LINE_BYTES))
        op = Op(any_word(random, row), random.getrandbits(32) << 32 | address, rs2)
        operands = row.fields(op.word)
        op = op._replace(rs1=(op.rs1 - LINE_BYTES * operands.get("lines", 0)) % 2**64)
        entry = Entry(random.choice(list(Format)), random.choice(list(Rounding)), random.choice(BIASES))
        lone = 1 << random.randrange(LANES if "format" in operands else VECTOR_BYTES)
        mask = random.choice((lone, lone, sparse_or_dense(random, VECTOR_BYTES), random.getrandbits(64)))
        fields = {
            "thread": random.randrange(THREADS),
            "state_mask": mask,
            **prefixed("op", predecode(op, random.getrandbits(PC_BITS), sets=8)),
            **chosen_operands(op.word, entry.bits),
            **prefixed("formats_a", split(FORMAT_ENTRY, entry.bits)),
        }
        mask = mask if operands.get("masked") else EVERY_ELEMENT
        return Access(operands, fields, address, mask, entry if "format" in operands else None)

    def expect_line(self, access: Access, line: Line, *, writes: bool) -> bool:
        """Expects one request. Returns whether the guard allows it. A read's `data` is the response."""
        random, origin = self.random, {"thread": access.fields["thread"], "pc": access.fields["op_pc"]}
        forbidden = self._guard.fault_for(range(line.address, line.address + LINE_BYTES), writes=writes)
        request = {"op": int(writes), "address": line.address}
        self._requests.expect(request | ({"mask": 0 if forbidden else line.mask} if writes else {}), access)
        if not forbidden:
            self._accessed.expect(origin | {"address": line.address, "mask": line.mask}, access)
        refusal = random.choice(list(REFUSALS)) if random.random() < 0.1 else Fault.NONE
        cause = forbidden or REFUSALS.get(refusal)
        stop = {"cause": cause.value, "pc": origin["pc"], "value": line.address} if cause else {"cause": 0}
        data = random.getrandbits(VECTOR_BITS) if writes else line.data
        response = {"data": data, "fault": refusal.value, "corrected": random.getrandbits(1)}
        outputs = prefixed("fault", stop) | {"response_thread": origin["thread"]}
        self._unrequested.append(Answer(response, outputs))
        self.lines_expected += 1
        return not forbidden

    def flags(self, prefix: str) -> int:
        return join(
            VECTOR_FLAGS, **{str(name): self.pins[f"{prefix}_{name}"] for name in VECTOR_FLAGS.members}
        )

    def _answer(self, request: Beat) -> None:
        self._unanswered.append(self._unrequested.popleft())
        self._responses.send(self._unanswered[-1].response)

    def _clock(self) -> None:
        self.pins.expect({"idle": self.issuer.issued == self.finished})
        if self.rig.monitor(f"{self.unit}_memory_response").transferred:
            self.pins.expect(self._unanswered.popleft().outputs)
            self.lines_answered += 1
        elif self.pins["fault_cause"]:  # A response that is held up shows its fault meanwhile.
            assert self.pins["memory_response_valid"], "there is a fault, but no response"
            self.pins.expect(self._unanswered[0].outputs)
        self.check()
        self.issuer.clock()
