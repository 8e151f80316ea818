"""Constrained-random tests of the core's calls and incidents, with the blocks in it stubbed out.

Real programs are short and their operands small. Here every field of a call or a report takes any value.
"""

from random import Random

from ....hw.config import LINE_BYTES
from ....hw.tensix import noc_ports
from ....hw.tensix.faults import WARNINGS, Cause
from ....hw.tensix.isa import DATA_MOVERS, PACK_WRITE, Control, Group, Processor
from ....hw.tensix.tiles import PACK_OPTIONS, UNPACK_OPTIONS, DataFormat
from ....sim.golden.bit_fields import split
from ....sim.golden.tensix import tile_commands
from ....sim.golden.tensix.dataflow import Incident
from ...kit.pins import Pins
from .bench import CoreRig
from .callers import CAUSES, Behaviour, Call, Caller, Glue
from .faults import exists
from .shell import glue_case, idle_pins, riscv

EVERY_CAUSE = 2**32 - 1
LEGAL = {
    processor: [
        [(group, code) for code in range(128) if exists(processor, group, code)] for group in range(8)
    ]
    for processor in Processor
}
"""For each processor and group, the calls that it may make."""


def operand(random: Random) -> int:
    """Small, or small but for one bit, or of any length: so limits are met from both sides, at every bit."""
    small = random.getrandbits(random.choice((1, 2, 5, 6)))
    return random.choice(
        (small, small, small ^ 1 << random.randrange(32), random.getrandbits(random.randint(6, 32)))
    )


def tile_operands(caller: Caller) -> tuple[int, int]:
    """The address and options of a tile that ends within a step of L1's end, or else is anywhere."""
    random = caller.random
    layout = UNPACK_OPTIONS if caller.processor is Processor.UNPACK else PACK_OPTIONS
    format = random.choice((*(each.value for each in DataFormat), random.getrandbits(layout["format"].width)))
    stride = random.getrandbits(random.choice((0, 3, 5, layout["stride"].width)))
    options = random.getrandbits(32)
    for name, value in (("format", format), ("stride", stride)):
        field = layout[name]
        options = options & ~((1 << field.width) - 1 << field.offset) | value << field.offset
    span = int(tile_commands.addresses(0, split(layout, options)).max()) + 1
    address = max(
        caller.rig.config.l1_size - span + random.randint(-1, 1) * random.choice((16, 32, LINE_BYTES)), 0
    )
    return address ^ random.choice((0, 0, 1 << random.randrange(32))), options


def random_call(caller: Caller) -> Call:
    """A legal call, or one whose group or function is a bit away from that."""
    random = caller.random
    group, function = random.choice(random.choice([calls for calls in LEGAL[caller.processor] if calls]))
    a, b = operand(random), operand(random)
    if group == Group.UNPACK.value or (group, function) == (Group.PACK.value, PACK_WRITE):
        a, b = tile_operands(caller)
    if random.random() < 0.1:
        function, group = divmod((function * 8 + group) ^ 1 << random.randrange(10), 8)
    if (group, function) == (Group.CONTROL.value, Control.SETUP.value):
        pages = random.choice((0, 1 << random.randrange(16), random.getrandbits(16)))
        b = random.getrandbits(16) << 16 | pages
    if (group, function) == (Group.CONTROL.value, Control.HOLD.value):
        # The test knows whose setup it sees by its fields, so no two processors' bases are the same.
        a = random.getrandbits(random.choice((22, 22, 32))) & ~7 | caller.processor
    return Call(random.getrandbits(32), group, function, a, b)


def program(caller: Caller, calls: int) -> Behaviour[None]:
    yield from caller.make(Call(0, Group.CONTROL.value, Control.HOLD.value, caller.processor, 0))
    for _ in range(calls):
        yield from caller.make(random_call(caller))
        yield from caller.rest(caller.random.choice((0, 0, 1, 3)))
    yield from caller.rest(1)


@glue_case(cycles=40_000)
async def any_call_reaches_its_unit_and_brings_back_the_answer(rig: CoreRig) -> None:
    """All five at once, and then each alone, which shows its part in `idle`."""
    glue = Glue(rig)
    rig.write("tolerate", EVERY_CAUSE)
    await glue.run(program(caller, 1500) for caller in glue.callers)
    for caller in glue.callers:
        await glue.run([program(caller, 150)])
        await rig.step()
        assert rig.read("idle")
    assert not rig.read("fault_cause")


