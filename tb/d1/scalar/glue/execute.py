"""The model of the issue crossbar and of the execute stage's wiring: lanes, trace and dispatch credits."""

from typing import NamedTuple

from .....hw.d1.scalar.pipeline import REGISTER_BITS
from .....hw.d1.scalar.ports import DISPATCH_CREDITS, DISPATCH_WIDTH, XLEN
from .....hw.d1.scalar.scheduler import lane_pools, may_use
from .....hw.riscv.isa import FIELDS, Alu
from ..wires import Fields, Wires, prefixed
from .retire import Op, Rates, Retirement

MOST_CREDITS_RETURNED = 3


def _instruction(entry: Fields) -> int:
    return sum(entry[f"instruction_{name}"] << field.offset for name, field in FIELDS)


class _Write(NamedTuple):
    """A `DESTINATION`, and its value."""

    fields: Fields
    value: int


class _Bypasses(NamedTuple):
    """What is newer than a thread's register file."""

    results: list[_Write]
    writebacks: list[_Write]

    def newest(self, thread: int, register: int) -> list[int]:
        """The values of a register, from the latest stage that has any."""
        wanted = {"valid": 1, "thread": thread, "rd": register}
        results, writebacks = ([value for write, value in stage if write == wanted] for stage in self)
        return results or writebacks


