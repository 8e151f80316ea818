"""The core's wiring, and its sharing of L1's ports, with the blocks in it stubbed out."""

from collections import deque
from functools import partial
from random import Random

from ....hw.common.sram.protocol import Op
from ....hw.riscv.isa import INSTRUCTION_BYTES
from ....hw.tensix.circular_buffer.ports import Need
from ....hw.tensix.core.ports import ACTIVITY
from ....hw.tensix.core.summary import USUAL_BUFFERS, State
from ....hw.tensix.core.top import DATA_PORT, FETCH_PORT, HOST_PORT
from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import DATA_MOVERS, Processor
from ....hw.tensix.noc_ports import SEMAPHORE_WAITS
from ....hw.tensix.torus.router import LINK_PORTS, PLACE_PORTS
from ...kit import Beat
from ...kit.connectivity import Connectivity, Values
from ...kit.pins import Pins
from .bench import CoreRig
from .shell import MATH, PACKER, UNPACKERS, glue_case, put_at_rest, riscv

RESPONSE_FIELDS = ("data", "fault", "corrected")
SEQUENTIAL = (
    r"(fault|incident|event|host_request)_.*|idle|status_\d_(calling|since|loaded|loads|stores)"
    r"|.*__(client_\d_command|command|setup|math|drain|l1_port_[456]_request|call|fetch|data|halt).*"
)
"""The outputs that the other tests of the glue check."""


def state_of(processor: Processor, values: Values) -> int:
    """What the waves show for a processor that is making no call."""
    need = values[f"buffer_wait_{processor}_need"]
    op = values.get(f"noc_wait_{processor}_op")
    states = [
        (State.STOPPED, not values[f"{riscv(processor)}running"]),
        (State.HALTED, values["fault_cause"]),
        (State.NEEDS_SPACE, need == Need.SPACE.value),
        (State.NEEDS_PAGES, need == Need.DATA.value),
        (State.NEEDS_SEMAPHORE, op in [each.value for each in SEMAPHORE_WAITS]),
        (State.NEEDS_NOC, values.get(f"noc_wait_{processor}_blocked")),
        (State.NEEDS_ENGINE, need),
    ]
    return next((state for state, holds in states if holds), State.RUNNING).value


def add_processor(table: Connectivity, processor: Processor) -> None:
    pins, name = riscv(processor), processor.name.lower()
    table.wire(f"{pins}tolerate", "tolerate")
    table.tie(f"{pins}boot_address", INSTRUCTION_BYTES * processor)
    table.derive(f"{pins}start", lambda values: values["start"] >> processor & (not values["fault_cause"]))
    for field in ("group", "function", "a", "b"):
        table.wire(f"status_{processor}_{field}", f"{pins}call_{field}")
    for field in ("running", "pc"):
        table.wire(f"status_{processor}_{field}", pins + field)
    for field in RESPONSE_FIELDS:
        table.wire(f"{pins}fetch_response_{field}", f"noc__l1_port_{FETCH_PORT}_response_{field}")
    table.tie(f"buffers__response_{processor}_ready", 1)
    table.wire(f"summary_{name}_pc", f"{pins}pc")
    table.wire(f"summary_{name}_buffer", f"buffers__waits_{processor}_buffer")
    table.derive(f"summary_{name}_state", partial(state_of, processor))
    table.wire(f"accessed_{processor}", f"{pins}accessed")
    if processor in DATA_MOVERS:
        table.wire(f"noc_wait_{processor}", f"noc__client_{processor}_wait")
        table.tie(f"noc__client_{processor}_response_ready", 1)


def at_work(values: Values) -> dict[str, int]:
    """The `ACTIVITY` of one cycle."""

    def moves(unit: str, beats: str) -> int:
        return (
            values[f"{unit}{beats}_valid"] & values[f"{unit}{beats}_ready"]
            | values[f"{unit}l1_request_valid"]
        )

    return {
        "unpack": any(moves(unit, "o") for unit in UNPACKERS),
        "matrix": values[f"{MATH}status_multiplying"],
        "vector": values[f"{MATH}status_vectoring"],
        "pack": moves(PACKER, "i"),
    }