@glue_case(cycles=200)
async def it_is_idle_only_while_every_block_is(rig: CoreRig) -> None:
    Glue(rig)
    for pin in idle_pins(rig):
        for idle in (0, 1):
            rig.write(pin, idle)
            await rig.step(1 if "riscv" in pin else 2)  # The other blocks' are registered.
            assert rig.read("idle") == idle, pin
    for report in ("noc__fault", "noc__warning", "buffers__fault", "buffers__warning"):
        for bit in range(5):
            rig.write(f"{report}_cause", 1 << bit)
            await rig.step()
            assert not rig.read("idle"), report
            rig.write(f"{report}_cause", 0)
            await rig.until(lambda: rig.read("idle"))


def report_at_once(glue: Glue, share: float) -> list[Incident]:
    """Has that share of the reporters report in the coming cycle. Returns them by falling priority."""
    rig, random = glue.rig, glue.random
    incidents = []
    for name, report in glue.reports.items():
        cause = Cause.TRANSFER_LEAVES_BUFFER if name == "buffers__fault" else random.choice(CAUSES)
        if random.random() < share:
            beat = report.offer(random, cause=cause)
            pc = glue.callers[beat["client"] % len(DATA_MOVERS)].last_transfer_pc
            incidents.append(Incident(cause, beat["client"], pc, True, beat["buffer"], beat["address"]))
    for caller in glue.callers:
        cause = random.choice(CAUSES)
        trap = Pins(rig, f"{riscv(caller.processor)}trap_").offer(
            random, valid=random.random() < share, cause=cause
        )
        if trap["valid"]:
            incidents.append(Incident(cause, caller.processor, trap["pc"], address=trap["address"]))
        if random.random() < share:
            cause, pc, address = random.choice(CAUSES), random.getrandbits(32), random.getrandbits(32)
            call = Call(pc, Group.CONTROL.value, Control.RAISE.value, cause.value, address)
            caller.port.write(valid=1, **call._asdict())
            incidents.append(Incident(cause, caller.processor, pc, address=address))
    return incidents


def one_transfer(caller: Caller) -> Behaviour[None]:
    yield from caller.make(
        Call(caller.random.getrandbits(32), Group.NOC_0.value, noc_ports.Op.READ.value, 0, 0)
    )
    yield from caller.rest(1)


@glue_case(cycles=15_000)
async def reports_come_out_by_priority_and_the_first_fault_halts_all_five(rig: CoreRig) -> None:
    for _ in range(300):
        await rig.reset()
        glue = Glue(rig)
        random, fault = glue.random, Pins(rig, "fault_")
        rig.write("tolerate", EVERY_CAUSE)
        await glue.run(one_transfer(glue.callers[mover]) for mover in DATA_MOVERS)
        tolerated = random.choice((EVERY_CAUSE, random.getrandbits(32), random.getrandbits(32)))
        rig.write("tolerate", tolerated)
        waiting = report_at_once(glue, random.choice((0.15, 0.5, 1)))
        await rig.step()
        assert rig.read("idle") == (not waiting)
        calling = [caller for caller in glue.callers if caller.port["valid"]]
        trapped = {
            caller.processor for caller in glue.callers if rig.read(f"{riscv(caller.processor)}trap_valid")
        }
        for report in glue.reports.values():
            report.write(cause=Cause.NONE)
        for processor in Processor:
            rig.write(f"{riscv(processor)}trap_valid", 0)
        await rig.step()
        for processor in Processor:
            assert rig.read(f"{riscv(processor)}halt") == (processor in trapped)

        first_fault = None
        for incident in waiting:
            await rig.step()
            glue.incident.expect({"valid": 1, **incident._asdict()})
            if not (tolerated >> incident.cause.value & 1 or incident.cause.value in WARNINGS):
                first_fault = first_fault or incident
            fault.expect((first_fault or Incident(Cause.NONE))._asdict())
            for caller in [caller for caller in calling if caller.port["ready"]]:
                assert not first_fault, f"{caller.processor.name}'s call ended after a fault"
                calling.remove(caller)
                caller.port.write(valid=0)
        await rig.step(3)
        assert first_fault or not calling, "a call that was only warned of did not end"
        assert rig.read("idle") and not glue.incident["valid"]
        for caller in glue.callers:
            assert rig.read(f"{riscv(caller.processor)}halt") == bool(first_fault)
            caller.port.write(valid=0)
