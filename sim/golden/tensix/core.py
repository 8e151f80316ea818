"""An untimed model of a Tensix core: its processors take turns, and each call completes at once or blocks.

A program that is free of races gives the hardware's L1, and each processor's events and incidents. Queues
have no limit, the clock stands at `now`, and a transfer counts as in flight until a barrier covers it.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ....hw.config import TensixCoreConfig
from ....hw.riscv.isa import INSTRUCTION_BYTES, Instruction
from ....hw.tensix.circular_buffer.ports import Op
from ....hw.tensix.faults import WARNINGS, Cause
from ....hw.tensix.isa import DATA_MOVERS, PACK_WRITE, Control, Group, Processor
from ....hw.tensix.math.ports import DrainOp, MathOp
from ....hw.tensix.noc_ports import DESTS_BITS
from ..noc.mesh import Node
from .dataflow import BlockedError, Dataflow, Incident
from .engine import TileEngineModel
from .noc import NocModel
from .riscv import ProcessorModel, Trap

SILENT = {
    Group.CONTROL: (Control.HOLD, Control.CLOCK, Control.PLACE),
    Group.BUFFER: (Op.WRITE_POINTER, Op.READ_POINTER),
}
"""With `Group.VECTOR`, the calls that leave no `Event`."""


class Event(NamedTuple):
    """One call that a processor made, with its operands."""

    pc: int
    group: int
    function: int
    a: int
    b: int
    held: int


class CoreModel:
    """The core at `place` of `noc`, whose L1 is `l1`. `table` is RV32's instructions."""

    def __init__(
        self, table: Sequence[Instruction], config: TensixCoreConfig, noc: NocModel, place: Node
    ) -> None:
        memory = bytearray(config.l1_size)
        self.l1 = noc.l1[place] = np.frombuffer(memory, np.uint8)
        self.place = place
        self._noc = noc
        self.harts = [ProcessorModel(table, config.riscv, memory, partial(self._call, p)) for p in Processor]
        self.dataflow = Dataflow(config.circular_buffer, noc, place)
        self.engine = TileEngineModel(self.l1)
        self.now = 0
        self.running: set[Processor] = set()
        self.events: list[list[Event]] = [[] for _ in Processor]
        self.incidents: list[Incident] = []
        self.fault: Incident | None = None
        self._held = [0] * len(Processor)
        self._dests = [0] * len(Processor)
        self._reported: set[Processor] = set()
        """The processors whose current call has had an incident reported, which a retry must not repeat."""

    def tolerate(self, causes: Collection[Cause]) -> None:
        self._noc.tolerated = self.dataflow.buffers.tolerate = set(causes)

    def start(self, processors: Iterable[Processor]) -> None:
        for processor in set(processors) - self.running:
            self.harts[processor].start(INSTRUCTION_BYTES * processor)
            self.running.add(processor)

    def step(self) -> bool:
        """Gives each running processor one instruction. Returns whether any made progress."""
        return sum(self._step(processor) for processor in sorted(self.running)) > 0

    def _step(self, processor: Processor) -> bool:
        hart = self.harts[processor]
        if self.fault:
            return False
        try:
            outcome = hart.attempt()
        except BlockedError:
            return False
        traps: deque[Trap] = hart.refused
        if isinstance(outcome, Trap):
            traps.append(outcome)
            hart.skip()
        elif outcome.row.name == "wfi":
            self.running.remove(processor)
        while traps:
            cause, pc, address = traps.popleft()
            self._report(Incident(cause, processor, pc, address=address))
        return True

    def _report(self, incident: Incident) -> None:
        self.incidents.append(incident)
        if incident.cause not in self._noc.tolerated and incident.cause.value not in WARNINGS:
            self.fault = self.fault or incident

    def _call(self, processor: Processor, a: int, b: int) -> int:
        hart = self.harts[processor]
        event = Event(hart.pc, *hart.called(), a, b, self._held[processor])
        found: list[Incident] = []
        try:
            result = self._serve(processor, event, found)
        finally:
            if processor not in self._reported:
                for incident in found:
                    self._report(incident._replace(processor=processor, pc=event.pc))
                    self._reported.add(processor)
        if self.fault and not self.fault.late:
            raise BlockedError
        self._reported.discard(processor)
        silent = SILENT.get(_enum_member(Group, event.group), ())
        if event.group != Group.VECTOR.value and event.function not in (each.value for each in silent):
            self.events[processor].append(event)
        return result

    def _serve(self, processor: Processor, event: Event, found: list[Incident]) -> int:
        """Gives the result, and adds to `found` what is wrong, even if it then raises `BlockedError`."""
        _, code, function, a, b, held = event
        group = _enum_member(Group, code)
        engine = self.engine
        if group is Group.CONTROL and (control := _enum_member(Control, function)):
            return self._control(processor, control, a, b, found)
        if group is Group.BUFFER and (op := _enum_member(Op, function)):
            if processor is Processor.PACK and op is Op.PUSH and engine.writing:
                raise BlockedError
            return self.dataflow.buffer_call(processor, op, a, b, found)
        if group in (Group.NOC_0, Group.NOC_1) and processor in DATA_MOVERS:
            noc = int(group is Group.NOC_1)
            command = self.dataflow.command(function, noc, a, b, held=held, dests=self._dests[processor])
            if command:
                return self.dataflow.noc_call(processor, command, found)
        if (group, processor) == (Group.UNPACK, Processor.UNPACK) and function < 2:
            found += engine.unpack(function, a, b)
        elif (group, processor, function) == (Group.PACK, Processor.PACK, PACK_WRITE):
            found += engine.pack(a, b, held)
        elif processor is Processor.PACK and (drain := _engine_op(DrainOp, Group.PACK, group, function)):
            found += engine.drain(drain, a, b)
        elif processor is Processor.MATH and (math := _engine_op(MathOp, Group.MATH, group, function)):
            found += engine.math(math, a, b)
        else:
            found.append(Incident(Cause.ILLEGAL_COMMAND))
        return 0

    def _control(self, processor: Processor, control: Control, a: int, b: int, found: list[Incident]) -> int:
        match control:
            case Control.HOLD:
                self._held[processor] = a | b << 32
            case Control.DESTS:
                self._dests[processor] = min(a, 2**DESTS_BITS - 1)
            case Control.SETUP:
                found += self.dataflow.set_up(a, b, self._held[processor])
            case Control.FINISH if processor is Processor.PACK and not self.engine.drained:
                raise BlockedError
            case Control.RAISE:
                cause = _enum_member(Cause, a) if a else None
                found.append(Incident(cause, address=b) if cause else Incident(Cause.ILLEGAL_COMMAND))
            case Control.CLOCK:
                return self.now >> 32 if a == 1 else self.now % 2**32
            case Control.PLACE:
                return self.place[0] + 256 * self.place[1]
        return 0


def _enum_member(kind: Any, code: int) -> Any:
    """The member of an enum that has that code, if any."""
    return next((member for member in kind if member.value == code), None)


def _engine_op(kind: Any, own_group: Group, group: Group, function: int) -> Any:
    """The member of `kind` that a call gives to the math block, if any."""
    if group is Group.VECTOR:
        return kind.VECTOR if function == 0 else None
    return _enum_member(kind, function) if group is own_group and function != kind.VECTOR.value else None


def run(cores: Sequence[CoreModel], limit: int = 1_000_000) -> None:
    """Runs until every processor has stopped, sleeps or is halted."""
    for _ in range(limit):
        if not sum(core.step() for core in cores):
            return
    raise TimeoutError(f"the model is still running after {limit} instructions")