def add_engine(table: Connectivity) -> None:
    for number, unit in enumerate((*UNPACKERS, PACKER)):
        for name in ("request", "response"):
            table.wire(f"{unit}l1_{name}", f"noc__l1_port_{number}_{name}")
    table.wire(f"{PACKER}l1_read", f"noc__l1_port_{len(UNPACKERS) + 1}")
    for unit, source in zip(UNPACKERS, "ab", strict=True):
        table.wire(f"{unit}o", MATH + source)
    table.wire(f"{MATH}o", f"{PACKER}i")
    table.wire("math_needs", f"{MATH}status_needs")
    for stage in ACTIVITY.members:
        table.register(f"activity_{stage}", lambda before, stage=stage: at_work(before)[stage])
        table.wire(f"summary_{stage}_active", f"activity_{stage}")
    table.register(
        "activity_valid",
        lambda before: any(before[f"activity_{stage}"] != now for stage, now in at_work(before).items()),
    )


def add_buffers(table: Connectivity, count: int) -> None:
    leaves, bad = (1 << cause.value for cause in (Cause.TRANSFER_LEAVES_BUFFER, Cause.BAD_BUFFER))
    table.derive("buffers__tolerate", lambda values: values["tolerate"] & ~leaves | bad)
    table.tie("buffers__fault_clear", 1)
    table.wire("buffers__transfers", "noc__transfers")
    table.wire("buffer_wait", "buffers__waits")
    table.wire("levels", "buffers__levels")
    for number in (number for number in USUAL_BUFFERS if number < count):
        table.wire(f"summary_level_{number}", f"levels_{number}")


@glue_case(cycles=1_000)
async def every_plain_wire_joins_the_pins_that_it_should(rig: CoreRig) -> None:
    random = rig.new_random()
    table = Connectivity(rig)
    for name in (*PLACE_PORTS, *LINK_PORTS, "tolerate"):
        table.wire(f"noc__{name}", name)
    table.tie("noc__fault_clear", 1)
    for processor in Processor:
        add_processor(table, processor)
    add_engine(table)
    add_buffers(table, rig.config.buffers)
    table.wire("summary_fault", "fault_cause")

    host = f"noc__l1_port_{HOST_PORT}_response"
    table.wire("host_response", host)
    for field in RESPONSE_FIELDS:
        table.derive(
            f"host_response_{field}", lambda at, field=field: at[f"{host}_{field}"] * at[f"{host}_valid"]
        )
    for port in (FETCH_PORT, DATA_PORT):
        table.tie(f"noc__l1_port_{port}_response_ready", 1)

    no_calls = dict.fromkeys(table.matching(".*__call_valid"), 0)

    def seldom_halt(inputs: dict[str, int]) -> None:
        inputs |= no_calls
        if rig.cycle % 200 < 150:
            inputs |= dict.fromkeys(table.matching(".*__.*cause"), 0)
        inputs["rst"] |= random.random() < 0.02

    await table.check(600, others=SEQUENTIAL, bias=seldom_halt)


