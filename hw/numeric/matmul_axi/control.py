"""The registers of `matmul_axi`, and the life of a job: checked, run, drained and reported."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.axi import Response
from ...common.axi_lite import LiteBus, lite_signature, serve
from ...common.register_map import RegisterBank
from ...common.shared import shared
from ...config import MatmulAxiConfig
from ..formats import Format
from ..matmul.ports import OPERAND_FORMATS
from .extent import ExtentCheck
from .ports import Tiling, pulse
from .registers import IDENTITY, OFFSET_BITS, REGISTERS, SIZE_BITS, Result


class Phase(enum.Enum, shape=3):
    """Where a job is."""

    IDLE = 0
    CHECK = 1  # Its registers are held to the limits.
    RUN = 2
    DRAIN = 3  # After an error or an abort: no burst starts, and those in flight finish.
    FLUSH = 4  # The engine finishes the commands that it has.


class Control(wiring.Component):
    """Runs one job at a time. Its registers are locked meanwhile, so the datapath needs no copy of them."""

    axil: LiteBus
    """From the host."""
    irq: Signal
    """An enabled event is set in `irq_status`."""
    job: data.View
    """Of `Tiling.job`. It is steady from a cycle before `clear` falls."""
    clear: Signal
    """Holds the datapath in reset, and empties the engine."""
    stop: Signal
    """No new burst may start."""
    read_fault: stream.Interface
    """Of `Tiling.fault`."""
    write_fault: stream.Interface
    """Of `Tiling.fault`."""
    finished: Signal
    """All of C has been written, and every write answered."""
    bus_idle: Signal
    """No burst is in flight."""
    engine_idle: Signal
    """The engine's `idle`."""

    def __init__(self, config: MatmulAxiConfig) -> None:
        self._config = config
        tiling = Tiling(config)
        super().__init__(
            {
                "axil": In(lite_signature(OFFSET_BITS)),
                "irq": Out(1),
                "job": Out(tiling.job),
                "clear": Out(1, init=1),
                "stop": Out(1),
                "read_fault": In(pulse(tiling.fault)),
                "write_fault": In(pulse(tiling.fault)),
                "finished": In(1),
                "bus_idle": In(1),
                "engine_idle": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.registers = bank = RegisterBank(REGISTERS, offset_bits=OFFSET_BITS)
        serve(m, self.axil, bank)
        m.d.comb += [
            bank["id"].eq(IDENTITY),
            bank["config"].address_bits.eq(config.address_bits),
            bank["config"].data_bytes.eq(config.data_bytes),
            bank["config"].macs_per_cycle.eq(config.engine.macs_per_cycle),
        ]
        m.d.sync += self.irq.eq(bank.interrupt)

        phase = Signal(Phase)
        start = Signal()
        m.d.comb += start.eq(bank["control"].start & (phase == Phase.IDLE))
        self._describe_job(m, bank)
        checking, verdict = self._check(m, bank, start)
        self._run(m, bank, phase, start, checking, verdict)
        return m

    def _describe_job(self, m: Module, bank: RegisterBank) -> None:
        job = self.job
        m.d.comb += [job.mode[name].eq(bank["mode"][name]) for name in job.mode.shape().members]
        for field, name in (("last_row", "m"), ("last_term", "k"), ("last_column", "n")):
            last = Signal(SIZE_BITS, name=field, reset_less=True)
            m.d.sync += last.eq(bank[name].value[:SIZE_BITS] - 1)
            m.d.comb += job[field].eq(last)
        for name in "abc":
            m.d.comb += [job[name].address.eq(_address(bank, name)), job[name].stride.eq(_stride(bank, name))]

    def _check(self, m: Module, bank: RegisterBank, start: Signal) -> tuple[Value, Value]:
        """Returns whether the check is still going on, and then its `Result`."""
        mode = bank["mode"]
        sizes = [bank[name].value for name in "mkn"]
        _, k, n = (size[:SIZE_BITS] for size in sizes)
        # For each matrix: its rows less one, its bytes in a row, and the low bits that an address must lack.
        a_is_wide = mode.a_format == Format.BFLOAT16
        b_is_wide = mode.b_format == Format.BFLOAT16
        c_row_bytes = n.shift_left(2)
        matrices = {
            "a": (self.job.last_row, k << a_is_wide, a_is_wide),
            "b": (self.job.last_term, n << b_is_wide, b_is_wide),
            "c": (self.job.last_row, c_row_bytes, 0b11),
        }
        extents = []
        misaligned = []
        for name, (last_row, row_bytes, low_bits) in matrices.items():
            extent = ExtentCheck(address_bits=self._config.address_bits)
            m.submodules[f"{name}_extent"] = shared(extent)
            m.d.comb += [
                extent.start.eq(start),
                extent.address.eq(_address(bank, name)),
                extent.stride.eq(_stride(bank, name)),
                extent.last_row.eq(last_row),
                extent.row_bytes.eq(row_bytes),
            ]
            extents.append(extent)
            misaligned.append(((extent.address[:2] | extent.stride[:2]) & low_bits).any())

        formats = (mode.a_format, mode.b_format)
        flaws = {
            Result.BAD_SHAPE: Cat(~size[:SIZE_BITS].any() | size[SIZE_BITS:].any() for size in sizes).any(),
            Result.BAD_FORMAT: ~Cat(each.as_value().matches(*OPERAND_FORMATS) for each in formats).all(),
            Result.MISALIGNED: Cat(misaligned).any(),
            Result.BAD_STRIDE: _stride(bank, "c") < c_row_bytes,
            Result.OUT_OF_RANGE: Cat(extent.out_of_range for extent in extents).any(),
        }
        verdict = Signal(Result, reset_less=True)
        m.d.sync += verdict.eq(Result.OK)
        for result, is_flawed in reversed(flaws.items()):
            with m.If(is_flawed):
                m.d.sync += verdict.eq(result)
        checking = Signal()
        m.d.sync += checking.eq(start | Cat(extent.busy for extent in extents).any())
        return checking, verdict.as_value()

    def _run(
        self,
        m: Module,
        bank: RegisterBank,
        phase: "enum.EnumView[Phase]",
        start: Value,
        checking: Value,
        verdict: Value,
    ) -> None:
        result = Signal(Result)
        fault = Signal.like(self.read_fault.payload)
        cycles = Signal.like(bank["cycles"].value)
        abort = bank["control"].abort
        events = bank.raised["irq_status"]
        m.d.comb += [
            bank.locked.eq(phase != Phase.IDLE),
            # A job is busy from the moment that the write which starts it is answered.
            bank["status"].busy.eq(bank.locked | start),
            bank["status"].result.eq(result),
            bank["status"].response.eq(fault.response),
            Cat(bank["fault_low"], bank["fault_high"]).eq(fault.address),
            bank["cycles"].eq(cycles),
        ]
        with m.If(bank.locked):
            m.d.sync += cycles.eq(cycles + 1)

        def stop(why: Result) -> None:
            m.d.sync += [phase.eq(Phase.DRAIN), self.stop.eq(1), result.eq(why)]

        def flush() -> None:
            m.d.sync += [phase.eq(Phase.FLUSH), self.stop.eq(0), self.clear.eq(1)]

        with m.Switch(phase):
            with m.Case(Phase.IDLE), m.If(start):
                m.d.sync += [phase.eq(Phase.CHECK), result.eq(Result.OK), cycles.eq(0)]
                m.d.sync += [fault.address.eq(0), fault.response.eq(Response.OKAY)]
            with m.Case(Phase.CHECK):
                with m.If(abort):
                    stop(Result.ABORTED)
                with m.Elif(~checking & (verdict == Result.OK.value)):
                    m.d.sync += [phase.eq(Phase.RUN), self.clear.eq(0)]
                with m.Elif(~checking):
                    m.d.sync += [phase.eq(Phase.FLUSH), result.as_value().eq(verdict)]
            with m.Case(Phase.RUN):
                with m.If(self.read_fault.valid):
                    stop(Result.READ_ERROR)
                    m.d.sync += fault.eq(self.read_fault.payload)
                with m.Elif(self.write_fault.valid):
                    stop(Result.WRITE_ERROR)
                    m.d.sync += fault.eq(self.write_fault.payload)
                with m.Elif(self.finished):
                    flush()
                with m.Elif(abort):
                    stop(Result.ABORTED)
            with m.Case(Phase.DRAIN), m.If(self.bus_idle):
                flush()
            with m.Case(Phase.FLUSH), m.If(self.engine_idle):
                m.d.sync += phase.eq(Phase.IDLE)
                m.d.comb += [events.done.eq(result == Result.OK), events.error.eq(result != Result.OK)]


def _address(bank: RegisterBank, matrix: str) -> Value:
    return Cat(bank[f"{matrix}_low"], bank[f"{matrix}_high"])


def _stride(bank: RegisterBank, matrix: str) -> Value:
    return bank[f"{matrix}_stride"].value
