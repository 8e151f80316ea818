"""Plays a processor and the blocks that it calls, on either side of the core's glue.

Each behaviour is a generator that yields once a cycle: it drives pins before the yield, and checks the
glue's after it. So five processors run at once, each written as straight-line code.
"""

from collections import defaultdict, deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from ....hw.config import L1_SIZES
from ....hw.tensix import noc_ports
from ....hw.tensix.circular_buffer.ports import Need, Op
from ....hw.tensix.core.control import SETUP_FAULT_LATENCY
from ....hw.tensix.core.summary import State
from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import BUFFER_SHAPE, DATA_MOVERS, NOC_FUNCTION, PACK_WRITE, Control, Group, Processor
from ....hw.tensix.math.ports import DrainOp, MathOp
from ....hw.tensix.tiles import (
    PACK_OPTIONS,
    THRESHOLD_SHIFT,
    UNPACK_OPTIONS,
)
from ....hw.tensix.torus.packet import L1_ADDRESS_BITS
from ....sim.golden.bit_fields import split
from ....sim.golden.tensix import tile_commands
from ....sim.golden.tensix.circular_buffer import ASSIGNMENTS, NUMBERS, WRAP
from ....sim.golden.tensix.core import SILENT
from ....sim.golden.tensix.dataflow import POINTERS, QUERIES, Incident
from ...kit.pins import Pins
from .bench import CoreRig
from .faults import exists
from .shell import MATH, PACKER, UNPACKERS, put_at_rest, riscv

T = TypeVar("T")
Behaviour = Generator[None, None, T]
CAUSES = [cause for cause in Cause if cause is not Cause.NONE]
TRANSFERS = [op.value for op in (noc_ports.Op.READ, noc_ports.Op.WRITE, *noc_ports.ATOMICS)]
ENGINE_FLAGS = (
    *(f"{unit}reading" for unit in UNPACKERS),
    *(f"{PACKER}writing", f"{MATH}status_finished", f"{MATH}status_drained"),
)


class Call(NamedTuple):
    pc: int
    group: int
    function: int
    a: int
    b: int


@dataclass
class Outcome:
    """What a call ends with. With a `cause`, it ends only once that has been reported."""

    result: int = 0
    cause: Cause = Cause.NONE
    buffer: int = 0
    address: int = 0


class Glue:
    """What the five `callers` share: the cycle, the noise on the core's inputs, and the incidents."""

    def __init__(self, rig: CoreRig) -> None:
        self.rig = rig
        self.random = rig.new_random()
        self.incident = Pins(rig, "incident_")
        self.setup = Pins(rig, "buffers__setup_")
        self.reports = {
            name: Pins(rig, f"{name}_") for name in ("noc__fault", "noc__warning", "buffers__fault")
        }
        self.expected: defaultdict[tuple[int, bool], deque[Incident]] = defaultdict(deque)
        self.callers = [Caller(self, processor) for processor in Processor]
        put_at_rest(rig)

    def expect(self, incident: Incident) -> None:
        self.expected[incident.processor, incident.late].append(incident)

    def _drive_noise(self) -> None:
        rig, random = self.rig, self.random
        for pin, width in (("now", 64), ("x", 8), ("y", 8), *((flag, 1) for flag in ENGINE_FLAGS)):
            rig.write(pin, random.getrandbits(width))
        rig.write("buffers__warnings", random.getrandbits(32))
        for port in (self.setup, *(port for caller in self.callers for port in caller.commands.values())):
            port.write(ready=(ready := random.random() < 0.6))
            if any(port is caller.commands.get("engine") for caller in self.callers):
                port.write(room=ready)
        for report in self.reports.values():
            report.write(cause=Cause.NONE)

    async def run(self, behaviours: Iterable[Behaviour[Any]]) -> None:
        """Until every one has returned, and every incident that is expected has come."""
        running = list(behaviours)
        while running or any(self.expected.values()):
            self._drive_noise()
            running = [each for each in running if next(each, True) is None]
            if self.rig.cycle > 1 and self.incident["valid"]:
                queue = self.expected[self.incident["processor"], bool(self.incident["late"])]
                assert queue, f"an incident with the cause {self.incident['cause']} was not expected"
                self.incident.expect(queue.popleft()._asdict())
                assert not self.rig.read("idle")
            await self.rig.step()