class SharedPortCheck:
    """Plays the users of one of L1's ports, and L1. Requests must pass in the order that they are taken."""

    def __init__(
        self, rig: CoreRig, random: Random, port: int, users: list[str], fields: tuple[str, ...]
    ) -> None:
        self._random, self._fields = random, fields
        self._port = Pins(rig, f"noc__l1_port_{port}_request_")
        self._users = [Pins(rig, f"{user}request_") for user in users]
        self._responses = [Pins(rig, f"{user}response_") for user in users if port != HOST_PORT]
        self._offers: dict[int, Beat] = {}
        self._overtaken = [0] * len(users)
        self._in_flight: deque[tuple[int, Beat]] = deque()
        self._answered: deque[int | None] = deque([None] * (2 if port == DATA_PORT else 1))
        """The user whose response is due in each coming cycle."""
        self._was_asking = False
        self._is_host = port == HOST_PORT

    @property
    def busy(self) -> bool:
        has_answers = any(user is not None for user in self._answered)
        return bool(self._in_flight) or has_answers or (self._is_host and self._was_asking)

    def drive(self, *, asking: float, accepting: float) -> None:
        self._port.write(ready=self._random.random() < accepting)
        for number, user in enumerate(self._users):
            if number not in self._offers:
                op = self._random.choice((Op.READ.value, Op.WRITE.value, self._random.getrandbits(4)))
                mask = self._random.getrandbits(8) & self._random.choice((0xFF, 0x0F, 0x1F, 0x2F, 0x4F, 0x8F))
                beat = user.offer(self._random, valid=self._random.random() < asking, op=op, mask=mask)
                self._offers |= {number: beat} if beat["valid"] else {}

    def sample(self) -> dict[int, Beat]:
        """Returns the request that was taken in the last cycle, if one was, by its user."""
        answered = self._answered.popleft()
        for number, response in enumerate(self._responses):
            response.expect({"valid": number == answered})
        self._answered.append(None)
        self._was_asking = bool(self._in_flight)
        self._port.expect({"valid": bool(self._in_flight)})
        if self._in_flight:
            number, beat = self._in_flight[0]
            self._port.expect(
                {name: value * (name in ("valid", *self._fields)) for name, value in beat.items()}
            )
            if self._port["ready"]:
                self._in_flight.popleft()
                self._answered[-1] = number if self._responses else None

        taken = {number: beat for number, beat in self._offers.items() if self._users[number]["ready"]}
        assert len(taken) <= 1 and (taken or not self._offers or self._in_flight or self._port["valid"])
        for number, beat in taken.items():
            self._in_flight.append((number, self._offers.pop(number)))
            self._overtaken[number] = 0
            for other in self._offers:
                self._overtaken[other] += 1
                assert self._overtaken[other] < len(self._users), f"user {other} is starved by {beat}"
        return taken


@glue_case(cycles=4_000)
async def the_processors_and_the_host_take_turns_at_l1_and_are_counted(rig: CoreRig) -> None:
    random = rig.new_random()
    put_at_rest(rig)
    fields = ("op", "address", "mask", "data")
    fetch = SharedPortCheck(rig, random, FETCH_PORT, [f"{riscv(p)}fetch_" for p in Processor], ("address",))
    data = SharedPortCheck(rig, random, DATA_PORT, [f"{riscv(p)}data_" for p in Processor], fields)
    host = SharedPortCheck(rig, random, HOST_PORT, ["host_"], (*fields, "atomic_size", "compare"))
    shown = [Pins(rig, f"status_{processor}_") for processor in Processor]
    answer = Pins(rig, f"noc__l1_port_{DATA_PORT}_response_")
    responses = [Pins(rig, f"{riscv(p)}data_response_") for p in Processor]
    last_answer: Beat = {}
    counts = [{"loads": 0, "stores": 0, "loaded": 0} for _ in Processor]
    for cycle in range(3_000):
        asking, accepting = ((1, 1), (0.5, 0.4), (0.02, 0.7))[cycle // 50 % 3]
        for port in (fetch, data, host):
            port.drive(asking=asking, accepting=accepting)
        beat = answer.offer(random)
        await rig.step()
        for response in responses:
            response.expect(last_answer if response["valid"] else {})
        last_answer = {field: beat[field] for field in RESPONSE_FIELDS}
        assert rig.read("idle") == (not any(port.busy for port in (fetch, data, host)))
        for status, count in zip(shown, counts, strict=True):
            status.expect(count)
        fetch.sample()
        host.sample()
        for processor, beat in data.sample().items():
            counts[processor]["stores"] += beat["op"] != Op.READ.value
            if beat["op"] != Op.WRITE.value:
                counts[processor]["loads"] += 1
                counts[processor]["loaded"] = beat["address"] | 4 * (beat["mask"] > 0xF)
