"""The model of the issue crossbar and of the execute stage's wiring: lanes, trace and dispatch credits."""

from .....hw.d1.scalar.ports import DISPATCH_CREDITS, DISPATCH_WIDTH, XLEN
from .....hw.d1.scalar.scheduler import lane_pools, may_use
from .....hw.riscv.isa import FIELDS, Alu
from ..wires import Fields, Wires, prefixed
from .retire import Op, Rates, Retirement

MOST_CREDITS_RETURNED = 3


def _instruction(entry: Fields) -> int:
    return sum(entry[f"instruction_{name}"] << field.offset for name, field in FIELDS)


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
        places = [(thread, slot) for thread in range(config.threads) for slot in range(config.thread_width)]
        self._candidates = {place: self._new_candidate(*place) for place in places}
        self._empty = Op(False, 0, 0, dict.fromkeys(self._candidates[0, 0].entry, 0), 0, 0)
        self.ops = [self._empty] * len(self._pools)
        self._credits = [DISPATCH_CREDITS] * config.threads
        self._streams: dict[str, Fields] = {}
        """The registered outputs, by the prefix of their ports."""
        for name, count, fields in (
            ("retire", len(self._pools), ("slot", "pc", "instruction", "value", "address")),
            ("dispatch", DISPATCH_WIDTH, ("instruction", "rs1", "rs2", "pc")),
            ("complete", len(self._late_units), ("rd", "value")),
        ):
            for number in range(count):
                self._streams[f"{name}_{number}_"] = dict.fromkeys(("valid", "thread", *fields), 0)

    def cycle(self, retirement: Retirement, rates: Rates) -> tuple[int, bool]:
        """Returns how many instructions issue, and whether the stage is idle."""
        wires = self._wires
        for prefix, beat in self._streams.items():
            wires.expect(prefix, **beat)
        printing = wires.chance(0.1)
        multicycle_idle = wires.chance(0.9)
        wires.drive("", core_control__console_valid=printing, core_multicycle__idle=multicycle_idle)
        reporting = printing or any(beat["valid"] for beat in self._streams.values())

        self._write_back(retirement.commits, self._run_units(retirement.commits))
        spare_credits, drained = self._report_units(retirement.commits, rates)
        return self._issue(retirement, spare_credits), multicycle_idle and drained and not reporting

    def _new_candidate(self, thread: int, slot: int) -> Op:
        wires = self._wires
        entry = wires.noise(f"core_issue_queue_{thread}__window_{slot}_")
        a, b = (wires.word(f"core_issue_registers_{thread}__operands_{2 * slot + n}") for n in range(2))
        return Op(True, thread, slot, entry, a, b)

    def _expect_op(self, pins: str, op: Op, b: int) -> None:
        self._wires.expect(f"{pins}op_", valid=op.valid, thread=op.thread, slot=op.slot)
        self._wires.expect(f"{pins}op_entry_", **op.entry)
        self._wires.expect(f"{pins}operands_", a=op.a, b=b)

    def _run_units(self, commits: list[bool]) -> list[int]:
        """Checks what each unit is given, and traces each lane. Returns the values that are ready at once."""
        wires = self._wires
        limits = [wires.word(f"core_control__stack_limits_{n}") for n in range(wires.config.threads)]
        values = []
        for lane, op in enumerate(self.ops[: self._control]):
            entry = op.entry
            constant = (entry["constant"] ^ 1 << 31) - (1 << 31)
            a = entry["pc"] if entry["control_function"] == Alu.ADD_PC.value else op.a
            b = constant % (1 << XLEN) if entry["control_immediate"] else op.b
            operation = entry["control_function"]
            wires.expect(f"core_integer_{lane}__", operation=operation, word=entry["control_word"], a=a, b=b)
            values.append(wires.word(f"core_integer_{lane}__result"))
            self._expect_op(f"core_stack_check_{lane}__", op, b)
            wires.expect(f"core_stack_check_{lane}__", limit=limits[op.thread], result=values[-1])
        values.append(wires.word("core_control__value"))
        self._expect_op("core_control__", self.ops[self._control], self.ops[self._control].b)

        addresses = {}
        for lane, pins in enumerate(self._late_units, start=self._control + 1):
            self._expect_op(pins, self.ops[lane], self.ops[lane].b)
            wires.expect(pins, commit=commits[lane])
            if self._pools[lane] != "multicycle":
                addresses[lane] = wires.word(f"{pins}address")

        for lane, op in enumerate(self.ops):
            beat = {"thread": op.thread, "pc": op.entry["pc"], "instruction": _instruction(op.entry)}
            value = values[lane] if lane < len(values) else op.b
            traced = beat | {"slot": op.slot, "value": value, "address": addresses.get(lane, 0)}
            self._send(f"retire_{lane}_", commits[lane], traced if op.valid else {})
            if lane in self._dispatch_lanes:
                sent = beat | {"rs1": op.a, "rs2": op.b} if op.valid else {}
                self._send(f"dispatch_{self._dispatch_lanes.index(lane)}_", commits[lane], sent)
        return values

    def _send(self, stream: str, valid: int, payload: Fields) -> None:
        self._streams[stream] = self._streams[stream] | payload | {"valid": valid}

    def _write_back(self, commits: list[bool], values: list[int]) -> None:
        """A thread hears from every lane and unit, apart from the address units of other threads."""
        wires = self._wires
        ports = wires.config.memory_ports
        destinations: list[Fields] = [
            {
                "valid": op.valid and op.entry["control_writes_rd"],
                "commit": commit,
                "thread": op.thread,
                "rd": op.entry["instruction_rd"],
            }
            for op, commit in zip(self.ops, commits, strict=True)
        ]
        late = []
        for number, pins in enumerate(self._late_units):
            write = wires.noise(f"{pins}writeback_", valid=wires.chance(0.2))
            value = wires.word(f"{pins}value")
            late.append((write, value))
            beat = {"thread": write["thread"], "rd": write["rd"], "value": value}
            self._send(f"complete_{number}_", write["valid"], beat if write["valid"] else {})

        # The threads share these wires, so one thread a cycle is enough.
        thread = wires.random.randrange(wires.config.threads)
        heard = [late[thread % ports], late[-1]]
        claims = destinations[len(values) :]
        for port, (write, value) in enumerate([*zip(destinations, values, strict=False), *heard]):
            fields = prefixed(f"writebacks_{port}_", write) | {f"values_{port}": value}
            wires.expect(f"core_issue_registers_{thread}__", thread=thread, **fields)
        for port, claim in enumerate([claims[thread % ports], *claims[ports:]]):
            wires.expect(f"core_issue_scoreboard_{thread}__claims_{port}_", **claim)
        for port, (write, _) in enumerate(heard):
            wires.expect(f"core_issue_scoreboard_{thread}__writebacks_{port}_", **write)

    def _report_units(self, commits: list[bool], rates: Rates) -> tuple[list[int], bool]:
        """Checks each thread's `UNIT_STATUS`. Returns their spare credits, and whether no access is left."""
        wires = self._wires
        threads = wires.config.threads
        ready = [wires.word(f"{pins}ready") for pins in self._late_units[:-1]]
        drained = [wires.bits(threads, 0.95) for _ in ready]
        for pins, mask in zip(self._late_units, drained, strict=False):
            wires.drive(pins, drained=mask)
        shared = {
            name: wires.word(f"core_multicycle__{name}") for name in ("multiplier_ready", "divider_ready")
        }
        busy = wires.bits(threads, 0.3)
        returns = 0
        spare = []
        for thread, credits in enumerate(self._credits):
            lanes = [n for n in self._dispatch_lanes if self.ops[n].valid and self.ops[n].thread == thread]
            spare.append(credits - len(lanes))
            wires.expect(
                f"core_issue_scoreboard_{thread}__units_",
                memory_ready=ready[thread % len(ready)],
                accesses_done=drained[thread % len(ready)] >> thread & 1,
                customs_done=spare[thread] == DISPATCH_CREDITS and not busy >> thread & 1,
                dispatch_ready=(1 << min(spare[thread], DISPATCH_WIDTH)) - 1,
                **shared,
            )
            most = min(DISPATCH_CREDITS - credits, MOST_CREDITS_RETURNED)
            returned = wires.random.randint(0, most) if wires.chance(rates.credit) else 0
            returns |= returned << 2 * thread
            self._credits[thread] += returned - sum(commits[lane] for lane in lanes)
        wires.drive("dispatch_", credits=returns, busy=busy)
        return spare, all(mask == (1 << threads) - 1 for mask in drained)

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
                if free and len(lanes) < config.issue_width:
                    lanes[thread, slot] = random.choice(free)
        return lanes

    def _issue(self, retirement: Retirement, spare_credits: list[int]) -> int:
        wires = self._wires
        lanes = self._allocate(retirement.running, spare_credits)
        self.ops = [self._empty] * len(self._pools)
        for thread, slot in self._candidates:
            lane = lanes.get((thread, slot))
            wires.drive(
                "core_issue_scheduler__", **{f"lanes_{thread}_{slot}": 0 if lane is None else 1 << lane}
            )
            if lane is None:
                continue
            op = self._candidates[thread, slot] = self._new_candidate(thread, slot)
            self.ops[lane] = op._replace(valid=thread not in retirement.restarts)
            for port, source in enumerate(("rs1", "rs2"), start=2 * slot):
                register = op.entry[f"instruction_{source}"] * op.entry[f"control_reads_{source}"]
                wires.expect(f"core_issue_registers_{thread}__", **{f"sources_{port}": register})
        for thread in range(wires.config.threads):
            wires.expect(f"core_issue_queue_{thread}__", flush=thread in retirement.restarts)
        wires.expect("core_issue_scheduler__", advance=bool(retirement.running))
        return len(lanes)
