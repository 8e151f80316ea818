"""A unit test of the banked register file, with every reader and writer asking at random."""

from dataclasses import dataclass
from random import Random

from .....hw.config import VectorConfig
from .....hw.d1.isa import REGISTERS
from .....hw.d1.vector.ports import VECTOR_BITS, Writer
from .....hw.d1.vector.register_slice import READ_PORTS, WRITE_BANKS
from .....hw.d1.vector.registers import VectorRegisters
from ....kit import Rig, case
from ....kit.pins import Pins
from ....kit.side_by_side import SideBySide

LONGEST_WAIT = 8
"""Cycles from a reader's request to its data, unless it is a store behind a gather."""


class RegistersAlone(SideBySide):
    """The top level for this test."""

    def __init__(self, config: VectorConfig) -> None:
        super().__init__(registers=VectorRegisters(threads=config.vector_threads))


@dataclass
class Reader:
    """A deferred read that has yet to be made."""

    claims: dict[str, list[int]]
    """The addresses that it reads through each port."""
    waited: int = 0


def _pair(address: int) -> list[int]:
    return [address, address - address % REGISTERS + (address + 1) % REGISTERS]


def _bank(address: int) -> tuple[int, int]:
    return address // REGISTERS, address % WRITE_BANKS


class RegisterBench:
    def __init__(self, rig: Rig[VectorConfig], random: Random) -> None:
        self._rig, self._random, self._pins = rig, random, Pins(rig, "registers_")
        self._addresses = range(rig.config.vector_threads * REGISTERS)
        self._values: dict[int, int] = {}
        self._readers: dict[str, Reader] = {}
        self._landing: dict[int, int] = {}
        """The writes of the coming cycle, by address: those that were taken or announced in the last."""
        self._announced: int | None = None
        self.pauses = self.refused_writes = 0

    async def fill(self) -> None:
        for address in self._addresses:
            self._values[address] = self._random.getrandbits(VECTOR_BITS)
            self._pins.write(writes_0_enable=1, writes_0_address=address, writes_0_data=self._values[address])
            await self._rig.step()

    async def cycle(self, simd_rate: float, reader_rate: float) -> None:
        """`congested` in one cycle keeps the SIMD unit from reading in the next."""
        paused = self._pins["congested"]
        self.pauses += paused
        operands = self._drive_operands(0 if paused else simd_rate)
        self._drive_readers(reader_rate)
        claimed = {
            each for reader in self._readers.values() for port in reader.claims.values() for each in port
        }
        writes = self._drive_writes(claimed)
        await self._rig.step()
        self._pins.expect({"idle": 0} if self._landing else {})
        self._pins.expect({"claimed": sum(1 << address for address in claimed)})
        self._pins.expect({f"operands_{n}_data": self._values[address] for n, address in operands.items()})
        self._check_readers(simd_reads=bool(self._pins["simd_reads"]))
        self._check_writes(writes, claimed)

    def _drive_operands(self, rate: float) -> dict[int, int]:
        random = self._random
        parity = random.choice((None, None, 0, 1))
        pool = self._addresses if parity is None else self._addresses[parity::2]
        ports = range(READ_PORTS) if random.random() < rate else ()
        operands = {n: random.choice(pool) for n in ports if random.random() < 0.9}
        self._pins.write(simd_reads=bool(ports))
        for n in range(READ_PORTS):
            address = operands.get(n, random.choice(self._addresses))
            self._pins.write(**{f"operands_{n}_enable": n in operands, f"operands_{n}_address": address})
        return operands

    def _drive_readers(self, rate: float) -> None:
        random = self._random
        settled = [each for each in self._addresses if not self._landing.keys() & _pair(each)]
        for name in ("b", "stored", "offsets"):
            if name not in self._readers and random.random() < rate:
                first, second = random.choices(settled, k=2)
                is_product = name == "b" and random.random() < 0.8
                claims = {"a": _pair(first), "b": _pair(second)} if is_product else {name: [first]}
                self._readers[name] = Reader(claims)
        claims = {port: each for reader in self._readers.values() for port, each in reader.claims.items()}
        for port in ("a", "b", "stored", "offsets"):
            address = claims[port][0] if port in claims else random.choice(self._addresses)
            values = {"claim": port in claims, "request": port in claims, "address": address}
            self._pins.write(**{f"{port}_{name}": value for name, value in values.items()})

    def _drive_writes(self, claimed: set[int]) -> dict[Writer, tuple[int, int]]:
        """The SIMD unit keeps off claimed registers, and announces its write. The others aim at them."""
        random, writes = self._random, {}
        for writer in Writer:
            address = random.choice(sorted(claimed) if claimed and random.random() < 0.2 else self._addresses)
            address |= writer is Writer.LOAD_1
            data = random.getrandbits(VECTOR_BITS)
            if random.random() < 0.6 and not (writer is Writer.SIMD and address in claimed):
                writes[writer] = (address, data)
            values = {"enable": writer in writes, "address": address, "data": data}
            if writer is Writer.SIMD:
                self._pins.write(finishing_valid=writer in writes, finishing_payload=address)
                due = self._announced or 0
                values = {
                    "enable": self._announced is not None,
                    "address": due,
                    "data": self._landing.get(due, data),
                }
                self._announced = address if writer in writes else None
            self._pins.write(**{f"writes_{writer.value}_{name}": value for name, value in values.items()})
        return writes

    def _check_readers(self, *, simd_reads: bool) -> None:
        gathers = "offsets" in self._readers
        for name, reader in list(self._readers.items()):
            gives_way = name == "stored" and gathers
            if not self._pins[f"{name}_ready"]:
                assert simd_reads or gives_way, f"{name} was refused, though the SIMD unit reads nothing"
                reader.waited += not gives_way
                assert reader.waited < LONGEST_WAIT, f"{name} has waited for {reader.waited} cycles"
                continue
            for port, addresses in reader.claims.items():
                got = self._pins[f"{port}_data"] % (1 << VECTOR_BITS * len(addresses))
                expected = sum(self._values[each] << VECTOR_BITS * n for n, each in enumerate(addresses))
                assert got == expected, f"{port} did not read the registers at {addresses}"
            del self._readers[name]

    def _check_writes(self, writes: dict[Writer, tuple[int, int]], claimed: set[int]) -> None:
        """Each write is made unless its register is claimed, or an earlier port has its bank or its bus."""
        self._values |= self._landing
        self._landing = {}
        shares_a_bus = {Writer.LOAD_0, Writer.MATRIX} <= writes.keys()
        made: dict[Writer, tuple[int, int]] = {}
        for writer in (Writer.SIMD, Writer.LOAD_0, Writer.MATRIX, Writer.LOAD_1):
            if writer not in writes:
                continue
            address, data = writes[writer]
            is_free = address not in claimed and _bank(address) not in made.values()
            ready = self._pins[f"writes_{writer.value}_ready"]
            may_lose_the_bus = shares_a_bus and writer in (Writer.LOAD_0, Writer.MATRIX)
            assert ready == is_free or (is_free and may_lose_the_bus), f"{writer}'s ready is {ready}"
            self.refused_writes += not ready
            if ready:
                made[writer] = _bank(address)
                self._landing[address] = data


@case(cycles=5000, top=RegistersAlone)
async def the_banks_serve_every_reader_soon_and_keep_claimed_registers(rig: Rig[VectorConfig]) -> None:
    bench = RegisterBench(rig, rig.new_random())
    await bench.fill()
    for simd_rate, reader_rate in ((0, 0.9), (0.5, 0.5), (1, 0.1), (1, 0.5), (1, 1)):
        for _ in range(400):
            await bench.cycle(simd_rate, reader_rate)
    assert bench.pauses and bench.refused_writes, "the ports never came into conflict"
