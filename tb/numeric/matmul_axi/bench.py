"""The test environment of `matmul_axi`: a memory, a host, and a scoreboard of every burst."""

from typing import NamedTuple

import numpy as np

from ....hw.common.axi import PLAIN_MEMORY, Response
from ....hw.numeric.matmul_axi.registers import Result
from ....sim.golden.matmul.peripheral import Job, Matrix
from ...dram.axi import FIELDS, AxiChecker, StallingRam
from ...kit import Beat
from .host import DONE, ERROR, START, AxiRig, Host, job_registers
from .jobs import BF16, FP32, RAM_BITS, Jobs

ELEMENT_BYTES = 4
NON_SECURE_DATA = 0b010


class Status(NamedTuple):
    result: Result
    response: Response = Response.OKAY
    fault: int = 0


class Bench:
    """Runs jobs: `prepare`, `start` and `finish` one, or `run` it.

    A job may read only the beats that hold its rows. It must write each element of C once, and nothing else.
    """

    def __init__(self, rig: AxiRig) -> None:
        self.rig, self.random = rig, rig.new_random()
        self.jobs = Jobs(rig.config, self.random)
        self.host = Host(rig)
        self.broken: set[int] = set()
        """The 64-byte lines that answer with an error."""
        self._size = 1 << min(rig.config.address_bits, RAM_BITS)
        self.memory = StallingRam(rig, size=self._size, stall=0, broken=self.broken)
        # Two blocks of C may share a beat, of which one is loaded while the other's strobes are written.
        self.checker = AxiChecker(rig, ordered=False)
        self.monitors = self.checker.monitors
        self._readable: set[int] = set()
        self._expected: dict[int, int] = {}

    def disturb(self, rate: float, *, slow: str = "") -> None:
        self.memory.stall = {name: 0.9 if name == slow else rate for name in FIELDS}

    def read(self, address: int, count: int) -> bytes:
        return self.memory.ram.read(address % self._size, count)

    def write(self, address: int, content: bytes) -> None:
        self.memory.ram.write(address % self._size, content)

    def beats(self, matrix: Matrix, rows: int, columns: int) -> list[int]:
        """The address of each beat of the bus that holds some of a matrix."""
        width = self.rig.config.data_bytes
        spans = (matrix.row(number, columns) for number in range(rows))
        return [beat for span in spans for beat in range(span.start // width * width, span.stop, width)]

    def prepare(self, job: Job) -> Job:
        """Gives its matrices random values. What else their beats hold is NaN, which would spoil any sum."""
        for matrix, rows, columns in job.matrices.values():
            for beat in self.beats(matrix, rows, columns):
                self.write(beat, b"\xff" * self.rig.config.data_bytes)
            words = self.rig.rng.standard_normal((rows, columns), np.float32).view("<u4")
            codes = {FP32: words, BF16: (words >> 16).astype("<u2")}.get(matrix.format, words.astype("u1"))
            for number, row in enumerate(codes):
                self.write(matrix.row(number, columns).start, row.tobytes())
        self.expect(job)
        return job

    def expect(self, job: Job) -> None:
        """Has the model run the job on what the memory now holds."""
        read = [job.matrices[name] for name in ("abc" if job.accumulate else "ab")]
        self._readable = {beat for each in read for beat in self.beats(*each)}
        self._expected = {}
        for number, row in enumerate(job.product(self.read).view(np.uint32).tolist()):
            self._expected |= zip(job.c.row(number, job.n)[::ELEMENT_BYTES], row, strict=True)

    async def start(self, job: Job) -> None:
        await self.host.set(job_registers(job) | {"irq_enable": DONE | ERROR})
        await self.host.set({"control": START})

    async def end(self) -> Status:
        """Waits for the interrupt, by which time the bus must be at rest, and clears it."""
        await self.rig.until(lambda: self.rig.read("irq"))
        assert self.checker.settled, "the interrupt came with a burst in flight"
        status, events, low, high = await self.host.get("status", "irq_status", "fault_low", "fault_high")
        result = Result(status >> 4 & 15)
        assert (status & 15, events) == (0, DONE if result == Result.OK else ERROR), f"status is {status:#x}"
        await self.host.set({"irq_status": events})
        await self.rig.step()
        assert not self.rig.read("irq")
        return Status(result, Response(status >> 8), high << 32 | low)

    async def finish(self) -> None:
        status = await self.end()
        assert status == Status(Result.OK), f"the job ended with {status}"
        self.check_traffic()

    async def run(self, job: Job) -> None:
        await self.start(self.prepare(job))
        await self.finish()

    def check_traffic(self, *, whole: bool = True) -> None:
        """Checks and forgets the bursts so far. A job that is not `whole` may have left some of C alone."""
        for burst in self.monitors["ar"].beats:
            assert self._readable.issuperset(self._addresses(burst)), f"a read outside the matrices: {burst}"
        addresses = [address for burst in self.monitors["aw"].beats for address in self._addresses(burst)]
        for address, beat in zip(addresses, self.monitors["w"].beats, strict=True):
            assert beat["strb"], f"a beat at {address:#x} writes nothing"
            for byte in range(0, self.rig.config.data_bytes, ELEMENT_BYTES):
                got = beat["strb"] >> byte & 15, beat["data"] >> 8 * byte & 0xFFFF_FFFF
                wanted = (15, self._expected.pop(address + byte, None)) if got[0] else (0, 0)
                assert got == wanted, f"at {address + byte:#x}, the strobes and data are {got}, not {wanted}"
        assert not (whole and self._expected), f"{min(self._expected):#x} was not written"
        self.forget_traffic()

    def forget_traffic(self) -> None:
        for monitor in self.monitors.values():
            monitor.beats.clear()
            monitor.cycles.clear()

    def _addresses(self, burst: Beat) -> range:
        width = self.rig.config.data_bytes
        attributes = burst["id"], 1 << burst["size"], burst["cache"], burst["prot"], burst["addr"] % width
        assert attributes == (0, width, PLAIN_MEMORY, NON_SECURE_DATA, 0), f"an unusual burst: {burst}"
        return range(burst["addr"], burst["addr"] + (burst["len"] + 1) * width, width)

    async def reset(self) -> None:
        await self.rig.reset()
        for part in (self.host, self.memory, self.checker):
            part.reset()
        self.forget_traffic()
        await self.rig.step()