class Execute:
    """Plays the queues, the register files, the scheduler and the units' results."""

    def __init__(self, wires: Wires) -> None:
        config = wires.config
        self._wires = wires
        self._pools = lane_pools(config)
        self._control = self._pools.index("control")
        self._late_units = [
            *(f"core_address_{port}__" for port in range(config.memory_ports)),
            "core_multicycle__",
        ]
        self._dispatch_lanes = range(len(self._pools) - DISPATCH_WIDTH, len(self._pools))
        self._empty = Op(False, 0, 0, {}, 0, 0)
        self.ops = [self._empty] * len(self._pools)
        self._written = [_Write({"valid": 0}, 0)] * (self._control + 1)
        """What the integer and control lanes committed in the cycle before."""
        self._credits = [DISPATCH_CREDITS] * config.threads
        self._returned = [0] * config.threads
        self._customs_done = [True] * config.threads
        self._streams: dict[str, Fields] = {}
        """The registered outputs, by the prefix of their ports."""
        counts = {"retire": len(self._pools), "dispatch": DISPATCH_WIDTH, "complete": len(self._late_units)}
        for name, count in counts.items():
            self._streams |= {f"{name}_{number}_": {"valid": 0} for number in range(count)}

    def cycle(self, retirement: Retirement, results: list[int], rates: Rates) -> tuple[int, bool]:
        """`results` are the integer units'. Returns how many instructions issue, and whether this is idle."""
        wires = self._wires
        for prefix, beat in self._streams.items():
            wires.expect(prefix, **beat)
        printing = wires.chance(0.1)
        multicycle_idle = wires.chance(0.9)
        wires.drive("", core_control__console_valid=printing, core_multicycle__idle=multicycle_idle)
        busy = printing or any(beat["valid"] for beat in self._streams.values()) or any(self._returned)

        drained = self._report_units()
        spare_credits = self._count_credits(rates)
        late = [
            _Write(wires.noise(f"{pins}writeback_", valid=wires.chance(0.2)), wires.word(f"{pins}value"))
            for pins in self._late_units
        ]
        busy |= retirement.ecc_error or any(write["valid"] for write, _ in late[:-1])
        writes = self._write_back(retirement.commits, self._run_units(retirement, results), late)
        return self._issue(retirement, spare_credits, writes), multicycle_idle and drained and not busy

    def _expect_op(self, pins: str, op: Op, valid: bool) -> None:
        self._wires.expect(f"{pins}op_", valid=valid)
        if op.valid:
            self._wires.expect(f"{pins}op_", thread=op.thread, slot=op.slot, **prefixed("entry_", op.entry))
            self._wires.expect(f"{pins}operands_", a=op.a, b=op.b)

    def _run_units(self, retirement: Retirement, results: list[int]) -> list[int]:
        """Checks what each unit is given, and traces each lane. Returns the values that are ready at once."""
        wires = self._wires
        commits = retirement.commits
        limits = [wires.word(f"core_control__stack_limits_{n}") for n in range(wires.config.threads)]
        for lane, op in enumerate(self.ops[: self._control]):
            self._expect_op(f"core_stack_check_{lane}__", op, op.valid)
            if op.valid:
                function = {"operation": op.entry["control_function"], "word": op.entry["control_word"]}
                wires.expect(f"core_integer_{lane}__", a=op.a, b=op.b, **function)
                wires.expect(f"core_stack_check_{lane}__", limit=limits[op.thread])
        values = [*results, wires.word("core_control__value")]
        self._expect_op("core_control__", self.ops[self._control], retirement.live[self._control])

        addresses = {}
        for lane, pins in enumerate(self._late_units, start=self._control + 1):
            self._expect_op(pins, self.ops[lane], self.ops[lane].valid)
            wires.expect(pins, commit=commits[lane])
            if self._pools[lane] != "multicycle":
                addresses[lane] = wires.word(f"{pins}address")

        for lane, op in enumerate(self.ops):
            traced: Fields = {}
            sent: Fields = {}
            if op.valid:
                beat = {"thread": op.thread, "pc": op.entry["pc"], "instruction": _instruction(op.entry)}
                value = values[lane] if lane < len(values) else op.b
                traced = beat | {"slot": op.slot, "value": value, "address": addresses.get(lane, 0)}
                sent = beat | {"rs1": op.a, "rs2": op.b}
            self._send(f"retire_{lane}_", commits[lane], traced)
            if lane in self._dispatch_lanes:
                self._send(f"dispatch_{self._dispatch_lanes.index(lane)}_", commits[lane], sent)
        return values

    def _send(self, stream: str, valid: int, payload: Fields) -> None:
        self._streams[stream] = self._streams[stream] | payload | {"valid": valid}

    def _destination(self, lane: int) -> Fields:
        op = self.ops[lane]
        if not op.valid:
            return {"valid": 0}
        return {"valid": op.entry["control_writes_rd"], "thread": op.thread, "rd": op.entry["instruction_rd"]}

    def _write_back(self, commits: list[bool], values: list[int], late: list[_Write]) -> list[_Bypasses]:
        """A thread hears from every lane and unit, apart from the address units of other threads."""
        wires = self._wires
        ports = wires.config.memory_ports
        results = [_Write(self._destination(lane), value) for lane, value in enumerate(values)]
        claims = [self._destination(n) | {"commit": commits[n]} for n in range(len(values), len(self.ops))]
        for number, (write, value) in enumerate(late):
            beat = {"thread": write["thread"], "rd": write["rd"], "value": value}
            self._send(f"complete_{number}_", write["valid"], beat if write["valid"] else {})
        heard = [[*self._written, late[thread % ports], late[-1]] for thread in range(wires.config.threads)]
        self._written = [each if commits[n] else _Write({"valid": 0}, 0) for n, each in enumerate(results)]

        # The threads share these wires, so one thread a cycle is enough.
        thread = wires.random.randrange(wires.config.threads)
        for port, (write, value) in enumerate(heard[thread]):
            fields = prefixed(f"writebacks_{port}_", write) | (
                {f"values_{port}": value} if write["valid"] else {}
            )
            wires.expect(f"core_issue_registers_{thread}__", thread=thread, **fields)
        scoreboard = f"core_issue_scoreboard_{thread}__"
        for port, claim in enumerate([claims[thread % ports], *claims[ports:]]):
            wires.expect(f"{scoreboard}claims_{port}_", **claim)
        for port, pins in enumerate((self._late_units[thread % ports], self._late_units[-1])):
            wires.expect(f"{scoreboard}next_writebacks_{port}_", **wires.noise(f"{pins}next_writeback_"))
        return [_Bypasses(results, writebacks) for writebacks in heard]

    def _report_units(self) -> bool:
        """Checks the units' part of each thread's `UNIT_STATUS`. Returns whether no access is left."""
        wires = self._wires
        ports = wires.config.memory_ports
        served = len(range(0, wires.config.threads, ports))
        ready = [wires.word(f"{pins}ready") for pins in self._late_units[:-1]]
        drained = [wires.bits(served, 0.95) for _ in ready]
        for pins, mask in zip(self._late_units, drained, strict=False):
            wires.drive(pins, drained=mask)
        shared = {
            name: wires.word(f"core_multicycle__{name}") for name in ("multiplier_ready", "divider_ready")
        }
        for thread in range(wires.config.threads):
            number, port = divmod(thread, ports)
            pins = f"core_issue_scoreboard_{thread}__units_"
            wires.expect(pins, memory_ready=ready[port], accesses_done=drained[port] >> number & 1, **shared)
        return all(mask == (1 << served) - 1 for mask in drained)

    def _count_credits(self, rates: Rates) -> list[int]:
        """Checks the rest of it, and returns how many custom instructions each thread may issue."""
        wires = self._wires
        busy = wires.bits(wires.config.threads, 0.3)
        sent = [self._streams[f"dispatch_{number}_"] for number in range(DISPATCH_WIDTH)]
        executing = [self.ops[lane] for lane in self._dispatch_lanes]
        spares = []
        for thread in range(wires.config.threads):
            self._credits[thread] += self._returned[thread]
            self._credits[thread] -= sum(beat["valid"] and beat["thread"] == thread for beat in sent)
            spare = self._credits[thread] - sum(op.valid and op.thread == thread for op in executing)
            spares.append(spare)
            status = {"credits": (1 << spare) - 1, "customs_done": self._customs_done[thread]}
            wires.expect(f"core_issue_scoreboard_{thread}__units_", **status)
            self._customs_done[thread] = spare == DISPATCH_CREDITS and not busy >> thread & 1
            most = min(DISPATCH_CREDITS - self._credits[thread], MOST_CREDITS_RETURNED)
            self._returned[thread] = wires.random.randint(0, most) if wires.chance(rates.credit) else 0
        returns = sum(count << 2 * thread for thread, count in enumerate(self._returned))
        wires.drive("dispatch_", credits=returns, busy=busy)
        return spares

    def _allocate(self, running: list[int], spare_credits: list[int]) -> dict[tuple[int, int], int]:
        """Any lanes that the scheduler could give, by thread and slot."""
        config = self._wires.config
        random = self._wires.random
        lanes: dict[tuple[int, int], int] = {}
        for thread in random.sample(running, len(running)):
            barred = list(self._dispatch_lanes[spare_credits[thread] :])
            for slot in range(random.choice((config.thread_width, random.randint(0, config.thread_width)))):
                free = [
                    lane
                    for lane, pool in enumerate(self._pools)
                    if may_use(config, thread, pool) and lane not in (*barred, *lanes.values())
                ]
                if not free or len(lanes) == config.issue_width:
                    break
                lanes[thread, slot] = random.choice(free)
        return lanes

    def _issue(self, retirement: Retirement, spare_credits: list[int], writes: list[_Bypasses]) -> int:
        wires = self._wires
        config = wires.config
        lanes = self._allocate(retirement.running, spare_credits)
        self.ops = [self._empty] * len(self._pools)
        for thread in range(config.threads):
            asked = sum(each == thread for each, _ in lanes)
            taken = asked if wires.chance(0.8) else wires.random.randint(0, asked)
            wires.drive("core_issue_scheduler__", **{f"take_{thread}": (1 << taken) - 1})
            wires.expect(f"core_issue_queue_{thread}__", flush=thread in retirement.flushed)
            for slot in range(config.thread_width):
                lane = lanes.get((thread, slot))
                kept = 0 if lane is None else 1 << lane
                wires.drive("core_issue_scheduler__", **{f"lanes_{thread}_{slot}": kept})
                if lane is not None:
                    op = self._candidate(thread, slot, writes[thread], is_integer=lane < self._control)
                    self.ops[lane] = op._replace(valid=slot < taken)
        wires.expect("core_issue_scheduler__", advance=bool(retirement.running))
        wires.expect(
            "core_multicycle__", division_issues=any(op.valid and op.entry["needs_divide"] for op in self.ops)
        )
        return sum(op.valid for op in self.ops)

    def _candidate(self, thread: int, slot: int, writes: _Bypasses, *, is_integer: bool) -> Op:
        """Plays an instruction and its registers, which are often those that are being written."""
        wires = self._wires
        pins = f"core_issue_queue_{thread}__window_{slot}_"
        entry = wires.noise(pins)
        constant = (entry["constant"] ^ 1 << 31) - (1 << 31)
        stand_ins = {
            "rs1": entry["pc"] if is_integer and entry["control_function"] == Alu.ADD_PC.value else None,
            "rs2": constant % (1 << XLEN) if is_integer and entry["control_immediate"] else None,
        }
        valid = [write for write in (*writes.results, *writes.writebacks) if write.fields["valid"]]
        operands = []
        for port, (source, stand_in) in enumerate(stand_ins.items(), start=2 * slot):
            register = entry[f"instruction_{source}"]
            if valid and wires.chance(0.7):
                register = wires.near(wires.random.choice(valid).fields["rd"], REGISTER_BITS)
            newer = writes.newest(thread, register)
            reads = stand_in is None and len(newer) < 2 and wires.chance(0.8)
            fields = {f"instruction_{source}": register, f"control_reads_{source}": reads}
            entry |= fields
            wires.drive(pins, **fields)
            stored = wires.random.getrandbits(XLEN) * reads
            wires.drive(f"core_issue_registers_{thread}__", **{f"operands_{port}": stored})
            wires.expect(f"core_issue_registers_{thread}__", **{f"sources_{port}": register * reads})
            operands.append(stand_in or (newer[0] if reads and newer else stored))
        return Op(True, thread, slot, entry, *operands)
