"""Unit tests of when a node interrupts its host, on the control registers alone."""

from itertools import product

from .....hw.config import NodeConfig
from .....hw.d1.registers import REGISTERS
from .....hw.d1.scalar.ports import State
from ....kit import Rig, case
from .registers import Bench, Registers

EXIT, FAULT = 1, 2


class Run(Bench):
    """Plays the node's threads and fault records, and checks the notices that each change brings."""

    async def enable(self, events: int) -> None:
        self.events = events
        await self.request(REGISTERS["control_notify"].offset, write=True, data=events, mask=1)
        await self.change(0)

    async def change(self, expected: int, **ports: int | State) -> None:
        """The notice must wait until it is taken, and `idle` must be low for as long."""
        rig, expected = self.rig, expected & self.events
        for port, value in ports.items():
            rig.write(f"unit_{port}", value)
        for _ in range(self.random.randint(2, 4)):
            await rig.step()
            assert not (expected and rig.read("unit_idle")), f"idle with a notice to send, after {ports}"
        notice = rig.read("unit_notice_exit") * EXIT | rig.read("unit_notice_fault") * FAULT
        assert (notice, rig.read("unit_notice_valid")) == (expected, bool(expected)), f"after {ports}"
        rig.write("unit_notice_ready", 1)
        await rig.step()
        rig.write("unit_notice_ready", 0)
        await rig.step()
        assert rig.read("unit_idle") and not rig.read("unit_notice_valid")


@case(cycles=10_000, top=Registers)
async def a_run_sends_a_notice_as_it_ends_or_at_its_first_fault(rig: Rig[NodeConfig]) -> None:
    run = Run(rig)
    threads = [f"status_{thread}_state" for thread in range(rig.config.threads)]
    for events, last in product((0, EXIT, FAULT, EXIT | FAULT), threads):
        await run.enable(events)
        await run.change(0, **dict.fromkeys(threads, State.RUNNING), quiet=0)
        await run.change(0, **dict.fromkeys(threads, State.EXITED) | {last: State.SLEEPING}, quiet=1)
        await run.change(0, **{last: State.EXITED}, quiet=0)
        await run.change(EXIT, quiet=1)
        await run.change(FAULT, fault_cause=run.random.randint(1, 15))  # As of a transfer that fails late.
        await run.change(0, fault_cause=0)

        for port, fault in ((last, State.FAULTED), ("fault_cause", 1), ("router_fault_cause", 2)):
            await run.change(0, **{last: State.RUNNING}, fault_cause=0, router_fault_cause=0)
            await run.change(FAULT, **{port: fault})
            await run.change(0, **{last: State.FAULTED}, fault_cause=2, router_fault_cause=1)

        # A fault that stands from before is no news, and does not spoil the next run.
        await run.enable(0)
        await run.enable(events)
        await run.change(0, **{last: State.RUNNING})
        await run.change(EXIT, **{last: State.EXITED})
        await run.change(0, fault_cause=0, router_fault_cause=0)
