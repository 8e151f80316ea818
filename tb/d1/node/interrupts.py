"""The bridge's C driver runs programs on the node, which interrupts it."""

from ....hw.d1.registers import REGISTERS
from ....hw.d1.scalar.ports import Cause
from ....sim.d1.machine.bridge import register_address
from ..bridge.driver import EXIT, FAULT, Driver, Outcome, give_registers, notify
from .bench import Bench, NodeRig, node_case
from .code import Code
from .regression import small_product
from .top import HERE


@node_case(cycles=20_000)
async def the_driver_is_interrupted_by_an_exit_and_by_a_fault(rig: NodeRig) -> None:
    bench = Bench(rig)
    driver = Driver(rig, bench.host)
    give_registers(bench.others, threads=rig.config.threads)
    assert await driver.init()
    await driver.call("enable_irq", EXIT | FAULT)

    async def run(code: Code, event: int) -> tuple[object, ...]:
        """Returns the driver's outcome, and thread 0's cause as the driver reads it."""
        await bench.load(code, range(0x400, 0x600))
        bench.commands.clear()
        bench.expect_start(1, 0)
        assert await driver.call("start", 0, 1)
        notify(bench.others, bench.peers, EXIT)
        await rig.until(lambda: rig.read("irq"))
        assert not bench.any_alive(), "the interrupt came while a thread was running"
        assert await driver.call("acknowledge") == event
        await bench.finish()
        assert not rig.read("irq")
        cause = await driver.read(HERE, register_address(REGISTERS["status_0_cause"].offset), 8)
        return *await driver.poll(), Cause(int.from_bytes(cause or b"", "little"))

    trap = Code()
    trap.text("ebreak")
    assert await run(trap, FAULT) == (Outcome.FAULTED, HERE, Cause.EBREAK)
    assert await run(small_product(0x400, 0x500), EXIT) == (Outcome.EXITED, None, Cause.NONE)
