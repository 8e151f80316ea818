"""Constrained-random unit tests of the node's control registers.

Many mirror a fault or a counter that a short program leaves at 0. Here every input is random in every cycle.
"""

from .....hw.common.sram.protocol import ADDRESS_BITS, WORD_BITS, WORD_BYTES
from .....hw.config import NodeConfig
from .....hw.d1.dma.packets import NOTICE
from .....hw.d1.registers import CONSOLE_BYTES, REGISTERS, STRIDE, ControlRegisters, Register, console_offset
from .....hw.d1.scalar.ports import PC_BITS
from .....hw.noc.topology import Direction
from ....kit import Rig, case
from ....kit.side_by_side import SideBySide

SIDES = [side.label for side in Direction]
SUBFIELDS = {"node": ("x", "y"), "source": ("x", "y"), "dest": ("x0", "y0", "x1", "y1")}
"""The fields that are structs, and so are several ports, from the lowest bits up."""


class Registers(SideBySide):
    """The top level for these tests."""

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(unit=ControlRegisters(config))


class Bench:
    """Makes one request at a time, and models what the registers hold."""

    def __init__(self, rig: Rig[NodeConfig]) -> None:
        self.rig, self.random = rig, rig.new_random()
        self.present = [each for each in REGISTERS.values() if (each.thread or 0) < rig.config.threads]
        self.entry = self.notify = 0
        self.printed = bytearray()

    def _drive_randomly(self, port: str) -> tuple[int, int]:
        """Returns the value and the port's width."""
        width = len(self.rig.dut[f"unit_{port}"])
        value = self.random.getrandbits(width)
        self.rig.write(f"unit_{port}", value)
        return value, width

    def randomise(self, register: Register) -> int:
        """Gives whatever the register mirrors a new value, and returns what it should read as."""
        config, field = self.rig.config, register.field
        match register.group:
            case "control":
                return {"entry": self.entry, "notify": self.notify}.get(field, 0)
            case "config":
                return getattr(config.vector if field == "vector_threads" else config, field)
            case "progress":
                return self._drive_randomly("quiet")[0] if field == "quiet" else len(self.printed)
            case "node":
                return self._drive_randomly(field)[0]
            case "router_flits" | "router_stalls":
                counts, width = self._drive_randomly(register.group)
                each = width // len(SIDES)
                return (counts >> SIDES.index(field) * each) % (1 << each)
        ports = [f"{register.name}_{part}" for part in SUBFIELDS.get(field, ())] or [register.name]
        whole = 0
        for value, width in map(self._drive_randomly, reversed(ports)):
            whole = whole << width | value
        return whole

    async def request(self, offset: int, *, write: bool, data: int = 0, mask: int = 0) -> int | None:
        """Returns what was read, or None if it was refused. The bits within a line are ignored."""
        address = offset - offset % STRIDE + self.random.randrange(STRIDE)
        for name, value in {
            "valid": 1,
            "write": write,
            "address": address,
            "data": data,
            "mask": mask,
        }.items():
            self.rig.write(f"unit_request_{name}", value)
        await self.rig.step()
        self.rig.write("unit_request_valid", 0)
        await self.rig.step()
        return None if self.rig.read("unit_response_refused") else self.rig.read("unit_response_data")

    def pulses(self) -> tuple[int, int]:
        return self.rig.read("unit_start"), self.rig.read("unit_clear")


@case(cycles=15_000, top=Registers)
async def every_register_mirrors_its_port_and_only_control_is_written(rig: Rig[NodeConfig]) -> None:
    bench = Bench(rig)
    random = bench.random
    rig.write("unit_notice_ready", 1)
    control = [each for each in bench.present if each.group == "control"]
    accesses = bench.present * 24 + control * 100
    random.shuffle(accesses)
    for register in accesses:
        expected = bench.randomise(register)
        write, data, mask = (
            random.random() < 0.3,
            random.getrandbits(WORD_BITS),
            random.getrandbits(WORD_BYTES),
        )
        got = await bench.request(register.offset, write=write, data=data, mask=mask)
        is_taken = write and register.group == "control"
        assert got == (None if write and not is_taken else expected), f"{register.name} gave {got}"

        enabled = sum(0xFF << 8 * byte for byte in range(WORD_BYTES) if mask >> byte & 1)
        written = {register.field: data & enabled} if is_taken else {}
        if "entry" in written:
            bench.entry = (bench.entry & ~enabled | written["entry"]) % (1 << PC_BITS)
        if "notify" in written and mask & 1:
            bench.notify = data % (1 << NOTICE.size)
        pulses = written.get("start", 0) % (1 << rig.config.threads), written.get("clear", 0) % 2
        assert (rig.read("unit_entry"), bench.pulses()) == (bench.entry, pulses), f"after {register.name}"
        if bench.notify:  # Random states would make notices, which `notices.py` tests.
            assert await bench.request(register.offset, write=True, mask=1) == bench.notify
            bench.notify = 0
            await rig.step(2)
        else:
            assert rig.read("unit_idle") == (not any(pulses))


@case(cycles=10_000, top=Registers)
async def an_address_one_bit_from_a_register_is_refused_unless_it_is_another(rig: Rig[NodeConfig]) -> None:
    bench = Bench(rig)
    console = {console_offset(position) for position in range(0, CONSOLE_BYTES, WORD_BYTES)}
    legal = console | {register.offset for register in bench.present}
    flips = [1 << bit for bit in range(STRIDE.bit_length() - 1, ADDRESS_BITS)]
    ends = {min(console), max(console)} | {register.offset for register in REGISTERS.values()}
    for offset in sorted({offset ^ flip for offset in ends for flip in flips} - legal):
        write = bench.random.random() < 0.3
        got = await bench.request(offset, write=write, data=(1 << WORD_BITS) - 1, mask=(1 << WORD_BYTES) - 1)
        assert (got, rig.read("unit_entry"), bench.pulses()) == (None, 0, (0, 0)), f"at {offset:#x}"


@case(cycles=10_000, top=Registers)
async def the_console_keeps_the_latest_bytes(rig: Rig[NodeConfig]) -> None:
    bench, console = Bench(rig), rig.source("unit_console")
    for count in (CONSOLE_BYTES, CONSOLE_BYTES // 3, CONSOLE_BYTES):
        for byte in bench.random.randbytes(count):
            console.send({"thread": bench.random.randrange(rig.config.threads), "byte": byte})
            bench.printed.append(byte)
        await rig.drain()
        assert await bench.request(REGISTERS["progress_printed"].offset, write=False) == len(bench.printed)
        ring = {position % CONSOLE_BYTES: byte for position, byte in enumerate(bench.printed)}
        for first in range(0, CONSOLE_BYTES, WORD_BYTES):
            expected = int.from_bytes(bytes(ring[first + byte] for byte in range(WORD_BYTES)), "little")
            assert await bench.request(console_offset(first), write=False) == expected, f"at byte {first}"
    assert await bench.request(console_offset(0), write=True) is None
