"""The model of retirement: which instructions commit, and what becomes of their threads."""

from dataclasses import dataclass
from typing import NamedTuple

from .....hw.d1.scalar.ports import Cause, State
from .....hw.d1.scalar.scheduler import lane_pools
from ..wires import Fields, Wires

ALIVE = (State.RUNNING, State.SLEEPING)
FAULT_CAUSES = [cause.value for cause in Cause if cause != Cause.NONE]


class Rates(NamedTuple):
    """How likely each event is, for a thread or a lane, in a cycle."""

    fault: float
    redirect: float
    start: float
    credit: float


class Op(NamedTuple):
    """The instruction in a lane. One that was flushed as it issued is there, but is not `valid`."""

    valid: bool
    thread: int
    slot: int
    entry: Fields
    a: int
    b: int


class Retirement(NamedTuple):
    """What the other stages see of one cycle."""

    running: list[int]
    commits: list[bool]
    """For each lane."""
    restarts: dict[int, int]
    """The PC of each thread that is flushed."""
    flush_cache: bool


@dataclass
class _Thread:
    state: State = State.UNSTARTED
    cause: int = 0
    pc: int = 0
    value: int = 0
    retired: int = 0
    wake_pending: bool = False

    def fault(self, cause: int, pc: int, value: int) -> None:
        self.state = State.FAULTED
        self.cause = cause
        self.pc = pc
        self.value = value


class Retire:
    """Plays the units' faults and effects, and the ports that start, wake and stop threads."""

    def __init__(self, wires: Wires) -> None:
        config = wires.config
        self._wires = wires
        self.threads = [_Thread() for _ in range(config.threads)]
        self._started = 0
        self._control = lane_pools(config).index("control")
        self._checkers = [
            *(f"core_stack_check_{unit}__" for unit in range(config.integer_units)),
            "core_control__",
            *(f"core_address_{port}__" for port in range(config.memory_ports)),
        ]

    def cycle(self, ops: list[Op], rates: Rates) -> Retirement:
        wires = self._wires
        count = len(self.threads)
        running = [number for number, thread in enumerate(self.threads) if thread.state == State.RUNNING]
        start = wires.bits(count, rates.start)
        wake = wires.bits(count, 0.1)
        wires.drive("", start=start, wake=wake)
        entry = wires.word("entry")
        next_pc = wires.word("core_control__next_pc")
        starting = self._expect_status(ops[self._control].thread, start)

        faults = [
            self._play_fault(pins, op.valid and wires.chance(rates.fault))
            for pins, op in zip(self._checkers, ops, strict=False)
        ]
        effects = self._play_effects(ops[self._control], faults[self._control], rates)
        interruptions = self._play_interruptions(rates)
        commits = [False] * len(ops)
        restarts = {}
        for number, thread in enumerate(self.threads):
            lanes = [lane for lane, op in enumerate(ops) if op.valid and op.thread == number]
            fault = None
            for lane in sorted(lanes, key=lambda lane: ops[lane].slot):
                thread.pc = ops[lane].entry["pc"]
                fault = faults[lane] if lane < len(faults) and faults[lane]["valid"] else None
                commits[lane] = not fault
                thread.retired += not fault
                if fault or (lane == self._control and effects["redirect"]):
                    restarts[number] = next_pc
                    break

            in_control = self._control in lanes
            thread.wake_pending |= bool((wake | effects["wake"]) >> number & 1)
            if thread.state == State.SLEEPING or (in_control and effects["sleep"]):
                thread.state = State.RUNNING if thread.wake_pending else State.SLEEPING
                thread.wake_pending = False
            if in_control and effects["exit"]:
                thread.state = State.EXITED
                thread.value = faults[self._control]["value"]
            if fault:
                thread.fault(fault["cause"], thread.pc, fault["value"])
            if starting >> number & 1:
                thread = self.threads[number] = _Thread(State.RUNNING, pc=entry, retired=thread.retired)
                restarts[number] = entry
            if number in interruptions:
                thread.fault(*interruptions[number])
                restarts.setdefault(number, next_pc)
        return Retirement(running, commits, restarts, bool(start or effects["flush_cache"]))

    def _expect_status(self, in_control: int, start: int) -> int:
        """Returns the bits of `start` that take effect."""
        wires = self._wires
        for number, thread in enumerate(self.threads):
            status = {name: getattr(thread, name) for name in ("state", "cause", "pc", "value", "retired")}
            wires.expect(f"status_{number}_", **status)
        alive = sum(1 << number for number, thread in enumerate(self.threads) if thread.state in ALIVE)
        starting = start & ~alive
        wires.expect("", starting=starting)
        wires.expect("core_control__", starting=starting, new_program=bool(starting and not alive))
        wires.expect(
            "core_control__csr_inputs_", started=self._started, retired=self.threads[in_control].retired
        )
        self._started |= start
        return starting

    def _play_fault(self, pins: str, valid: bool) -> Fields:
        wires = self._wires
        return wires.noise(f"{pins}fault_", valid=valid, cause=wires.random.choice(FAULT_CAUSES))

    def _play_effects(self, op: Op, fault: Fields, rates: Rates) -> Fields:
        """A system instruction is its thread's oldest, and one that sleeps or exits also redirects."""
        wires = self._wires
        action = None
        if op.valid and op.slot == 0 and not fault["valid"] and wires.chance(4 * rates.fault):
            action = wires.random.choice(("sleep", "sleep", "exit", "flush_cache", "wake"))
        effects: Fields = {name: name == action for name in ("sleep", "exit", "flush_cache")}
        effects["redirect"] = any(effects.values()) or (op.valid and wires.chance(rates.redirect))
        effects["wake"] = wires.bits(len(self.threads), 0.5) if action == "wake" else 0
        wires.drive("core_control__effects_", **effects)
        return effects

    def _play_interruptions(self, rates: Rates) -> dict[int, tuple[int, int, int]]:
        """The cause, PC and value for each thread that ECC or the coprocessor stops. The latter wins."""
        wires = self._wires
        ports = wires.config.memory_ports
        stops = {}
        for port in range(ports):
            access = wires.noise(
                f"core_address_{port}__uncorrectable_",
                valid=wires.chance(rates.fault / 3),
                thread=wires.random.randrange(port, len(self.threads), ports),
            )
            if access["valid"]:
                stops[access["thread"]] = (Cause.UNCORRECTABLE.value, access["pc"], access["address"])
        for number, thread in enumerate(self.threads):
            cause = wires.random.choice(FAULT_CAUSES) if wires.chance(rates.fault / 4) else 0
            stop = wires.noise(f"dispatch_stop_{number}_", cause=cause)
            if cause and thread.state in ALIVE:
                stops[number] = (cause, stop["pc"], stop["value"])
        return stops
