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
    """The instruction in a lane, with its operands."""

    valid: bool
    thread: int
    slot: int
    entry: Fields
    a: int
    b: int


class Retirement(NamedTuple):
    """What the other stages see of one cycle."""

    running: list[int]
    flushed: list[int]
    live: list[bool]
    """For each lane, as is the next."""
    commits: list[bool]
    starts: dict[int, int]
    """The PC of each thread that starts."""
    redirects: dict[int, int]
    """And of the one that is redirected, if any."""
    flush_cache: bool
    ecc_error: bool


class _Executed(NamedTuple):
    """What a thread did in execute, which changes its status in the next cycle."""

    retired: int = 0
    pc: int | None = None
    fault: Fields | None = None
    sleeps: bool = False
    exit_status: int | None = None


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

    def follow(self, executed: _Executed, woken: bool) -> None:
        self.retired += executed.retired
        if self.state not in ALIVE:
            return
        self.pc = self.pc if executed.pc is None else executed.pc
        self.wake_pending |= woken
        if self.state == State.SLEEPING or executed.sleeps:
            self.state = State.RUNNING if self.wake_pending else State.SLEEPING
            self.wake_pending = False
        if executed.exit_status is not None:
            self.state = State.EXITED
            self.value = executed.exit_status
        if executed.fault:
            self.fault(executed.fault["cause"], self.pc, executed.fault["value"])


class Retire:
    """Plays the units' faults and effects, and the ports that start, wake and stop threads."""

    def __init__(self, wires: Wires) -> None:
        config = wires.config
        self._wires = wires
        self.threads = [_Thread() for _ in range(config.threads)]
        self._started = 0
        self._control = lane_pools(config).index("control")
        self._executed = [_Executed()] * config.threads
        self.results: list[int] = []
        """What the integer units give in this cycle."""
        self._running: list[int] = []
        self._flushed = list(range(config.threads))

    def cycle(self, ops: list[Op], rates: Rates) -> Retirement:
        wires = self._wires
        count = len(self.threads)
        start = wires.bits(count, rates.start)
        wake = wires.bits(count, 0.1)
        wires.drive("", start=start, wake=wake)
        entry = wires.word("entry")
        next_pc = wires.word("core_control__next_pc")
        control = ops[self._control]
        wires.drive("core_control__resolved_", thread=control.thread)
        starting = self._expect_status(control, start)

        live = [op.valid and op.thread not in self._flushed for op in ops]
        control = control._replace(valid=live[self._control])
        faults = self._play_faults([*ops[: self._control], control, *ops[self._control + 1 :]], rates)
        effects = self._play_effects(control, faults[self._control], rates)
        redirects = {control.thread: next_pc} if effects["redirect"] else {}
        on_path = [
            is_live and not (op.thread in redirects and op.slot > control.slot)
            for op, is_live in zip(ops, live, strict=True)
        ]
        commits = [False] * len(ops)
        starts = {number: entry for number in range(count) if starting >> number & 1}
        interruptions, ecc_error = self._play_interruptions(rates)
        retirement = Retirement(
            self._running,
            self._flushed,
            live,
            commits,
            starts,
            redirects,
            bool(start or effects["flush_cache"]),
            ecc_error,
        )

        self._running = []
        self._flushed = []
        for number, thread in enumerate(self.threads):
            thread.follow(self._executed[number], woken=bool((wake | effects["wake"]) >> number & 1))
            if number in starts:
                thread = self.threads[number] = _Thread(State.RUNNING, pc=entry, retired=thread.retired)
            if number in interruptions:
                thread.fault(*interruptions[number])

            executed = _Executed()
            lanes = [lane for lane, op in enumerate(ops) if on_path[lane] and op.thread == number]
            for lane in sorted(lanes, key=lambda lane: ops[lane].slot):
                fault = faults[lane] if lane < len(faults) and faults[lane]["valid"] else None
                commits[lane] = not fault
                executed = _Executed(executed.retired + (not fault), ops[lane].entry["pc"], fault)
                if fault:
                    break
            if self._control in lanes:
                exit_status = faults[self._control]["value"] if effects["exit"] else None
                executed = executed._replace(sleeps=bool(effects["sleep"]), exit_status=exit_status)
            self._executed[number] = executed

            if thread.state == State.RUNNING and not executed.sleeps and executed.exit_status is None:
                self._running.append(number)
            if number not in self._running or number in redirects or executed.fault:
                self._flushed.append(number)
        return retirement

    def _expect_status(self, control: Op, start: int) -> int:
        """Returns the bits of `start` that take effect."""
        wires = self._wires
        for number, thread in enumerate(self.threads):
            status = {name: getattr(thread, name) for name in ("state", "cause", "pc", "value", "retired")}
            wires.expect(f"status_{number}_", **status)
        alive = sum(1 << number for number, thread in enumerate(self.threads) if thread.state in ALIVE)
        starting = start & ~alive
        wires.expect("", starting=starting)
        wires.expect("core_control__", starting=starting, new_program=bool(starting and not alive))
        wires.expect("core_control__csr_inputs_", started=self._started)
        if control.valid:
            wires.expect("core_control__csr_inputs_", retired=self.threads[control.thread].retired)
        self._started |= start
        return starting

    def _play_faults(self, ops: list[Op], rates: Rates) -> list[Fields]:
        """A `FAULT` for each lane that can fault. An integer lane's value is its result."""
        wires = self._wires
        faults: list[Fields] = []
        self.results = [wires.word(f"core_integer_{lane}__result") for lane in range(self._control)]
        for lane, op in enumerate(ops[: self._control + 1 + wires.config.memory_ports]):
            valid = op.valid and wires.chance(rates.fault)
            if lane < self._control:
                wires.drive(f"core_stack_check_{lane}__", overflows=valid)
                faults.append(
                    {"valid": valid, "cause": Cause.STACK_OVERFLOW.value, "value": self.results[lane]}
                )
            else:
                pins = (
                    "core_control__"
                    if lane == self._control
                    else f"core_address_{lane - self._control - 1}__"
                )
                faults.append(
                    wires.noise(f"{pins}fault_", valid=valid, cause=wires.random.choice(FAULT_CAUSES))
                )
        return faults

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

    def _play_interruptions(self, rates: Rates) -> tuple[dict[int, tuple[int, int, int]], bool]:
        """The cause, PC and value for each thread that ECC or the coprocessor stops. The latter wins.

        Also returns whether there is an ECC error.
        """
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
        ecc_error = bool(stops)
        for number, thread in enumerate(self.threads):
            cause = wires.random.choice(FAULT_CAUSES) if wires.chance(rates.fault / 4) else 0
            stop = wires.noise(f"dispatch_stop_{number}_", cause=cause)
            if cause and thread.state in ALIVE:
                stops[number] = (cause, stop["pc"], stop["value"])
        return stops, ecc_error