class Caller:
    """One processor, and the far end of each of its calls."""

    def __init__(self, glue: Glue, processor: Processor) -> None:
        rig = glue.rig
        self.glue, self.rig, self.random, self.processor = glue, rig, glue.random, processor
        self.port = Pins(rig, f"{riscv(processor)}call_")
        self.event = Pins(rig, f"event_{processor}_")
        self.status = Pins(rig, f"status_{processor}_")
        own = {
            Processor.UNPACK: {str(number): f"{unit}command_" for number, unit in enumerate(UNPACKERS)},
            Processor.MATH: {"engine": f"{MATH}math_"},
            Processor.PACK: {"engine": f"{MATH}drain_", str(PACK_WRITE): f"{PACKER}command_"},
        }.get(processor, {"noc": f"noc__client_{processor}_command_"})
        prefixes = own | {"buffers": f"buffers__command_{processor}_"}
        self.commands = {name: Pins(rig, prefix) for name, prefix in prefixes.items()}
        self.held = self.dests = self.linked = self.last_transfer_pc = 0
        self._due: dict[str, int] = {}
        self._calling = self._slept = False
        self._since = 0
        rig.write(f"{riscv(processor)}running", 1)

    def cycle(self, *may_offer: str) -> Behaviour[None]:
        """One cycle, in which no command port is valid but those named."""
        yield
        for name, port in self.commands.items():
            assert name in may_offer or not port["valid"], (
                f"{self.processor.name} sent a stray {name} command"
            )
        self.event.expect({"valid": bool(self._due), **self._due})
        self.status.expect({"calling": self._calling} | ({"since": self._since} if self._calling else {}))
        starting = self.port["valid"] and not self._calling
        if self._due or starting or self.port["ready"]:
            assert not self.rig.read("idle"), f"it is idle as a call of {self.processor.name} starts or ends"
        if starting:
            self._since, self._slept = self.rig.read("now") % 2**32, False
        self._due, self._calling = {}, bool(self.port["valid"] and not self.port["ready"])

    def rest(self, cycles: int) -> Behaviour[None]:
        self.port.write(valid=0)
        for _ in range(cycles):
            yield from self.cycle()

    def make(self, call: Call) -> Behaviour[None]:
        self.port.write(valid=1, **call._asdict())
        outcome = yield from self._serve(call)
        is_vector = call.group == Group.VECTOR.value and exists(self.processor, call.group, call.function)
        if outcome.cause is not Cause.NONE:
            self.glue.expect(
                Incident(outcome.cause, self.processor, call.pc, False, outcome.buffer, outcome.address)
            )
        if not is_vector:
            self.port.expect({"ready": 0})
            yield from self.cycle()
        while outcome.cause is not Cause.NONE and not self.port["ready"]:
            yield from self.cycle()
        self.port.expect({"ready": 1, "result": outcome.result})
        silent = [
            function.value for group, each in SILENT.items() if group.value == call.group for function in each
        ]
        if call.function not in silent and call.group != Group.VECTOR.value:
            self._due = call._asdict() | {"held": self.held, "since": self._since, "slept": self._slept}

    def _waits(self, waiting: object) -> None:
        """Notes whether the call slept on the tile engine in the last cycle, which the waves show too."""
        self._slept |= bool(waiting)
        state = self.rig.read(f"summary_{self.processor.name.lower()}_state")
        assert state == (State.NEEDS_ENGINE if waiting else State.RUNNING).value

    def _serve(self, call: Call) -> Behaviour[Outcome]:
        """Returns in the cycle in which the call's service is done."""
        if not exists(self.processor, call.group, call.function):
            yield from self.cycle()
            return Outcome(cause=Cause.ILLEGAL_COMMAND)
        match Group(call.group):
            case Group.CONTROL:
                serve = self._set_up if call.function == Control.SETUP.value else self._control
            case Group.BUFFER:
                serve = self._buffer
            case Group.NOC_0 | Group.NOC_1:
                serve = self._noc
            case group:
                is_tile = group is Group.UNPACK or (group is Group.PACK and call.function == PACK_WRITE)
                serve = self._tile if is_tile else self._engine
        return (yield from serve(call))

    def _uses_l1(self) -> bool:
        pins = {
            Processor.UNPACK: [f"{unit}reading" for unit in UNPACKERS],
            Processor.PACK: [f"{PACKER}writing"],
        }
        return any(map(self.rig.read, pins.get(self.processor, ())))

    def _is_unfinished(self) -> bool:
        done = {Processor.MATH: "finished", Processor.PACK: "drained"}.get(self.processor)
        return self._uses_l1() or bool(done and not self.rig.read(f"{MATH}status_{done}"))

    def _control(self, call: Call) -> Behaviour[Outcome]:
        read = self.rig.read
        yield from self.cycle()
        match Control(call.function):
            case Control.HOLD:
                self.held = call.a | call.b << 32
            case Control.DESTS:
                self.dests = min(call.a, 2**noc_ports.DESTS_BITS - 1)
                self.linked = call.b != 0
            case Control.FINISH:
                while self._is_unfinished():
                    self._waits(True)
                    self.port.expect({"ready": 0})
                    yield from self.cycle()
            case Control.RAISE if 0 < call.a <= len(CAUSES):
                return Outcome(cause=Cause(call.a), address=call.b)
            case Control.RAISE:
                return Outcome(cause=Cause.ILLEGAL_COMMAND)
            case Control.CLOCK:
                return Outcome(read("now") >> 32 * (call.a == 1))
            case Control.PLACE:
                return Outcome(read("x") + 256 * read("y"))
        return Outcome()

    def _set_up(self, call: Call) -> Behaviour[Outcome]:
        glue = self.glue
        page_size, base = divmod(self.held, 2**32)
        shape = split(BUFFER_SHAPE, call.b)
        bad = Outcome(0, Cause.BAD_BUFFER, call.a, base)
        yield from self.cycle()
        if call.a >= self.rig.config.buffers:
            return Outcome(0, Cause.NO_SUCH_BUFFER, call.a, call.a)
        if shape["pages"] and max(base, page_size) >> L1_ADDRESS_BITS:
            return bad
        setup = shape | {"buffer": call.a, "base": base % 2**L1_ADDRESS_BITS}
        setup["page_size"] = page_size % 2**L1_ADDRESS_BITS
        overtaken = 0
        while not (glue.setup["valid"] and all(glue.setup[name] == value for name, value in setup.items())):
            overtaken += glue.setup["valid"]
            assert overtaken < len(Processor), f"{self.processor.name}'s setup is starved, or was changed"
            self.port.expect({"ready": 0})
            yield from self.cycle()
        glue.setup.expect({"ready": 1})
        for _ in range(SETUP_FAULT_LATENCY):
            assert not self.rig.read("idle") and not self.port["ready"]
            yield from self.cycle()
            glue.setup.expect({"valid": 0})
        return bad if self.rig.read("buffers__warnings") >> Cause.BAD_BUFFER.value & 1 else Outcome()

    def _buffer(self, call: Call) -> Behaviour[Outcome]:
        op, random = Op(call.function), self.random
        command = self.commands["buffers"]
        response = Pins(self.rig, f"buffers__response_{self.processor}_")
        hands_over = (self.processor, op) in ((Processor.UNPACK, Op.POP), (Processor.PACK, Op.PUSH))

        def cycle(*may_offer: str) -> Behaviour[bool]:
            yield from self.cycle(*may_offer)
            held_back = hands_over and self._uses_l1()
            self._slept |= held_back
            return held_back

        def refusal(cause: Cause) -> Outcome:
            return Outcome(0, cause, call.a, call.a if cause is Cause.NO_SUCH_BUFFER else call.b)

        limit = 2**L1_ADDRESS_BITS if op in ASSIGNMENTS else WRAP
        if call.a >= NUMBERS or (call.b >= limit and op not in POINTERS):
            yield from cycle()
            if call.a >= NUMBERS:
                return refusal(Cause.NO_SUCH_BUFFER)
            blocks = op in (Op.RESERVE, Op.WAIT)
            return Outcome() if op in QUERIES else refusal(Cause.NEVER_MET if blocks else Cause.PAST_END)
        while True:
            held_back = yield from cycle("buffers")
            command.expect({"valid": not held_back, "op": op, "buffer": call.a})
            command.expect({"address" if op in ASSIGNMENTS else "pages": call.b})
            assert not self.port["ready"] and (held_back or not self.rig.read("idle"))
            if command["valid"] and command["ready"]:
                break
        yield from cycle()
        assert not self.rig.read("idle")
        sleep = random.choice((0, 0, 3))
        for _ in range(sleep):
            self.rig.write(f"buffers__waits_{self.processor}_need", random.choice((Need.DATA, Need.SPACE)))
            response.offer(random, valid=0, cause=Cause.NONE)
            yield from cycle()
            self._slept = True
        self.rig.write(f"buffers__waits_{self.processor}_need", Need.NOTHING)
        cause = random.choice(
            (Cause.NONE, Cause.NONE, Cause.NO_SUCH_BUFFER if sleep else random.choice(CAUSES))
        )
        beat = response.offer(random, valid=1, cause=cause)
        yield from cycle()
        response.write(valid=0)
        if cause is not Cause.NONE:
            return refusal(cause)
        return Outcome(beat["address"] if op in POINTERS else beat["enough"] * (op in QUERIES))

    def _noc(self, call: Call) -> Behaviour[Outcome]:
        rig, random, command = self.rig, self.random, self.commands["noc"]
        response = Pins(rig, f"noc__client_{self.processor}_response_")
        fields = split(NOC_FUNCTION, call.function) | {"noc": call.group == Group.NOC_1.value}
        fields |= {
            "local": call.a,
            "compare": call.a,
            "length": call.b,
            "value": call.b,
            "linked": self.linked,
        }
        while True:
            yield from self.cycle("noc")
            yields = self.processor is DATA_MOVERS[1] and self.glue.callers[0].commands["noc"]["valid"]
            command.expect(fields | {"valid": not yields, "remote": self.held, "num_dests": self.dests})
            assert not self.port["ready"] and not rig.read("idle")
            if command["valid"] and command["ready"]:
                break
        is_transfer = fields["op"] in TRANSFERS
        self.last_transfer_pc = call.pc if is_transfer else self.last_transfer_pc
        yield from self.cycle()
        assert not rig.read("idle")
        sleep = random.choice((0, 0, 0, 3))
        for left in reversed(range(sleep)):
            rig.write(f"noc__client_{self.processor}_wait_blocked", left > 0)
            yield from self.cycle()
            self._slept = True
        outcome = Outcome() if sleep else self._noc_report(call, response, is_transfer)
        response.write(valid=1, value=(value := random.getrandbits(32)))
        yield from self.cycle()
        response.write(valid=0, cause=Cause.NONE)
        outcome.result = value
        return outcome

    def _noc_report(self, call: Call, response: Pins, is_transfer: bool) -> Outcome:
        """Has the NoC refuse the command, warn of it, warn of an address a bit away, or say nothing."""
        random, reports = self.random, self.glue.reports
        cause = random.choice(CAUSES)
        match random.randrange(5):
            case 0:
                response.write(cause=cause)
                return Outcome(0, cause, 0, self.held)
            case 1:
                response.write(cause=cause)
                fault = reports["noc__fault"].offer(random, cause=cause, client=self.processor)
                return Outcome(0, cause, 0, fault["address"])
            case 2 | 3:
                address = random.choice((call.a, self.held)) ^ random.getrandbits(1) << random.randrange(64)
                warning = reports["noc__warning"].offer(
                    random, cause=cause, client=self.processor, address=address
                )
                if address == call.a or (is_transfer and address == self.held):
                    return Outcome(0, cause, 0, address)
                self.glue.expect(
                    Incident(cause, self.processor, self.last_transfer_pc, True, warning["buffer"], address)
                )
        return Outcome()

    def _tile(self, call: Call) -> Behaviour[Outcome]:
        name = str(call.function)
        command = self.commands[name]
        options = split(UNPACK_OPTIONS if self.processor is Processor.UNPACK else PACK_OPTIONS, call.b)
        is_bad = not tile_commands.is_legal(call.a, options, self.rig.config.l1_size)
        for _ in range(1 + tile_commands.has_stride(options)):
            yield from self.cycle()
        if is_bad:
            self.glue.expect(Incident(Cause.BAD_TILE_ADDRESS, self.processor, call.pc, address=call.a))
            yield from self.cycle()
        yield from self.cycle(name)
        while is_bad and not command["valid"]:
            yield from self.cycle(name)
        address = L1_SIZES[-1] if call.a >> L1_ADDRESS_BITS else call.a
        fields = {"valid": 1, "address": address} | {
            f"options_{key}": value for key, value in options.items()
        }
        if self.processor is Processor.PACK:
            fields["threshold"] = self.held % 2**31 >> THRESHOLD_SHIFT
        yield from self._hand_over(name, fields)
        return Outcome()

    def _engine(self, call: Call) -> Behaviour[Outcome]:
        cause = self.random.choice((Cause.NONE, Cause.NONE, Cause.DST_INDEX, self.random.choice(CAUSES)))
        cause = Cause.NONE if call.group == Group.VECTOR.value else cause
        self.commands["engine"].write(cause=cause)
        yield from self.cycle("engine")
        ops = MathOp if self.processor is Processor.MATH else DrainOp
        op = ops.VECTOR.value if call.group == Group.VECTOR.value else call.function
        yield from self._hand_over("engine", {"valid": 1, "op": op, "a": call.a, "b": call.b})
        names_two_tiles = op == ops.TILES.value
        index = max(call.a, call.b) if names_two_tiles else call.a
        return Outcome(cause=cause, address=index * (cause is Cause.DST_INDEX))

    def _hand_over(self, name: str, fields: dict[str, int]) -> Behaviour[None]:
        """Holds the glue to offering `fields`, from the cycle that has just ended, until they are taken."""
        command = self.commands[name]
        while True:
            command.expect(fields)
            self._waits(not command["ready"])
            if command["ready"]:
                return
            self.port.expect({"ready": 0})
            yield from self.cycle(name)
